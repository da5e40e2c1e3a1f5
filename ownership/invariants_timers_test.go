package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type seenTimer struct {
	Timer
	revision uint64
	gone     bool
}

// checkTimers checks that a key is one wait, which its command ends.
func (r *invariantChecker) checkTimers(m appliedCommand) {
	standing := map[string]Timer{}
	for t := range r.table.Timers() {
		if _, twice := standing[t.Key]; twice || strings.Contains(t.Key, leaseMark) || t.After != 0 && !t.At.IsZero() {
			r.t.Fatalf("a malformed or repeated timer: %+v", t)
		}
		standing[t.Key] = t
	}
	for i, seen := range r.timers {
		t, ok := standing[seen.Key]
		if ok && (seen.gone || seen.Command == m.cmd || fmt.Sprint(t) != fmt.Sprint(seen.Timer)) {
			r.t.Fatalf("after %v, the timer %+v came back, outlived its command, or became %+v", m.cmd, seen, t)
		}
		r.timers[i].gone = !ok
		delete(standing, seen.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(standing)) {
		r.timers = append(r.timers, seenTimer{Timer: standing[key], revision: r.revision})
	}
}

// checkLateTimers delivers, to a clone, the command of every timer that has
// gone. Only the lapse of a lease that was since superseded may do anything.
func (r *invariantChecker) checkLateTimers() {
	later := r.table.Clone()
	for _, t := range r.timers {
		if l, _ := later.leases.Get(t.Command.GetLapseLease().GetLease()); !t.gone || l.state == superseded && r.lastRun(t.Command.GetLapseLease().GetLease()) == t.revision {
			continue
		}
		if out, err := later.Apply(t.Command, r.stamp()); err != nil || out.Revisions != nil {
			r.t.Fatalf("the timer %s had gone, but its command gave %v, %v", t.Key, out, err)
		}
	}
}

// checkTimersSettleEverything lets every wait but those of the leases run out, on a
// clone. Then every entity must have a live owner unless no candidate can take
// it, and no drained name may own what another could.
func (r *invariantChecker) checkTimersSettleEverything() {
	later := &driver{t: r.t, Table: r.table.Clone(), revision: r.revision}
	later.settle()
	heard := newListener()
	for e := range later.Events() {
		heard.hear(r.t, e)
	}
	for id, e := range heard.entities {
		takers := slices.ContainsFunc(slices.Collect(maps.Keys(heard.names)), func(name string) bool { return heard.mayTake(name, id) })
		if e.releasing || takers && (e.owner == "" || heard.drained[e.owner]) ||
			e.owner != "" && !later.keeps(later.presentLease(e.owner), later.entity(id)) {
			r.t.Fatalf("no timer settles %v: %+v", id, e)
		}
	}
}
