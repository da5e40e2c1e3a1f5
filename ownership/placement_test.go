package ownership

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/testutil/tier"
)

// pool opens workers, and has them join the type's pool.
func (d *driver) pool(typ string, names ...string) {
	for _, name := range names {
		d.open(name)
		d.must(wrap(&pb.PoolEntry{Type: typ, Name: name, Weight: 1}))
	}
}

func (d *driver) declare(typ string, n int) {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	for chunk := range slices.Chunk(ids, api.MaxDeclared) {
		d.must(wrap(&pb.Declare{Type: typ, Ids: chunk}))
	}
}

func (d *driver) poolOf(typ string) api.Pool {
	pool, err := d.Pool(typ)
	if err != nil {
		d.t.Fatalf("%v", err)
	}
	return pool
}

func (d *driver) loads(typ string) (loads []int) {
	for _, c := range d.poolOf(typ).Candidates {
		loads = append(loads, c.Owned)
	}
	return loads
}

func leastLoadedPool(t failer, workers int) *driver {
	d := &driver{t: t, Table: New()}
	d.must(wrap(&pb.SetPolicy{Type: "t", Strategy: "least-loaded"}))
	for i := range workers {
		d.pool("t", fmt.Sprint("w", i))
	}
	return d
}

// losses counts, by name, the entities that were taken from it.
func losses(outcomes ...Outcome) map[string]int {
	lost := map[string]int{}
	for _, out := range outcomes {
		for _, e := range slices.Concat(out.Revisions...) {
			if e.Type == api.EventOwnerChanged {
				lost[e.PreviousOwner]++
			}
		}
	}
	return lost
}

func TestAHundredThousandEntitiesSpreadEvenlyOverAHundredWorkers(t *testing.T) {
	tier.Slow(t)
	d := leastLoadedPool(t, 100)
	d.declare("t", 100_000)
	if loads := d.loads("t"); slices.Min(loads) != 1000 || slices.Max(loads) != 1000 {
		t.Fatalf("the loads are %v", loads)
	}
	if timers := d.timers(""); len(timers) != 100 {
		t.Errorf("%d timers, want one for each worker's lease", len(timers))
	}

	d.open("late")
	if out := d.must(wrap(&pb.PoolEntry{Type: "t", Name: "late", Weight: 1})); len(slices.Concat(out.Revisions...)) != 1 {
		t.Errorf("joining the pool gave %d events, want 1", len(slices.Concat(out.Revisions...)))
	}
	d.must(leavePool("t", "late", ""))

	if lost := losses(append([]Outcome{d.fire("lapse/w7/")}, d.settle()...)...); !maps.Equal(lost, map[string]int{"w7": 1000}) {
		t.Errorf("the death of w7 moved %v", lost)
	}
	if loads := slices.Delete(d.loads("t"), 7, 8); slices.Max(loads)-slices.Min(loads) != 1 || d.poolOf("t").Unowned != 0 {
		t.Errorf("the loads are %v", loads)
	}
}

func TestLargeMovesTakeBoundedSteps(t *testing.T) {
	const each = 5000
	for name, cause := range map[string]func(*driver) Outcome{
		"lapse":   func(d *driver) Outcome { return d.fire("lapse/w0/") },
		"removal": func(d *driver) Outcome { return d.must(wrap(&pb.RemoveWorker{Name: "w0"})) },
		"leaving": func(d *driver) Outcome { return d.must(leavePool("t", "w0", "")) },
	} {
		d := leastLoadedPool(t, 2)
		d.declare("t", 2*each)
		outcomes := []Outcome{cause(d)}
		d.Table = reload(t, d.Table) // as a new leader may have
		outcomes = append(outcomes, d.settle()...)
		for _, out := range outcomes {
			if events := len(slices.Concat(out.Revisions...)); events > standardLimits.timer {
				t.Errorf("%s: one step has %d events", name, events)
			}
		}
		if lost := losses(outcomes...); !maps.Equal(lost, map[string]int{"w0": each}) {
			t.Errorf("%s moved %v", name, lost)
		}
	}
}

