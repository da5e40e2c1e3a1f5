package holder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func poolEntryOf(c api.PoolCandidacy) *pb.PoolEntry {
	return &pb.PoolEntry{Type: c.Type, Name: c.Name, Weight: int64(max(c.Weight, 1)), Capacity: int64(c.Capacity), Lease: c.Lease, Ephemeral: c.Ephemeral}
}

// errDelayed, from a hook, leaves a join on its way after its caller has given up.
var errDelayed = errors.New("delayed")

// JoinPool applies each request id once, and keeps one that is in doubt as the client does.
func (b backend) JoinPool(ctx context.Context, c api.PoolCandidacy) error {
	pending := cmp.Or(PendingWriteOf(ctx), new(PendingWrite))
	id := cmp.Or(pending.RequestID, rand.Text())
	deliver := func() error {
		if b.answered[id] {
			return nil
		}
		b.answered[id] = true
		return b.c.apply(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinPool{JoinPool: poolEntryOf(c)}})
	}
	err := b.at(ctx, "join")
	b.faults.Lock()
	defer b.faults.Unlock()
	switch {
	case errors.Is(err, errDelayed):
		pending.RequestID, b.delayed = id, append(b.delayed, func() { _ = deliver() })
		return api.ErrOutcomeUnknown.Errorf("no reply came")
	case err != nil:
		return err
	}
	pending.RequestID = ""
	return deliver()
}

func (p *peer) deliverDelayed() {
	p.faults.Lock()
	defer p.faults.Unlock()
	for _, deliver := range p.delayed {
		deliver()
	}
}

func (p *peer) renewalCounts() (renewals, delivered int) {
	p.faults.Lock()
	defer p.faults.Unlock()
	return p.renewals, p.delivered
}

func (b backend) LeavePool(ctx context.Context, c api.PoolCandidacy) error {
	return b.command(ctx, "leave", &pb.OwnershipCommand{Op: &pb.OwnershipCommand_LeavePool{LeavePool: poolEntryOf(c)}})
}

func (c *cluster) declare(ids ...string) {
	c.must(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Declare{Declare: &pb.Declare{Type: "t", Ids: ids}}})
}

// A workTracker records who is at work on each entity, and fails on two at once.
type workTracker struct {
	t      *testing.T
	mu     sync.Mutex
	atWork map[string]string
}

// work takes a while to stop, so that a handover that did not wait for it would show.
func (f *workTracker) work(name string) api.PoolFunc {
	return func(ctx context.Context, entity api.EntityID, _ uint64) error {
		f.mu.Lock()
		if other := f.atWork[entity.ID]; other != "" {
			f.t.Errorf("%s began on %v while %s was at work", name, entity, other)
		}
		f.atWork[entity.ID] = name
		f.mu.Unlock()
		<-ctx.Done()
		time.Sleep(100 * time.Millisecond)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.atWork, entity.ID)
		return ctx.Err()
	}
}

func (f *workTracker) want(after time.Duration, want map[string]string) {
	f.t.Helper()
	pass(after)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !maps.Equal(f.atWork, want) {
		f.t.Fatalf("at work are %v, want %v", f.atWork, want)
	}
}

func TestAPoolRunsOneFunctionForEachEntity(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		const soon = 200 * time.Millisecond
		f := &workTracker{t: t, atWork: map[string]string{}}
		a, b := c.start("a"), c.start("b")
		ctx, leave := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = a.RunPool(t.Context(), "t", api.Share{}, f.work("a")) })
		c.declare("1", "2")
		f.want(soon, map[string]string{"1": "a", "2": "a"})
		if err := a.RunPool(ctx, "t", api.Share{}, f.work("a")); !errors.Is(err, api.ErrAlreadyRegistered) {
			t.Errorf("a second RunPool gave %v", err)
		}
		if err := b.RunPool(ctx, "t", api.Share{Capacity: -1}, f.work("b")); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("a bad share gave %v", err)
		}

		running.Go(func() { _ = b.RunPool(ctx, "t", api.Share{}, f.work("b")) })
		settle()
		c.must(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Rebalance{Rebalance: &pb.Migration{Subject: "t"}}})
		f.want(soon, map[string]string{"1": "b", "2": "a"})

		a.fail()
		f.want(ttl+soon, map[string]string{"1": "b", "2": "b"})
		a.heal()
		pass(interval)
		leave()
		f.want(soon, map[string]string{"1": "a", "2": "a"})
		_ = a.Stop(t.Context())
		f.want(0, map[string]string{})
		running.Wait()
	})
}

