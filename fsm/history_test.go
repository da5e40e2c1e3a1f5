package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/tree"
)

func newHistoryReplica(t tester, settings api.Settings) *replica {
	r := newReplica(t)
	r.must(RaiseFormat(), settle(settings))
	return r
}

func forget(scope Scope) *pb.Command {
	return &pb.Command{Op: &pb.Command_Forget{Forget: &pb.Forget{Key: scope.Key, Prefix: scope.Prefix}}}
}

func by(author, message string, cmd *pb.Command) *pb.Command {
	cmd.Author, cmd.Message = author, message
	return cmd
}

// commitEach commits n commands, a thousand to an entry.
func (r *replica) commitEach(n int, command func(i int) *pb.Command) {
	r.t.Helper()
	for first := 0; first < n; first += 1000 {
		var commands []*pb.Command
		for i := first; i < min(n, first+1000); i++ {
			commands = append(commands, command(i))
		}
		for _, result := range r.commit(commands...) {
			if result.Refusal != nil {
				r.t.Fatalf("%v", result.Refusal)
			}
		}
	}
}

// told returns a history as "TYPE KEY=VALUE@REVISION", with a + for a creation.
func (r *replica) told(q HistoryQuery) string {
	var events []string
	for e := range r.View().History(q) {
		events = append(events, fmt.Sprintf("%s%s %s=%s@%d", map[bool]string{true: "+"}[e.Created], e.Type, e.Key, e.Value, e.Revision))
	}
	return strings.Join(events, ", ")
}

func TestALargeDeleteCanBeUndoneTheNextDay(t *testing.T) {
	r, value := newHistoryReplica(t, api.Settings{}), strings.Repeat("v", 4<<10)
	r.commitEach(17_000, func(i int) *pb.Command { return put(fmt.Sprint("/app/", i), value) })
	good := r.View().Revision()
	r.must(delPrefix("/app/"), put("/other", "one more write"))
	r.now += 23 * time.Hour
	r.commitEach(200, func(int) *pb.Command { return put("/app/noise", strings.Repeat("n", api.MaxValueBytes)) })
	r.must(del("/app/noise"))
	if r.View().Oldest() <= good {
		t.Fatal("the change log still has the delete")
	}
	if r.want(nil, rollBack("/app/", good)); r.View().Len() != 17_001 {
		t.Errorf("%d keys after the rollback", r.View().Len())
	}

	r.now += 25 * time.Hour
	for range 17_000/maxReleases + 1 {
		r.must(put("/later", ""))
	}
	if u := r.View().Usage(); u.HistoryHeldBytes != 0 || u.HistoryBytes > defaultHistoryBytes {
		t.Errorf("two days on, the usage is %+v", u)
	}
}

func TestALargeOverwriteCanBeUndone(t *testing.T) {
	for name, mistake := range map[string]struct {
		keys, perRevision, valueBytes int
		after                         time.Duration
	}{
		"of many keys":                    {keys: bulkChanges, perRevision: bulkChanges},
		"of large keys, as import writes": {keys: 1024, perRevision: 256, valueBytes: 4 << 10},
		"of settled keys, one at a time":  {keys: 100, perRevision: 1, after: settledAfter},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHistoryReplica(t, api.Settings{HistoryBytes: 1 << 10})
			writeAll := func(value string) uint64 {
				var puts []*pb.Op
				for i := range mistake.keys {
					puts = append(puts, putOp(fmt.Sprint("/app/", i), value+strings.Repeat(" ", mistake.valueBytes)))
				}
				for part := range slices.Chunk(puts, mistake.perRevision) {
					r.must(ops(part...))
				}
				return r.View().Revision()
			}
			good := writeAll("good")
			r.now += mistake.after
			writeAll("bad")
			r.now += 23 * time.Hour
			r.must(put("/other", ""))
			if changed := r.want(nil, rollBack("/app/", good)).Changed; changed != uint64(mistake.keys) {
				t.Errorf("changed %d keys", changed)
			}
		})
	}
}

