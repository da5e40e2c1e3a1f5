package node_test

import (
	"context"
	"errors"

	"github.com/tenure/tenure/api"
)

func listenersFollowTheQueue(s scene, m1, m2, m3 *actor) {
	e1, e2, e3 := s.listen(m1), s.listen(m2), s.listen(m3)
	r2 := s.register(m2, "e")
	first := e2.hears("e FTT")
	e1.hears("e FFT")
	e3.hears("e FFT")
	r3 := s.register(m3, "e")
	if token := s.wantQueue(m1, "e", "m2 [m2 m3]").FencingToken; first.Owner != "m2" || first.Token != token || first.Reason != api.ReasonRegistered {
		s.Errorf("m2 heard %+v, want its name, the token %d and the reason", first, token)
	}

	s.withdraw(r2)
	for _, c := range []api.OwnershipChange{e2.hears("e TFF", "e FFT"), e3.hears("e FTT"), e1.hears("e FFT")} {
		if c.Owner != "m3" || c.Token <= first.Token || c.Reason != api.ReasonWithdrawn {
			s.Errorf("heard %+v, want m3, a token above %d and the reason", c, first.Token)
		}
	}

	s.withdraw(r3)
	e3.hears("e TFF")
	e1.hears("e FFF")
	e2.hears("e FFF")
	s.hearNothingElse(m1, e1, e2, e3)
}

func newListener(s scene, m1, m2, m3 *actor) {
	s.register(m1, "a")
	r := s.register(m2, "b")
	s.register(m3, "b")
	s.withdraw(s.register(m2, "gone"))

	e1 := s.listen(m1)
	s.withdraw(r)
	s.withdraw(s.register(m2, "c"))
	if c := e1.hears("a FTT", "b FFT"); c.Owner != "m2" {
		s.Errorf("the present state was %+v, want m2 as the owner", c)
	}
	e1.hears("b FFT", "c FFT", "c FFF")
	s.hearNothingElse(m1, e1)
}

func badListeners(s scene, m1, m2, _ *actor) {
	stuck, panics := make(chan struct{}), make(chan struct{}, 10)
	defer close(stuck)
	for _, hear := range []func(api.OwnershipChange){
		func(api.OwnershipChange) { <-stuck },
		func(api.OwnershipChange) {
			panics <- struct{}{}
			panic("this listener is broken on purpose")
		},
	} {
		l, err := m1.RegisterListener(s.ctx, s.entityType, hear)
		s.check(err)
		defer l.Close()
	}
	closed, healthy := s.listen(m1), s.listen(m1)
	closed.Close()

	r := s.register(m1, "e")
	healthy.hears("e FTT")
	s.register(m2, "e")
	s.withdraw(r)
	healthy.hears("e TFF", "e FFT")
	s.wantQueue(m1, "e", "m2 [m2]")
	s.until("the panicking listener has been called again", func() bool { return len(panics) >= 2 })
	if len(closed.changes) > 0 {
		s.Errorf("a closed listener heard %+v", <-closed.changes)
	}
}

func handoverWaitsForWork(s scene, m1, m2, _ *actor) {
	started, cancelled := make(chan uint64, 1), make(chan api.Entity, 1)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		result <- m1.RunWhileOwner(ctx, s.entity("e"), func(ctx context.Context, token uint64) error {
			started <- token
			<-ctx.Done()
			entity, err := m2.Client().Entity(s.ctx, s.entity("e"))
			cancelled <- entity
			return err
		})
	}()
	s.until("the work has started", func() bool { return len(started) > 0 })
	e2 := s.listen(m2)
	s.register(m2, "e")

	_, err := m2.Client().RemoveCandidate(s.ctx, api.Candidacy{Entity: s.entity("e"), Name: "m1"})
	s.check(err)
	e2.hears("e FFT", "e FTT")
	if entity := <-cancelled; entity.State != api.Releasing || entity.Owner != "m1" || entity.FencingToken != <-started {
		s.Errorf("while the work wound down the entity was %+v, want m1 releasing it under its token", entity)
	}
	if err := <-result; !errors.Is(err, api.ErrNotFound) {
		s.Errorf("RunWhileOwner returned %v, want to hear that it is no candidate", err)
	}
}
