package holder

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func wantResult(t *testing.T, result <-chan error, want error) {
	t.Helper()
	select {
	case err := <-result:
		if want == nil || !errors.Is(err, want) {
			t.Fatalf("it returned %v, want %v", err, want)
		}
	default:
		if want != nil {
			t.Fatalf("it is still running, want %v", want)
		}
	}
}

func deletion(id api.EntityID) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_DeleteEntity{DeleteEntity: ref(id)}}
}

func TestRunWhileOwnerEndsWhenOthersRemoveItsCandidacy(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		j, a, b, d := &journal{t: t}, c.start("a"), c.start("b"), c.start("d")
		d.register(e2)
		owner, waiting, withdrawn := a.run(t.Context(), j, e1, 0), b.run(t.Context(), j, e1, 0), d.run(t.Context(), j, e1, 0)
		j.want("a starts 5")

		c.must(withdrawal(api.Candidacy{Entity: e1, Name: "d"}))
		settle()
		wantResult(t, withdrawn, api.ErrNotFound)
		wantResult(t, waiting, nil)

		b.fail("watch") // It misses the event.
		c.declare("other")
		c.must(registration(api.Candidacy{Entity: e2, Name: "a"}))
		settle()
		c.must(deletion(e1))
		c.must(deletion(e2))
		c.compact()
		pass(interval)
		b.heal()
		pass(ttl)
		j.want("a stops")
		wantResult(t, owner, api.ErrNotFound)
		wantResult(t, waiting, api.ErrNotFound)
		wantResult(t, d.run(t.Context(), j, e2, 0), api.ErrNotFound) // Its registration went before it began.
	})
}

func TestALateEventOrALostLeaseIsNoRemoval(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		j, a := &journal{t: t}, c.start("a")
		resume := a.stall("watch")
		if err := a.register(e1).Withdraw(t.Context()); err != nil {
			t.Fatal(err)
		}
		result := a.run(t.Context(), j, e1, 0)
		resume()
		pass(ttl)
		wantResult(t, result, nil)

		c.must(removal("a"))
		pass(ttl)
		wantResult(t, result, api.ErrLeaseLost)
	})
}

func (p *peer) runPool(work api.PoolFunc) <-chan error {
	result := make(chan error, 1)
	go func() { result <- p.RunPool(p.c.t.Context(), "t", api.Share{}, work) }()
	settle()
	return result
}

func TestRunPoolEndsWhenOthersTakeItOutOfThePool(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		f := &workTracker{t: t, atWork: map[string]string{}}
		a, b := c.start("a").runPool(f.work("a")), c.start("b").runPool(f.work("b"))
		c.declare("1")
		c.must(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_LeavePool{LeavePool: &pb.PoolEntry{Type: "t", Name: "a"}}})
		f.want(time.Second, map[string]string{"1": "b"})
		wantResult(t, a, api.ErrNotFound)
		wantResult(t, b, nil)
	})
}

func TestADeclinedEntityIsPassedOnAndOfferedAgainAfterAPause(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		j := &journal{t: t}
		var peers []*peer
		for _, name := range []string{"a", "b"} {
			peers = append(peers, c.start(name))
			peers[len(peers)-1].runPool(func(context.Context, api.EntityID, uint64) error {
				j.add("%s", name)
				return errors.Join(errors.New("no route to the device"), api.ErrDecline)
			})
		}
		c.declare(e1.ID)
		pass(9 * time.Second)
		j.want("a", "b")
		c.wantOwner(e1, "", api.Unowned)

		// A cluster in format 1 refuses. The function has then merely failed.
		peers[0].intercept(func(_ context.Context, point string) error {
			if point == "decline" {
				peers[0].heal()
				return api.ErrConflict.Errorf("this needs format 2")
			}
			return nil
		})
		pass(2 * time.Second)
		j.want("a", "a", "b")
	})
}