func TestAQuietKeyOutlastsTheNoise(t *testing.T) {
	large := strings.Repeat("n", api.MaxValueBytes)
	for name, noise := range map[string]func(*replica){
		"one large key elsewhere": func(r *replica) { r.commitEach(200, func(int) *pb.Command { return put("/other/blob", large) }) },
		"one large key beside it": func(r *replica) { r.commitEach(200, func(int) *pb.Command { return put("/app/blob", large) }) },
		"hours of small writes": func(r *replica) {
			r.commitEach(100_000, func(i int) *pb.Command { return put(fmt.Sprint("/app/beat/", i%100), large[:1024]) })
		},
		"keys that come and go beside it": func(r *replica) {
			r.must(settle(api.Settings{HistoryBytes: 1 << 20, QuotaBytes: 1 << 20}))
			r.commitEach(20_000, func(i int) *pb.Command {
				key := fmt.Sprint("/locks/", i)
				return ops(putOp(key, "held"), &pb.Op{Kind: pb.Op_DELETE, Key: key})
			})
			if n := r.View().history.gaps.byFirst.Len(); n < maxGaps/2 || n > maxGaps {
				r.t.Fatalf("there are %d gaps", n)
			}
			r.must(logLimits(1<<10, 1<<10))
		},
		"locks in its own folder": func(r *replica) {
			r.must(settle(api.Settings{HistoryBytes: 1 << 20}), grantLease(1))
			r.commitEach(5000, func(i int) *pb.Command {
				key := fmt.Sprint("/app/locks/", i)
				return ops(&pb.Op{Key: key, Lease: pb.KeyLeaseName(1)}, &pb.Op{Kind: pb.Op_DELETE, Key: key})
			})
			r.must(logLimits(1<<10, 1<<10))
		},
		"restarts of a worker with 50,000 candidacies": func(r *replica) {
			tier.Slow(r.t.(*testing.T))
			for _, lease := range []string{"first", "second"} {
				r.must(openWorker("w", lease))
				r.commitEach(50_000, func(i int) *pb.Command { return register(fmt.Sprint(i), "w") })
				r.commitEach(50_000, func(i int) *pb.Command { return withdraw(fmt.Sprint(i), "w") })
				r.must(stopLease("w", lease))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHistoryReplica(t, api.Settings{})
			good := r.want(nil, put("/app/conf/mode", "good")).Revision
			r.commitEach(quietVersions, func(i int) *pb.Command { return put("/app/conf/mode", fmt.Sprint("bad", i)) })
			if noise(r); r.View().Oldest() <= good {
				t.Fatal("the change log still has the mistake")
			}
			r.must(rollBack("/app/conf/", good))
			if item, _ := r.View().Item("/app/conf/mode"); string(item.Value) != "good" {
				t.Errorf("the key holds %q", item.Value)
			}
		})
	}
}

func TestWeekOldVersionsGoBeforeAQuietKeys(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	r.commitEach(40, func(i int) *pb.Command { return put(fmt.Sprint("/app/old/", i%20), "") })
	r.now += quietFor + time.Hour
	first := r.want(nil, put("/app/quiet", "")).Revision
	r.commitEach(quietVersions, func(int) *pb.Command { return put("/app/quiet", "") })
	r.must(settle(api.Settings{HistoryBytes: r.View().Usage().HistoryBytes / 2}))
	if _, found, err := r.View().ItemAt(first, "/app/quiet"); !found {
		t.Errorf("the quiet key has lost its first version: %v", err)
	}
	_, _, err := r.View().ItemAt(1, "/app/old/0")
	if e, _ := errors.AsType[*api.Error](err); !errors.Is(err, api.ErrCompacted) || e.OldestRevision != 21 {
		t.Errorf("the oldest version: got %v, want it compacted up to 21", err)
	}
}

func TestARollbackTakesAsManyRevisionsAsItNeeds(t *testing.T) {
	tier.Slow(t)
	r := newHistoryReplica(t, api.Settings{HistoryBytes: 1 << 10})
	r.commitEach(api.MaxRevisionEvents+1, func(i int) *pb.Command { return put(fmt.Sprint("/a/", i), "") })
	good := r.View().Revision()
	deleted := r.want(nil, delPrefix("/a/")).Revision
	if result := r.want(nil, rollBack("/a/", good)); result.Revision != deleted+2 || r.View().Len() != api.MaxRevisionEvents+1 {
		t.Errorf("%d keys at revision %d, want them all at %d", r.View().Len(), result.Revision, deleted+2)
	}
	if item, _ := r.View().Item("/a/99999"); item.Revision != deleted+2 {
		t.Errorf("the last key has the revision %d", item.Revision)
	}
}

