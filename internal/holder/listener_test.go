package holder

import (
	"errors"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

func TestListenerHearsNoStaleOwnershipAfterAHeal(t *testing.T) {
	for _, late := range []string{"watch", "renew"} {
		simulate(t, func(t *testing.T, c *cluster) {
			w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
			w1.listen(j.hear)
			w1.register(e1)
			w2.register(e1)
			w1.fail()
			pass(2 * ttl)
			j.want("e1 FTT w1", "e1 TTTJ w1")

			w1.fail(late)
			pass(ttl)
			w1.heal()
			pass(ttl)
			j.want("e1 TFT w2")
		})
	}
}

func TestLaggingListenerIsNotToldThatItOwnsWhatItHasLost(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, w2, slow, quick := c.start("w1"), c.start("w2"), &journal{t: t}, &journal{t: t}
		gate := make(chan struct{})
		w1.listen(func(c api.OwnershipChange) {
			<-gate
			slow.hear(c)
		})
		w1.listen(func(api.OwnershipChange) { panic("oops") })
		w1.listen(quick.hear)
		w2.register(e2)
		r := w1.register(e1)
		w2.register(e1)

		start := time.Now()
		if err := r.Withdraw(t.Context()); err != nil || time.Since(start) > 0 {
			t.Errorf("the withdrawal took %v: %v", time.Since(start), err)
		}
		quick.want("e2 FFT w2", "e1 FTT w1", "e1 TFF", "e1 FFT w2")
		close(gate)
		slow.want("e2 FFT w2", "e1 FFT w1", "e1 FFT w2")
	})
}

func TestGrantToAnotherIncarnationIsNotOurs(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		old, oldHeard := c.start("w1"), &journal{t: t}
		old.listen(oldHeard.hear)
		old.register(e1)
		old.fail("renew", "release")
		c.must(removal("w1"))

		w1, j := c.start("w1"), &journal{t: t}
		w1.listen(j.hear)
		j.want("e1 FFT w1")
		if o, err := w1.OwnershipState(t.Context(), e1); err != nil || o.IsOwner || o.Owner != "w1" {
			t.Errorf("got %+v, %v, want it owned by the earlier incarnation", o, err)
		}
		w1.register(e1)
		pass(ttl)
		j.want("e1 FTT w1")
		oldHeard.want("e1 FTT w1", "e1 TFF")
	})
}

func TestListenerSurvivesCompaction(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
		e3, e4 := api.EntityID{Type: "t", ID: "e3"}, api.EntityID{Type: "t", ID: "e4"}
		w1.register(e1)
		vanishing := w2.register(e2)
		w2.register(e3)
		w1.listen(j.hear)
		j.want("e1 FTT w1", "e2 FFT w2", "e3 FFT w2")

		w1.fail()
		if err := vanishing.Withdraw(t.Context()); err != nil {
			t.Fatal(err)
		}
		w2.register(e4)
		pass(2 * ttl)
		w1.fail("watch")
		pass(ttl) // e1 was lost, and is granted again
		c.compact()
		w1.heal()
		pass(time.Second)
		j.want("e1 TTTJ w1", "e1 TFF", "e1 FTT w1", "e4 FFT w2", "e2 FFF")
	})
}

func TestListenerMayCloseItselfAndWithdraw(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, w2, j := c.start("w1"), c.start("w2"), &journal{t: t}
		first, second := w2.register(e1), w1.register(e1)
		self := make(chan api.ListenerRegistration, 1)
		self <- w1.listen(func(c api.OwnershipChange) {
			j.hear(c)
			if c.IsOwner {
				j.add("withdrew: %v", second.Withdraw(t.Context()))
				(<-self).Close()
			}
		})
		if err := first.Withdraw(t.Context()); err != nil {
			t.Fatal(err)
		}
		pass(2 * maxListenerGrace)
		w2.register(e2)
		j.want("e1 FFT w2", "e1 FTT w1", "withdrew: <nil>")
	})
}

func TestListenerHearsWhyItLost(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1, j := c.start("w1"), &journal{t: t}
		w1.listen(func(c api.OwnershipChange) { j.add("%s %s %d", c.Entity.ID, c.Reason, c.Token) })
		w1.register(e1)
		w1.register(e2)
		c.must(withdrawal(api.Candidacy{Entity: e1, Name: "w1"}))
		j.want("e1 registered 2", "e2 registered 3", "e1 withdrawn 0")
		if err := w1.Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
		j.want("e2 stopped 0")
	})
}

func TestBadListenerIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		w1 := c.start("w1")
		for _, entityType := range []string{"", "a/b"} {
			if _, err := w1.RegisterListener(t.Context(), entityType, func(api.OwnershipChange) {}); !errors.Is(err, api.ErrInvalid) {
				t.Errorf("the type %q gave %v", entityType, err)
			}
		}
	})
}