// TestARebalanceMakesTheFewestMoves holds a pool's rebalance to its plan, and to two
// facts: no further move would even the load, and no name both gives and takes.
func TestARebalanceMakesTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := leastLoadedPool(t, rapid.IntRange(1, 4).Draw(t, "workers"))
		d.declare("t", rapid.IntRange(1, 60).Draw(t, "entities"))
		d.pool("t", "x", "y")
		for _, c := range d.poolOf("t").Candidates {
			d.must(wrap(&pb.PoolEntry{Type: "t", Name: c.Name, Weight: pick[int64](t, 1, 1, 2, 5), Capacity: pick[int64](t, 0, 0, 7)}))
		}
		before := d.loads("t")
		plan, _ := d.PlanRebalance(api.RebalanceRequest{Type: "t"})
		d.must(rebalance("t", pick[int64](t, 0, 3)))
		d.settle()

		needed, after := 0, d.poolOf("t").Candidates
		for i, a := range after {
			needed += max(before[i]-a.Owned, 0)
			for _, b := range after {
				overfull, room := a.Capacity != 0 && a.Owned > a.Capacity, b.Capacity == 0 || b.Owned < b.Capacity
				if room && (overfull || (b.Owned+1)*a.Weight < a.Owned*b.Weight) {
					t.Fatalf("%+v should give to %+v", a, b)
				}
			}
		}
		if r, _ := d.Rebalance("t"); r.Running || r.Moved != needed || plan.MoveCount != needed {
			t.Fatalf("from %v to %v takes %d moves; it planned %d, and ended as %+v", before, d.loads("t"), needed, plan.MoveCount, r)
		}
		for _, m := range plan.Moves {
			if e, _ := d.Entity(m.EntityID); e.Owner != m.To {
				t.Fatalf("it planned %+v, but %s is the owner", m, e.Owner)
			}
		}
	})
}

func TestAReplicaWithoutAStrategyRefusesToGoOn(t *testing.T) {
	d := &driver{t: t, Table: New()}
	d.must(wrap(&pb.JoinMember{Name: "m", Id: "id", Lease: "l", Ttl: int64(minTTL), Strategies: []string{"last"}}))
	policy := wrap(&pb.SetPolicy{Type: "t", Strategy: "last"})
	if _, err := d.apply(policy); !errors.Is(err, ErrMissingStrategy) || !strings.Contains(err.Error(), `"last"`) {
		t.Errorf("the command gave %v", err)
	}
	d.custom = []Strategy{last{}}
	d.must(policy)
	d.pool("t", "w")
	d.declare("t", 3*standardLimits.command)
	bare, err := Load(d.Records())
	if err != nil || !errors.Is(bare.CheckPolicies(), ErrMissingStrategy) {
		t.Fatalf("the snapshot gave %v, or lacks nothing", err)
	}
	if err := bare.Refound(Stamp{Revision: d.revision + 1}, 0); err != nil || len(slices.Collect(bare.Entities(Filter{Owner: "w"}))) > 0 {
		t.Errorf("a restore without the strategy gave %v, or left grants", err)
	}
	for _, bad := range [][]Strategy{{nil}, {last{}, last{}}} {
		if err := CheckStrategies(bad); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("%v gave %v", bad, err)
		}
	}
}

func TestADrainsProgressAlwaysAddsUp(t *testing.T) {
	const entities = 10
	d := leastLoadedPool(t, 1)
	d.declare("t", entities)
	from := d.poolOf("t").Candidates[0].Name
	d.pool("t", "other")
	d.must(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Drain{Drain: &pb.Migration{Subject: from, MaxMoves: 4}}})
	_, leaving := d.Grants(d.presentLease(from))
	for moved, grant := range leaving {
		if progress, _ := d.Drain(from); progress.Moved != moved || progress.Remaining != entities-moved {
			t.Errorf("after %d moves: got %+v", moved, progress)
		}
		d.must(wrap(&pb.Release{Entity: pb.NewEntityRef(grant.EntityID), Lease: d.presentLease(from), Token: grant.FencingToken}))
	}
	if progress, _ := d.Drain(from); progress.Moved != 4 || progress.Remaining != entities-4 {
		t.Errorf("after the first wave: got %+v", progress)
	}
}