// Comparisons in the history's tree stand for the work, since they do not vary as time does.
func TestPagingThroughThePastIsLinear(t *testing.T) {
	work := func(keys int) (listing, diffing, oneKey int) {
		r := newHistoryReplica(t, api.Settings{})
		r.commitEach(2*keys, func(i int) *pb.Command { return put(fmt.Sprintf("/a/%06d", i%keys), fmt.Sprint(i)) })
		v, past, comparisons := r.View(), uint64(keys), 0
		counted := tree.NewSet(func(a, b *entry) bool { comparisons++; return sortsBefore(a, b) })
		for e := range v.history.entries.Scan {
			counted.Set(e)
		}
		v.history.entries = counted
		cost := func(page func(after string) (last string, n int)) int {
			comparisons = 0
			for after, seen := "", 0; seen < keys; {
				last, n := page(after)
				after, seen = last, seen+n
			}
			return comparisons
		}
		listing = cost(func(after string) (string, int) {
			items, _ := v.ItemsAt(past, "/a/", after, 100)
			page := slices.Collect(items)
			return page[len(page)-1].Key, len(page)
		})
		diffing = cost(func(after string) (string, int) {
			page, _ := v.Diff(Scope{Prefix: "/a/"}, past, v.Revision(), after, 100)
			return page[len(page)-1].Key, len(page)
		})
		return listing, diffing, cost(func(string) (string, int) { return r.told(HistoryQuery{Scope: Scope{Key: "/a/000007"}}), keys })
	}
	listing, diffing, _ := work(2500)
	moreListing, moreDiffing, oneKey := work(25_000)
	// A search of the tree grows with the logarithm of its size.
	if moreListing > 14*listing || moreDiffing > 14*diffing || oneKey > 50 || oneKey == 0 {
		t.Errorf("ten times the keys: a listing from %d to %d, a diff from %d to %d; one key's history %d", listing, moreListing, diffing, moreDiffing, oneKey)
	}
}

func TestTheHistoryAPrefix(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	r.must(by("ci", "first", ops(putOp("/a/y", "1"), putOp("/a/x", "1"), putOp("/b", "1"))))
	r.now += time.Hour
	r.must(by("ann", "oops", delPrefix("/a/")), put("/a/x", "2"), put("/a/x", "3"))
	r = r.restarted()
	under := Scope{Prefix: "/a/"}
	for want, q := range map[string]HistoryQuery{
		"PUT /a/x=3@4, +PUT /a/x=2@3, DELETE /a/x=@2, DELETE /a/y=@2, +PUT /a/x=1@1, +PUT /a/y=1@1": {Scope: under},
		"PUT /a/x=3@4, +PUT /a/x=2@3, DELETE /a/x=@2, DELETE /a/y=@2":                               {Scope: under, SinceTime: timeOf(int64(r.now - time.Minute))},
		"DELETE /a/y=@2, +PUT /a/x=1@1, +PUT /a/y=1@1":                                              {Scope: under, Before: new(uint64(2)), After: "/a/x"},
		"+PUT /a/x=1@1, +PUT /a/y=1@1":                                                              {Scope: under, Before: new(uint64(2))},
		"PUT /a/x=3@4":                                                                              {Scope: under, SinceRevision: 3},
		"DELETE /a/y=@2":                                                                            {Scope: under, Deleted: true},
	} {
		if got := r.told(q); got != want {
			t.Errorf("%+v:\n got %s\nwant %s", q, got, want)
		}
	}
	var signed []string
	for e := range r.View().History(HistoryQuery{Scope: Scope{Key: "/a/x"}}) {
		signed = append(signed, e.Author+":"+e.Message)
	}
	if want := []string{":", ":", "ann:oops", "ci:first"}; !slices.Equal(signed, want) {
		t.Errorf("authors and messages %q, want %q", signed, want)
	}
}

func TestALongHistoryIsWholeAndInOrder(t *testing.T) {
	const writes = 3*stepsPerScan + 1
	r := newHistoryReplica(t, api.Settings{})
	r.commitEach(writes, func(i int) *pb.Command { return put(fmt.Sprint("/a/", i%7), "") })
	want := uint64(writes)
	for e := range r.View().History(HistoryQuery{Scope: Scope{Prefix: "/a/"}}) {
		if e.Revision != want {
			t.Fatalf("got revision %d, want %d", e.Revision, want)
		}
		want--
	}
	if want != 0 {
		t.Errorf("%d events are missing", want)
	}
}

func TestTheOldestChangeKeptIsNotTakenForTheFirst(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{HistoryBytes: 1 << 10})
	r.commitEach(20, func(int) *pb.Command { return put("/k", "") })
	if told := r.told(HistoryQuery{Scope: Scope{Key: "/k"}}); strings.Contains(told, "+") || strings.Count(told, "PUT") > 5 {
		t.Errorf("the history is %s", told)
	}
}

