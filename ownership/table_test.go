package ownership

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// A driver applies commands that must succeed, to tables too large for the invariant checker.
type driver struct {
	*Table
	t        failer
	revision uint64
}

// apply lets a millisecond pass for each revision.
func (d *driver) apply(cmd command) (Outcome, error) {
	out, err := d.Apply(cmd, Stamp{Revision: d.revision + 1, Time: epoch.Add(time.Duration(d.revision) * time.Millisecond), Format: 2})
	d.revision += uint64(len(out.Revisions))
	return out, err
}

func (d *driver) must(cmd command) Outcome {
	out, err := d.apply(cmd)
	if err != nil {
		d.t.Fatalf("%v: %v", cmd, err)
	}
	return out
}

func (d *driver) join(name string, n int) {
	d.must(wrap(&pb.JoinMember{Name: name, Id: "id-" + name, Lease: leaseID(name, n), Ttl: int64(minTTL)}))
}

func (d *driver) open(name string) {
	d.must(wrap(&pb.OpenWorker{Name: name, Lease: leaseID(name, 1), Ttl: int64(minTTL), RemoveAfter: int64(time.Hour)}))
}

func (d *driver) timers(prefix string) []Timer {
	return slices.DeleteFunc(slices.Collect(d.Timers()), func(t Timer) bool { return !strings.HasPrefix(t.Key, prefix) })
}

func (d *driver) fire(prefix string) Outcome { return d.must(d.timers(prefix)[0].Command) }

// settle runs every timer but those of the leases, until none is left, and returns the outcomes.
func (d *driver) settle() (outcomes []Outcome) {
	for {
		timers := slices.DeleteFunc(d.timers(""), func(t Timer) bool { return t.Command.GetLapseLease().GetLease() != "" })
		if len(timers) == 0 {
			return outcomes
		}
		if len(outcomes) > 10_000 {
			d.t.Fatalf("the timers never end: %v", timers)
		}
		outcomes = append(outcomes, d.must(timers[0].Command))
	}
}

func TestALargeStepSpansRevisions(t *testing.T) {
	const entities = api.MaxRevisionEvents/2 + 10
	d := &driver{t: t, Table: New()}
	d.stepLimits.command = entities
	d.open("w1")
	d.open("w2")
	for i := range entities {
		d.must(register(fmt.Sprint("t/", i), "w1", "", false))
	}
	for _, entity := range []string{"t/0", "t/9999"} { // the first and the last in order
		d.must(register(entity, "w2", "", false))
	}

	first := d.revision + 1
	out := d.must(wrap(&pb.RemoveWorker{Name: "w1", Lease: leaseID("w1", 1)}))
	if len(out.Revisions) != 2 || len(out.Revisions[0]) != api.MaxRevisionEvents || len(out.Revisions[1]) != 21 {
		t.Fatalf("got %d revisions, the first with %d events", len(out.Revisions), len(out.Revisions[0]))
	}
	for i, events := range out.Revisions {
		for j, e := range events {
			if e.Revision != first+uint64(i) || e.Index != j || e.Owner != "" && e.FencingToken != e.Revision {
				t.Fatalf("event %d of revision %d: %+v", j, first+uint64(i), e)
			}
		}
	}
	kept, _ := d.Grants(leaseID("w2", 1))
	if got, want := formatGrants(kept), fmt.Sprintf("[t/0:%d t/9999:%d]", first, first+1); got != want {
		t.Errorf("w2 owns %s, want %s", got, want)
	}
	if l, _ := d.Lease(leaseID("w2", 1)); l.Changed != first+1 {
		t.Errorf("w2 last changed at %d, want %d", l.Changed, first+1)
	}
}

func TestEntitiesThatWaitTogetherShareTimers(t *testing.T) {
	const entities = 1000
	d := &driver{t: t, Table: New()}
	d.stepLimits.command = entities
	d.open("w")
	d.must(wrap(&pb.SetPolicy{Type: "t", Delay: int64(time.Minute)}))
	registered := map[api.EntityID]time.Time{}
	for i := range entities {
		e := d.must(register(fmt.Sprint("t/", i), "w", "", false)).Revisions[0][0]
		registered[e.Entity()] = e.Time
	}
	delays := d.timers("delay/")
	if most := int(entities*time.Millisecond/delayGrain) + 1; len(delays) > most {
		t.Errorf("%d timers for a burst, want at most %d", len(delays), most)
	}
	for _, timer := range delays {
		for _, e := range d.must(timer.Command).Revisions[0] {
			if waited := timer.At.Sub(registered[e.Entity()]); waited < time.Minute || waited >= time.Minute+delayGrain {
				t.Errorf("%v waited %v", e.Entity(), waited)
			}
		}
	}

	d.must(wrap(&pb.RemoveWorker{Name: "w"}))
	if timers := d.timers(""); len(timers) != 1 {
		t.Fatalf("%d timers for one removal", len(timers))
	}
	if moved := len(d.fire("handover/w/").Revisions[0]); moved != entities {
		t.Errorf("the timer ended %d handovers, want %d", moved, entities)
	}
	if left := slices.Collect(d.Records()); len(left) != 1 {
		t.Errorf("left behind, beside the policy: %v", left)
	}
}

