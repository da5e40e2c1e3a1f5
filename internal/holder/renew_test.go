package holder

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

func TestCutOffOwnerStopsBeforeItsSuccessorStarts(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
		w1.run(t.Context(), j, e1, 0)
		w2.run(t.Context(), j, e1, 0)
		j.want("w1 starts 3")

		w1.fail()
		pass(validFor - 10*time.Millisecond)
		j.want()
		pass(10 * time.Millisecond)
		j.want("w1 stops")
		if o, err := w1.OwnershipState(t.Context(), e1); err != nil || !o.IsOwner || !o.InJeopardy || o.MayAct() {
			t.Errorf("the state while cut off is %+v, %v", o, err)
		}
		pass(ttl - validFor)
		j.want("w2 starts 5")

		w1.heal()
		pass(ttl)
		j.want()
	})
}

func TestLeaseCountsFromWhenTheRenewalWasSent(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, j := c.start("w1"), &journal{t: t}
		w1.run(t.Context(), j, e1, 0)
		j.want("w1 starts 2")

		// One more renewal gets through, after an interval, and its reply takes a second.
		var sent atomic.Int32
		w1.intercept(func(_ context.Context, point string) error {
			if point == "renew-reply" {
				time.Sleep(time.Second)
			} else if sent.Add(1) > 1 {
				return api.ErrNoLeader
			}
			return nil
		})
		pass(interval + validFor - 10*time.Millisecond)
		j.want()
		pass(10 * time.Millisecond)
		j.want("w1 stops")
	})
}

func TestJeopardyEndsWithTheSameToken(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, work, heard := c.start("w1"), &journal{t: t}, &journal{t: t}
		w1.listen(heard.hear)
		w1.run(t.Context(), work, e1, 0)
		work.want("w1 starts 2")
		heard.want("e1 FTT w1")

		w1.fail()
		pass(validFor)
		c.restartTimers()
		work.want("w1 stops")
		heard.want("e1 TTTJ w1")

		w1.heal()
		pass(interval / 4)
		work.want("w1 starts 2")
		heard.want("e1 TTT w1")
	})
}

func TestTroubleShorterThanTheLeaseCancelsNothing(t *testing.T) {
	for name, trouble := range map[string]func(ctx context.Context, since time.Duration) error{
		"an election of 1.5s that refuses": func(_ context.Context, since time.Duration) error {
			if since < 1500*time.Millisecond {
				return api.ErrNoLeader
			}
			return nil
		},
		"an election of 1.5s that swallows": func(ctx context.Context, since time.Duration) error {
			if since < 1500*time.Millisecond {
				<-ctx.Done()
			}
			return ctx.Err()
		},
		"every renewal takes two intervals": func(ctx context.Context, _ time.Duration) error {
			time.Sleep(2 * interval)
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				w1, j := c.start("w1"), &journal{t: t}
				w1.run(t.Context(), j, e1, 0)
				pass(interval - 5*time.Millisecond) // the worst moment: just before a renewal
				start := time.Now()
				w1.intercept(func(ctx context.Context, point string) error {
					if point != "renew" {
						return nil
					}
					return trouble(ctx, time.Since(start))
				})
				pass(5 * ttl)
				j.want("w1 starts 2")
			})
		})
	}
}

func TestRenewalsAloneCarryGrantsAndHandovers(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, j := c.start("w1"), &journal{t: t}
		w1.fail("watch")
		w1.run(t.Context(), j, e1, 0)
		pass(interval)
		j.want("w1 starts 2")
		c.must(withdrawal(api.Candidacy{Entity: e1, Name: "w1"}))
		pass(interval)
		j.want("w1 stops")
		c.wantOwner(e1, "", "")
	})
}

func TestOvertakenReplyRevivesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, j := c.start("w1"), &journal{t: t}
		resume := w1.stall("renew-reply")
		w1.run(t.Context(), j, e1, 0) // the reply that lists the grant is held up
		w1.heal()
		c.must(withdrawal(api.Candidacy{Entity: e1, Name: "w1"}))
		pass(interval)
		c.wantOwner(e1, "", "")
		resume()
		j.want()
	})
}

func TestReplyThatHidesAChangeIsNotCounted(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		err := w1.count(attempt{sent: time.Now(), reply: api.Renewal{Changed: 99, ValidForMS: time.Hour.Milliseconds()}})
		w1.mu.Lock()
		defer w1.mu.Unlock()
		if left := time.Until(w1.validUntil); err == nil || left > validFor {
			t.Errorf("got %v, and a lease that is valid for %v", err, left)
		}
	})
}

func TestLostLeaseEndsTheHolderAndConfirms(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
		result := w1.run(t.Context(), j, e1, time.Second)
		w2.run(t.Context(), j, e1, 0)
		j.want("w1 starts 3")

		c.must(removal("w1"))
		pass(time.Second)
		j.want("w1 stops", "w2 starts 6")
		<-w1.Done()
		_, err := w1.RegisterCandidate(t.Context(), e2)
		for _, err := range []error{w1.Err(), <-result, err} {
			if !errors.Is(err, api.ErrLeaseLost) {
				t.Errorf("got %v, want lease_lost", err)
			}
		}
	})
}

func TestOpenFails(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.start("w1")
		second := c.start("w1")
		_, err := second.RegisterCandidate(t.Context(), e1)
		if !errors.Is(err, api.ErrConflict) || !errors.Is(second.Err(), api.ErrConflict) || closed(second.Ready()) {
			t.Errorf("RegisterCandidate gave %v and Err %v, want the conflict", err, second.Err())
		}
	})
}

func TestBurstOfGrantsSharesRenewals(t *testing.T) {
	const entities = 10_000
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		var owned atomic.Int64
		w1.listen(func(c api.OwnershipChange) {
			if c.MayAct() {
				owned.Add(1)
			}
		})
		for i := range entities {
			if _, err := w1.RegisterCandidate(t.Context(), api.EntityID{Type: e1.Type, ID: fmt.Sprint(i)}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(100 * time.Microsecond)
		}
		pass(interval)
		// A list for every grant would deliver 50 million.
		if owned.Load() != entities || w1.delivered > 10*entities {
			t.Errorf("heard of %d grants, from %d renewals that listed %d", owned.Load(), w1.renewals, w1.delivered)
		}
	})
}