func TestFormat1KeepsItsHistoryThroughTheUpgrade(t *testing.T) {
	r := newReplica(t)
	r.must(logLimits(defaultHistoryBytes/2, defaultHistoryBytes))
	r.must(by("ci", "no message in format 1", ops(putOp("/a/x", "1"), putOp("/a/y", "1"), putOp("/a/y", "2"))), del("/a/x"))
	r.commitEach(1000, func(i int) *pb.Command { return put(fmt.Sprint("/b/", i%400), fmt.Sprint(i)) })
	all := HistoryQuery{Scope: Scope{Prefix: "/"}}
	want := r.told(all)
	if !strings.HasSuffix(want, "DELETE /a/x=@2, +PUT /a/x=1@1, PUT /a/y=2@1, +PUT /a/y=1@1") || bytes.Contains(r.snapshot(), []byte("no message")) {
		t.Fatalf("in format 1, the history ends with %s", want[len(want)-100:])
	}
	r = r.restarted()
	r.must(RaiseFormat(), logLimits(1<<10, 1<<10))
	if r = r.restarted(); r.told(all) != want {
		t.Errorf("the upgrade changed the history")
	}
	r.must(rollBack("/", 1))
	r.holds("/a/x=1 /a/y=2")
}

func TestTheFirstBudgetFitsWhatFormat1Kept(t *testing.T) {
	r := newReplica(t)
	r.must(logLimits(1<<30, 1<<30), RaiseFormat())
	if got := r.View().Settings().HistoryBytes; got != 1<<30 {
		t.Errorf("the budget is %d", got)
	}
}

func TestASnapshotHoldsEachVersionOnce(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	r.must(put("/k", "first value"), put("/k", "second value"), put("/once", "only value"))
	for _, value := range []string{"first value", "second value", "only value"} {
		if n := bytes.Count(r.snapshot(), []byte(value)); n != 1 {
			t.Errorf("%q is written %d times", value, n)
		}
	}
	v := r.restarted().View()
	if v.log.revisions.at(1).changes[0].after != v.get("/k") || v.log.revisions.at(0).changes[0].after != v.history.firstAfter("/k", 0).version {
		t.Error("after a restart, the change log has its own copies")
	}
	if n := v.history.entries.Len(); n != 1 {
		t.Errorf("the history has %d entries, want only the version that was replaced", n)
	}
}

func TestForgetErasesAValue(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	r.must(feedOn())
	good := r.want(nil, put("/app/mode", "good")).Revision
	r.must(put("/app/password", "hunter2 old"), put("/app/password", "hunter2 new"), put("/app/mode", "bad"))
	leaked := r.View().Revision()
	if result := r.want(nil, by("ann", "leak", forget(Scope{Key: "/app/password"}))); result.Changed != 1 {
		t.Errorf("deleted %d keys", result.Changed)
	}
	if changes, err := r.restarted().View().Changes(good); err != nil || string(slices.Collect(changes)[1][0].Value) != "hunter2 new" {
		t.Errorf("Kafka cannot get what it has not yet received: %v", err)
	}
	r.must(published(leaked))
	if r = r.restarted(); bytes.Contains(r.snapshot(), []byte("hunter2")) {
		t.Error("the state still holds the value")
	}
	if got, want := r.told(HistoryQuery{Scope: Scope{Key: "/app/password"}}), fmt.Sprintf("DELETE /app/password=@%d", leaked+1); got != want {
		t.Errorf("the history is %s, want %s", got, want)
	}
	r.want(api.ErrCompacted, rollBack("/app/", leaked))
	r.must(rollBack("/app/", good))
	r.holds("/app/mode=good")
	if got, want := r.View().Usage().StoreBytes, r.restarted().View().Usage().StoreBytes; got != want {
		t.Errorf("the store counts %d bytes, and %d after a restart", got, want)
	}
}

func TestTheHistoryTakesAboutTheMemoryThatItCountsFor(t *testing.T) {
	tier.Alone(t)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, keys := range []int{100, 100_000} {
		r := newHistoryReplica(t, api.Settings{ChangeLogBytes: 1 << 10, HistoryBytes: 16 << 20})
		write := func(i int) *pb.Command { return put(fmt.Sprintf("/app/%08d", i*7919%keys), fmt.Sprintf("%0100d", i)) }
		r.commitEach(keys, write)
		if used := r.View().Usage().HistoryBytes; used != 0 {
			t.Errorf("keys that were written once cost the history %d bytes", used)
		}
		before := heap()
		r.commitEach(200_000, write)
		taken, counted := heap()-before, r.View().Usage().HistoryBytes
		if t.Logf("%d keys: %d bytes taken, %d counted", keys, taken, counted); taken > 2*counted || counted < 15<<20 {
			t.Fail()
		}
	}
}
