package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/check"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// figures sums up one run, or several.
type figures struct {
	runs     []string
	failed   []uint64
	duration time.Duration
	standIn  bool
	released bool
	leftOut  map[string]string
	// slowest is the longest recovery.
	slowest               history.Recovery
	longestOutage         time.Duration
	stalled, longestStall time.Duration
	faults, ops, seen     tally
	verdicts              []check.Verdict
}

type tally map[string]int

func newFigures() *figures {
	return &figures{leftOut: map[string]string{}, faults: tally{}, ops: tally{}, seen: tally{}}
}

func figuresOf(h *history.History, verdicts []check.Verdict) *figures {
	f := newFigures()
	f.runs = []string{fmt.Sprintf("%d (%d nodes)", h.Seed, h.Nodes)}
	f.duration, f.standIn, f.verdicts = h.Duration, h.StandIn, verdicts
	if f.released = h.Released; h.Brokers > 1 {
		f.runs[0] = fmt.Sprintf("%d (%d nodes, %d brokers)", h.Seed, h.Nodes, h.Brokers)
	}
	for _, stall := range h.Stalls {
		f.stalled, f.longestStall = f.stalled+stall.To-stall.From, max(f.longestStall, stall.To-stall.From)
	}
	for _, outage := range h.Outages {
		f.longestOutage = max(f.longestOutage, outage.Took)
	}
	for _, w := range h.Watches {
		if w.Compacted {
			f.seen["watches compacted"]++
		}
	}
	maps.Copy(f.leftOut, h.LeftOut)
	if slices.ContainsFunc(verdicts, func(v check.Verdict) bool { return v.Err != nil }) {
		f.failed = []uint64{h.Seed}
	}
	for _, fault := range h.Faults {
		f.faults[fault.Kind]++
	}
	for _, r := range h.Recoveries {
		f.noteRecovery(r)
	}
	for _, op := range h.Ops {
		f.ops[string(op.Outcome)]++
	}
	f.seen["events"] = len(h.End.Changes)
	for _, e := range h.End.Changes {
		if e.Type == api.EventOwnerChanged && e.Owner != "" {
			f.seen["grants"]++
		}
	}
	f.seen["checkpoints"] = len(h.Feed.Checkpoints)
	for _, r := range h.Feed.Records {
		if r.Event.Type == api.EventResyncEnd {
			f.seen["resyncs of a partition"]++
		}
	}
	for _, m := range h.Mirrors {
		f.seen["views"] += len(m.Views)
	}
	return f
}

func (f *figures) noteRecovery(r history.Recovery) {
	if r.Took > f.slowest.Took {
		f.slowest = r
	}
}

func (f *figures) add(other *figures) {
	f.runs, f.failed = append(f.runs, other.runs...), append(f.failed, other.failed...)
	f.duration, f.standIn = f.duration+other.duration, f.standIn || other.standIn
	f.noteRecovery(other.slowest)
	f.released, f.longestOutage = f.released || other.released, max(f.longestOutage, other.longestOutage)
	f.stalled, f.longestStall = f.stalled+other.stalled, max(f.longestStall, other.longestStall)
	f.faults.add(other.faults)
	f.ops.add(other.ops)
	f.seen.add(other.seen)
	maps.Copy(f.leftOut, other.leftOut)
	maps.DeleteFunc(f.leftOut, func(kind, _ string) bool { return f.faults[kind] > 0 })
	for i, v := range other.verdicts {
		if i == len(f.verdicts) {
			f.verdicts = append(f.verdicts, v)
		} else if f.verdicts[i].Count += v.Count; v.Err != nil {
			f.verdicts[i].Err = v.Err
		}
	}
}

func (f *figures) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "seeds\t%s\n", strings.Join(f.runs, ", "))
	fmt.Fprintf(w, "under faults\t%v\n", f.duration.Round(time.Second))
	if f.released {
		fmt.Fprint(w, "nodes\tthose of the last release\n")
	}
	if f.standIn {
		fmt.Fprint(w, "broker\tkfake, a stand-in: Apache Kafka needs Java and Maven\n")
	}
	fmt.Fprintf(w, "faults\t%d: %v\n", f.faults.sum(), f.faults)
	reasons := make(map[string][]string)
	for _, kind := range slices.Sorted(maps.Keys(f.leftOut)) {
		reasons[f.leftOut[kind]] = append(reasons[f.leftOut[kind]], kind)
	}
	for _, why := range slices.Sorted(maps.Keys(reasons)) {
		fmt.Fprintf(w, "left out\t%s (%s)\n", strings.Join(reasons[why], ", "), why)
	}
	fmt.Fprintf(w, "operations\t%d: %v\n", f.ops.sum(), f.ops)
	fmt.Fprintf(w, "seen\t%v\n", f.seen)
	fmt.Fprintf(w, "slowest recovery\t%v, for %s\n", f.slowest.Took.Round(100*time.Millisecond), f.slowest.What)
	fmt.Fprintf(w, "longest outage\t%v\n", f.longestOutage.Round(100*time.Millisecond))
	fmt.Fprintf(w, "machine's stalls\t%v in all, the longest %v\n", f.stalled.Round(100*time.Millisecond), f.longestStall.Round(time.Millisecond))
	for _, v := range f.verdicts {
		if v.Err != nil {
			fmt.Fprintf(w, "%s\tFAILED: %v\n", v.Promise, v.Err)
		} else {
			fmt.Fprintf(w, "%s\tkept: %d %s\n", v.Promise, v.Count, v.Cases)
		}
	}
	if len(f.failed) > 0 {
		fmt.Fprintf(w, "FAILED\tseeds %v\n", f.failed)
	} else {
		fmt.Fprint(w, "PASSED\tno violation\n")
	}
	_ = w.Flush() // A strings.Builder does not fail.
	return text.String()
}

func (t tally) add(other tally) {
	for name, n := range other {
		t[name] += n
	}
}

func (t tally) sum() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(t[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
