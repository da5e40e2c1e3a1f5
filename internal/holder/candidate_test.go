package holder

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

func TestRegisterWaitsForALeader(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		w1.fail()
		time.AfterFunc(time.Minute, w1.heal)
		w1.register(e1)
		if len(c.entity(e1).Candidates) != 1 {
			t.Error("it returned before the commit")
		}
		_, err := w1.RegisterCandidate(t.Context(), e1)
		if !errors.Is(err, api.ErrAlreadyRegistered) || !strings.Contains(err.Error(), "t/e1") {
			t.Errorf("registering again gave %v", err)
		}
	})
}

func TestFailedRegistrationLeavesNothingBehind(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		w1.stall("register-reply")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := w1.RegisterCandidate(ctx, e1); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the deadline", err)
		}
		settle()
		c.wantOwner(e1, "", "")

		w1.heal()
		w1.register(e1)
		for range 2 {
			if _, err := w1.RegisterCandidate(t.Context(), api.EntityID{Type: "a/b", ID: "c"}); !errors.Is(err, api.ErrInvalid) {
				t.Errorf("a bad type gave %v", err)
			}
		}
	})
}

func TestWithdrawalOutlivesItsCallerAndPrecedesTheNextRegistration(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		first := w1.register(e1)
		w1.fail("withdraw")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := first.Withdraw(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the deadline", err)
		}
		time.AfterFunc(time.Second, w1.heal)
		w1.register(e1)
		if err := first.Withdraw(t.Context()); err != nil { // it must not touch the second
			t.Fatal(err)
		}
		if o, err := w1.OwnershipState(t.Context(), e1); err != nil || !o.MayAct() || o.Token != 4 {
			t.Errorf("got %+v, %v, want a new grant", o, err)
		}
	})
}

// A withdrawal with the lease lets the successor start at once, so a grant that
// the holder learns of only while or after it withdraws must never start.
func TestGrantThatCrossesAWithdrawalNeverStarts(t *testing.T) {
	for _, slow := range []string{"withdraw", "renew-reply"} {
		simulate(t, func(t *testing.T, c *cluster) {
			w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
			first, second := w1.register(e1), w2.register(e1)
			w2.run(t.Context(), j, e1, 0)

			resume := w2.stall(slow)
			withdraw := func(r api.CandidateRegistration) {
				go func() { _ = r.Withdraw(t.Context()) }()
				settle()
			}
			if slow == "withdraw" {
				first, second = second, first
			}
			withdraw(first)
			withdraw(second)
			resume()
			j.want()

			w2.register(e1)
			j.want("w2 starts 7")
		})
	}
}

func TestRunWhileOwnerReturns(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, j := c.start("w1"), &journal{t: t}
		failure := errors.New("the work failed")
		if err := w1.RunWhileOwner(t.Context(), e1, func(context.Context, uint64) error { return failure }); !errors.Is(err, failure) {
			t.Errorf("got %v, want the work's error", err)
		}
		c.wantOwner(e1, "", "")

		ctx, cancel := context.WithCancel(t.Context())
		result := w1.run(ctx, j, e1, 0)
		if err := <-w1.run(ctx, j, e1, 0); !errors.Is(err, api.ErrAlreadyRegistered) {
			t.Errorf("a second function for the entity gave %v", err)
		}
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
		c.wantOwner(e1, "", "")

		w1.register(e1)
		if err := w1.RunWhileOwner(t.Context(), e1, func(context.Context, uint64) error { return nil }); err != nil {
			t.Error(err)
		}
		c.wantOwner(e1, "w1", api.Owned) // that registration was not its own
	})
}

func TestPanickingWorkWithdraws(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		defer func() {
			if recover() == nil {
				t.Error("the panic did not reach the caller")
			}
			c.wantOwner(e1, "", "")
		}()
		_ = c.start("w1").RunWhileOwner(t.Context(), e1, func(context.Context, uint64) error { panic("oops") })
	})
}
