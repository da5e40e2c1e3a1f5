package node_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node"
)

// TestOwnershipScenarios restates, on one cluster of embedded members, what
// OpenDaylight's tests establish for its Entity Ownership Service.
func TestOwnershipScenarios(t *testing.T) {
	m1 := startActor(t, node.Config{Name: "m1", BootstrapExpect: 3})
	early := make(chan error, 1)
	s := newScene(t)
	go func() {
		_, err := m1.RegisterCandidate(s.ctx, s.entity("early"))
		early <- err
	}()
	m2 := startActor(t, node.Config{Name: "m2", BootstrapExpect: 3}, m1)
	select {
	case err := <-early:
		t.Fatalf("with no leader, RegisterCandidate returned %v", err)
	case <-time.After(300 * time.Millisecond):
	}
	m3 := startActor(t, node.Config{Name: "m3", BootstrapExpect: 3}, m1)
	s.check(<-early)
	s.wantQueue(m2, "early", "m1 [m1]")
	s.check(errors.Join(m2.WaitReady(s.ctx), m3.WaitReady(s.ctx)))

	for _, scenario := range []struct {
		name string
		play func(s scene, m1, m2, m3 *actor)
	}{
		{"registering twice", registeringTwice},
		{"types are apart", typesAreApart},
		{"ownership state", ownershipState},
		{"dropped request and a burst", droppedRequestAndBurst},
		{"all withdraw", allWithdraw},
		{"withdrawal races registration", withdrawalRacesRegistration},
		{"listeners follow the queue", listenersFollowTheQueue},
		{"new listener", newListener},
		{"bad listeners", badListeners},
		{"handover waits for the work", handoverWaitsForWork},
		{"selection delay", selectionDelay},
		{"restconf", restconfView},
		{"non-voter", nonVoterOwns},
		{"drained non-voter", drainedNonVoterOwnsNothing},
		{"delay survives its leader", delaySurvivesLeader}, // last: it closes a member
	} {
		t.Run(scenario.name, func(t *testing.T) { scenario.play(newScene(t), m1, m2, m3) })
	}
}

func registeringTwice(s scene, m1, m2, _ *actor) {
	s.register(m1, "e")
	s.register(m2, "e")
	_, err := m1.RegisterCandidate(s.ctx, s.entity("e"))
	if !errors.Is(err, api.ErrAlreadyRegistered) || !strings.Contains(err.Error(), s.entity("e").String()) {
		s.Errorf("got %v, want an already-registered error that names the entity", err)
	}
	s.wantQueue(m1, "e", "m1 [m1 m2]")
}

func typesAreApart(s scene, m1, m2, _ *actor) {
	other := s
	other.entityType += "-other"
	e1 := s.listen(m1)
	s.register(m2, "e")
	e1.hears("e FFT")
	other.register(m1, "e")
	other.wantQueue(m1, "e", "m1 [m1]")
	s.wantQueue(m1, "e", "m2 [m2]")
	s.hearNothingElse(m1, e1)
}

func ownershipState(s scene, m1, m2, _ *actor) {
	want := func(a *actor, id string, isOwner, hasOwner, isCandidate bool) {
		s.Helper()
		state, err := a.OwnershipState(s.ctx, s.entity(id))
		s.check(err)
		registered, err := a.IsCandidateRegistered(s.ctx, s.entity(id))
		s.check(err)
		if state.IsOwner != isOwner || state.HasOwner != hasOwner || registered != isCandidate {
			s.Errorf("%s sees %+v, and is a candidate: %t", a.name, state, registered)
		}
	}
	r := s.register(m1, "e")
	want(m1, "e", true, true, true)
	want(m2, "e", false, true, false)

	s.withdraw(r)
	if _, err := m2.OwnershipState(s.ctx, s.entity("e")); !errors.Is(err, api.ErrNotFound) {
		s.Errorf("without candidates: got %v, want not_found", err)
	}

	s.setDelay(m1, 10*time.Minute)
	s.register(m1, "gathering")
	want(m1, "gathering", false, false, true)
}

func droppedRequestAndBurst(s scene, m1, m2, m3 *actor) {
	ordered := s.leaderFirst(m1, m2, m3)
	leader, follower := ordered[0], ordered[1]
	leader.drop.Store(new([]byte("dropped-once")))
	s.register(follower, "dropped-once")
	if leader.drop.Load() != nil {
		s.Fatal("no request was dropped")
	}

	var burst errgroup.Group
	for i := range 100 {
		burst.Go(func() error {
			_, err := follower.RegisterCandidate(s.ctx, s.entity(fmt.Sprint(i)))
			return err
		})
	}
	s.check(burst.Wait())
	for i := range 100 {
		s.wantQueue(leader, fmt.Sprint(i), fmt.Sprintf("%s [%[1]s]", follower.name))
	}
}

func allWithdraw(s scene, m1, m2, m3 *actor) {
	ears := []ear{s.listen(m1), s.listen(m2), s.listen(m3)}
	for _, r := range []api.CandidateRegistration{s.register(m1, "e"), s.register(m2, "e"), s.register(m3, "e")} {
		s.withdraw(r)
	}
	s.register(m1, "marker")
	for _, e := range ears {
		last, _ := e.next()
		for c := last; c.Entity.ID == "e"; c, _ = e.next() {
			last = c
		}
		if last.Entity.ID != "e" || last.HasOwner || last.IsOwner {
			s.Errorf("%s last heard %+v, want no owner", e.name, last)
		}
	}
}