func TestAPoolCallsAgainOnlyAfterAFailureOrANewGrant(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		a, calls := c.start("a"), make(chan uint64, 10)
		go func() {
			_ = a.RunPool(t.Context(), "t", api.Share{}, func(_ context.Context, _ api.EntityID, token uint64) error {
				if calls <- token; len(calls) < 3 {
					return errors.New("not yet")
				}
				return nil
			})
		}()
		c.declare("1")
		if pass(time.Minute); len(calls) != 3 {
			t.Fatalf("%d calls under one grant, want 3", len(calls))
		}
		a.fail()
		pass(2 * ttl)
		a.heal()
		if pass(ttl); len(calls) != 4 {
			t.Fatalf("%d calls after a second grant, want 4", len(calls))
		}
	})
}

// A pool entry that came after the leave would be given entities on which nothing acts.
func TestALateJoinCannotOvertakeTheLeave(t *testing.T) {
	for name, runsFor := range map[string]time.Duration{"after a retry": time.Second, "before any retry": 0} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				a, f := c.start("a"), &workTracker{t: t, atWork: map[string]string{}}
				a.intercept(func(_ context.Context, point string) error {
					if point == "join" {
						a.heal()
						return errDelayed
					}
					return nil
				})
				ctx, cancel := context.WithTimeout(t.Context(), runsFor+time.Millisecond)
				defer cancel()
				_ = a.RunPool(ctx, e1.Type, api.Share{}, f.work("a"))
				a.deliverDelayed()
				c.declare(e1.ID)
				c.wantOwner(e1, "", api.Unowned)
			})
		})
	}
}

// In format 1 the holder is still a candidate through the pool, so only a withdrawal with the lease ends the grant.
func TestSlowWorkOfAPooledHolderLeavesNoIdleGrant(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.format = 1
		a, j := c.start("a"), &journal{t: t}
		c.declare(e1.ID)
		r := a.register(e1)
		go func() {
			var slow sync.Once
			_ = a.RunPool(t.Context(), e1.Type, api.Share{}, func(ctx context.Context, _ api.EntityID, token uint64) error {
				j.add("starts %d", token)
				<-ctx.Done()
				slow.Do(func() { time.Sleep(5 * ttl / 2) })
				return nil
			})
		}()
		j.want("starts 3")

		go func() { _ = r.Withdraw(t.Context()) }()
		pass(2 * ttl)
		j.want()
		pass(ttl)
		j.want("starts 6")
		c.wantOwner(e1, "a", api.Owned)
	})
}

func TestAWorkerRenewsOnceAnIntervalWhateverItOwns(t *testing.T) {
	const intervals = 20
	for _, entities := range []int{1, api.MaxDeclared} {
		simulate(t, func(t *testing.T, c *cluster) {
			a := c.start("a")
			var atWork atomic.Int64
			go func() {
				_ = a.RunPool(t.Context(), "t", api.Share{}, func(ctx context.Context, _ api.EntityID, _ uint64) error {
					atWork.Add(1)
					<-ctx.Done()
					return nil
				})
			}()
			settle()
			ids := make([]string, entities)
			for i := range ids {
				ids[i] = fmt.Sprint(i)
			}
			c.declare(ids...)
			pass(ttl)

			renewalsBefore, listedBefore := a.renewalCounts()
			pass(intervals * interval)
			renewals, listed := a.renewalCounts()
			if atWork.Load() != int64(entities) || renewals-renewalsBefore != intervals || listed != listedBefore {
				t.Errorf("%d calls on %d entities; %d intervals took %d renewals, which listed %d grants",
					atWork.Load(), entities, intervals, renewals-renewalsBefore, listed-listedBefore)
			}
		})
	}
}