func TestRemovedMembersAreForgottenButStayRetired(t *testing.T) {
	d := &driver{t: t, Table: New()}
	for i := 100; i > 0; i-- {
		d.join(fmt.Sprint("m", i), 1)
		d.must(wrap(&pb.RemoveMember{Name: fmt.Sprint("m", i)}))
	}
	members := d.Members()
	listed := func(name string) bool {
		return slices.ContainsFunc(members, func(m Member) bool { return m.Name == name })
	}
	if len(members) != maxRemovedMembers || !listed("m64") || listed("m65") {
		t.Errorf("listed: %v", members)
	}
	if loaded := reload(t, d.Table); !loaded.Retired("id-m100") || loaded.Retired("id-m101") {
		t.Error("the retired ids are not those that were removed")
	}
}

func TestAQueueHasALimit(t *testing.T) {
	d := &driver{t: t, Table: New()}
	full := &pb.EntityRecord{Type: "t", Id: "e", Since: 1}
	for i := range maxCandidates {
		d.open(fmt.Sprint("w", i))
		full.Queue = append(full.Queue, &pb.EntityRecord_Candidate{Name: fmt.Sprint("w", i)})
	}
	d.open("late")
	var err error
	d.Table, err = Load(slices.Values(append(slices.Collect(d.Records()), &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Entity{Entity: full}})))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := d.apply(register("t/e", "late", "", false)); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
	d.must(register("t/e", "w7", "", false))
	d.must(withdraw("t/e", "w7", ""))
	d.must(register("t/e", "late", "", false))
}

func TestMembersAndWorkersAreListed(t *testing.T) {
	d := busyTable(t)
	d.must(wrap(&pb.JoinMember{Name: "n", Id: "id-n", Lease: "l", Ttl: int64(minTTL), Version: "v1", Format: 2, Endpoint: "http://n", Voter: true}))
	d.must(wrap(&pb.ObserveMember{Id: "id-n", Voter: true}))
	table := reload(t, d.Table)
	want := Member{
		Member: api.Member{Name: "n", Status: api.Unreachable, Voter: true, Version: "v1", Endpoint: "http://n"},
		ID:     "id-n", Format: 2, LeaseRunning: true,
	}
	if got := table.Members()[2]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	x, ok := table.Worker("x")
	if after := slices.Collect(table.Workers("w")); !ok || x.Status != api.Unreachable || !slices.Equal(after, []api.Worker{x}) {
		t.Errorf("x is %+v, and after w come %+v", x, after)
	}
	if _, ok := table.Worker("m"); ok {
		t.Error("a member is a worker")
	}
	if e, ok := table.Entity(entityID("t/owned")); !ok || e.Owner != "m" {
		t.Errorf("t/owned is %+v", e)
	}
	if _, ok := table.Entity(entityID("t/unknown")); ok {
		t.Error("an entity without candidates exists")
	}
}

func TestIterationCanStopAnywhere(t *testing.T) {
	stopEverywhereIn(t, busyTable(t))
	stopEverywhereIn(t, busyPools(t))
}

func stopEverywhereIn(t *testing.T, d *driver) {
	stopEverywhere(t, d.Records())
	stopEverywhere(t, d.Events())
	stopEverywhere(t, d.Timers())
	stopEverywhere(t, d.Workers(""))
	stopEverywhere(t, d.Entities(Filter{}))
	stopEverywhere(t, d.Entities(Filter{Owner: "m"}))
}

func stopEverywhere[T any](t *testing.T, seq iter.Seq[T]) {
	t.Helper()
	for stop := range slices.Collect(seq) {
		calls := 0
		seq(func(T) bool { calls++; return calls <= stop })
		if calls != stop+1 {
			t.Errorf("told to stop at call %d, it made %d", stop+1, calls)
		}
	}
}

// TestClonesNeedNoLock is for the race detector, with trees of more than one node.
func TestClonesNeedNoLock(t *testing.T) {
	d := &driver{t: t, Table: New()}
	var readers sync.WaitGroup
	defer readers.Wait()
	d.open("w")
	for round := 1; round <= 5; round++ {
		d.join("m", round)
		for i := range 100 {
			d.must(register(fmt.Sprint("t/", i*round), "m", leaseID("m", round), true))
			d.must(register(fmt.Sprint("t/", i), "w", "", false))
		}
		clone := d.Clone()
		read := func() string {
			return fmt.Sprint(dump(clone), slices.Collect(clone.Entities(Filter{Owner: "m"})), slices.Collect(clone.Timers()), clone.Members())
		}
		want := read()
		for range 2 {
			readers.Go(func() {
				if read() != want {
					t.Error("a clone changed")
				}
			})
		}
	}
	checkIndexes(t, d.Table)
}