func withdrawalRacesRegistration(s scene, m1, m2, _ *actor) {
	for i := range 10 {
		id := fmt.Sprint(i)
		r := s.register(m1, id)
		var both errgroup.Group
		steps := []func() error{
			func() error { return r.Withdraw(s.ctx) },
			func() error {
				_, err := m2.RegisterCandidate(s.ctx, s.entity(id))
				return err
			},
		}
		both.Go(steps[i%2])
		s.check(errors.Join(steps[1-i%2](), both.Wait()))
		s.wantQueue(m1, id, "m2 [m2]")
	}
}

func (s scene) setDelay(a *actor, delay time.Duration) {
	s.Helper()
	_, err := a.Client().SetPolicy(s.ctx, api.Policy{Type: s.entityType, Strategy: api.StrategyLeastLoaded, Delay: api.Duration(delay)})
	s.check(err)
}

func selectionDelay(s scene, m1, m2, m3 *actor) {
	e1 := s.listen(m1)
	s.setDelay(m1, 500*time.Millisecond)
	start := time.Now()
	s.register(m1, "alone")
	e1.hears("alone FTT")
	if waited := time.Since(start); waited < 500*time.Millisecond {
		s.Errorf("the owner was chosen after %v, within the delay", waited)
	}

	// m1 now has a load, so a later candidate wins if it is counted.
	s.setDelay(m1, 10*time.Minute)
	s.register(m1, "all")
	s.register(m2, "all")
	s.wantQueue(m1, "all", " [m1 m2]")
	s.register(m3, "all")
	s.wantQueue(m1, "all", "m2 [m1 m2 m3]")
}

func delaySurvivesLeader(s scene, m1, m2, m3 *actor) {
	ordered := s.leaderFirst(m1, m2, m3)
	leader, loaded, idle := ordered[0], ordered[1], ordered[2]
	s.register(loaded, "load")
	s.setDelay(loaded, 12*time.Second) // longer than the slowest Close
	e := s.listen(idle)
	s.register(loaded, "e")
	s.register(idle, "e")
	s.check(leader.Close())
	s.wantQueue(idle, "e", fmt.Sprintf(" [%s %s]", loaded.name, idle.name))
	e.hears("load FFT", "e FTT")
}

func nonVoterOwns(s scene, m1, _, _ *actor) {
	m4 := startActor(s.T, node.Config{Name: "m4", NonVoter: true, LeaveOnExit: true}, m1)
	e4 := s.listen(m4)
	s.register(m4, "e")
	s.register(m1, "e")
	e4.hears("e FTT")
	members, err := m1.Client().Members(s.ctx)
	s.check(err)
	if m := members.Members[len(members.Members)-1]; m.Name != "m4" || m.Voter {
		s.Errorf("the last member is %+v, want m4 without a vote", m)
	}

	s.check(m4.Close())
	e4.hears("e TFF")
	s.wantQueue(m1, "e", "m1 [m1]")
}

func drainedNonVoterOwnsNothing(s scene, m1, _, _ *actor) {
	m5 := startActor(s.T, node.Config{Name: "m5", NonVoter: true, LeaveOnExit: true}, m1)
	s.register(m5, "shared")
	s.register(m1, "shared")
	s.wantQueue(m1, "shared", "m5 [m5 m1]")

	s.check(m1.Client().Drain(s.ctx, "m5", api.DrainRequest{}))
	s.until("m5 has handed over", func() bool {
		entity, _ := m1.Client().Entity(s.ctx, s.entity("shared"))
		return entity.Owner == "m1"
	})
	s.register(m5, "alone")
	s.wantQueue(m1, "alone", " [m5]")
	s.check(m5.Close())
}

func restconfView(s scene, m1, m2, m3 *actor) {
	s.entityType = "topology-netconf"
	s.register(m2, "topology-manager")
	s.register(m1, "topology-manager")
	s.setDelay(m1, 10*time.Minute)
	s.register(m3, "unowned")
	const want = `{"type":"topology-netconf","entity":[` +
		`{"id":"/general-entity:entity[general-entity:name='topology-manager']","candidate":[{"name":"m2"},{"name":"m1"}],"owner":"m2"},` +
		`{"id":"/general-entity:entity[general-entity:name='unowned']","candidate":[{"name":"m3"}],"owner":""}]}]}}`
	for _, slash := range []string{"", "/"} {
		resp, err := http.Get(m3.Endpoint() + "/restconf/operational/entity-owners:entity-owners" + slash)
		s.check(err)
		body, err := io.ReadAll(resp.Body)
		s.check(errors.Join(err, resp.Body.Close()))
		got := strings.Join(strings.Fields(string(body)), "")
		if !strings.HasPrefix(got, `{"entity-owners":{"entity-type":[{`) || !strings.HasSuffix(got, want) {
			s.Errorf("got %s\nwant it to end in %s", got, want)
		}
	}
}
