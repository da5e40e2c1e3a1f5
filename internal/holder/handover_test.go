package holder

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

// Each way of giving an entity up waits for the work, and not for the lease.
func TestSuccessorStartsAsSoonAsTheWorkHasReturned(t *testing.T) {
	for name, giveUp := range map[string]func(*peer, api.CandidateRegistration) error{
		"withdrawal": func(_ *peer, r api.CandidateRegistration) error { return r.Withdraw(context.Background()) },
		"clean stop": func(p *peer, _ api.CandidateRegistration) error { return p.Stop(context.Background()) },
		"handover": func(p *peer, _ api.CandidateRegistration) error {
			return p.c.apply(withdrawal(api.Candidacy{Entity: e1, Name: p.name}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
				r := w1.register(e1)
				w1.run(t.Context(), j, e1, 2*time.Second)
				w2.run(t.Context(), j, e1, 0)
				w1.listen(j.hear)
				j.want("w1 starts 3", "e1 FTT w1")

				result := make(chan error)
				go func() { result <- giveUp(w1, r) }()
				j.want("e1 TFF")
				pass(2*time.Second - 10*time.Millisecond)
				if got := c.entity(e1); got.Owner != "w1" {
					t.Fatalf("%s took over while the work was winding down", got.Owner)
				}
				pass(10 * time.Millisecond)
				c.wantOwner(e1, "w2", api.Owned)
				if err := <-result; err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestHandoverWaitsForListenersButNotForLong(t *testing.T) {
	for _, takes := range []time.Duration{300 * time.Millisecond, time.Minute} {
		simulate(t, func(_ *testing.T, c *cluster) {
			w1, w2 := c.start("w1"), c.start("w2")
			w1.listen(func(c api.OwnershipChange) {
				if c.WasOwner {
					time.Sleep(takes)
				}
			})
			w1.register(e1)
			w2.register(e1)

			c.must(withdrawal(api.Candidacy{Entity: e1, Name: "w1"}))
			pass(min(takes, maxListenerGrace) - time.Millisecond)
			c.wantOwner(e1, "w1", api.Releasing)
			settle()
			c.wantOwner(e1, "w2", api.Owned)
			pass(takes)
		})
	}
}

func TestConfirmationIsRetried(t *testing.T) {
	simulate(t, func(_ *testing.T, c *cluster) {
		w1 := c.start("w1")
		w1.register(e1)
		w1.fail("release")
		c.must(withdrawal(api.Candidacy{Entity: e1, Name: "w1"}))
		pass(time.Second)
		c.wantOwner(e1, "w1", api.Releasing)
		w1.heal()
		pass(newBackoff().Max)
		c.wantOwner(e1, "", "")
	})
}

func TestWorkThatWillNotStopIsNeverVouchedFor(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
		r := w1.register(e1)
		w1.run(t.Context(), j, e1, time.Minute)
		w2.register(e1)
		if err := r.Withdraw(t.Context()); err != nil {
			t.Fatal(err)
		}
		pass(ttl - time.Millisecond)
		c.wantOwner(e1, "w1", api.Releasing)
		settle()
		c.wantOwner(e1, "w2", api.Owned)
	})
}

func TestStopKeepsTheLeaseWhileWorkWindsDown(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, j := c.start("w1"), &journal{t: t}
		w1.run(t.Context(), j, e1, time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 3*ttl)
		defer cancel()
		if err := w1.Stop(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Stop gave %v, want its deadline", err)
		}
		c.wantOwner(e1, "w1", api.Owned)
		pass(ttl)
		c.wantOwner(e1, "", api.Unowned)
	})
}

func TestStopEndsWithoutACluster(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		w1.fail()
		if err := w1.Stop(t.Context()); !errors.Is(err, api.ErrNoLeader) || w1.Err() != nil {
			t.Errorf("Stop gave %v and Err %v", err, w1.Err())
		}
		unopened := Start(Config{Name: "w2", Open: func(ctx context.Context) (api.Lease, error) {
			<-ctx.Done()
			return api.Lease{}, ctx.Err()
		}})
		if err := unopened.Stop(t.Context()); err != nil || unopened.Err() != nil {
			t.Errorf("before the lease, Stop gave %v and Err %v", err, unopened.Err())
		}
	})
}
