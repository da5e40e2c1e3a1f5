package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/testutil/tier"
)

// pastModel is a whole copy of the store at each revision.
type pastModel struct {
	stores []map[string]api.Item
	times  []time.Time
}

func (m *pastModel) note(r *replica) {
	store := map[string]api.Item{}
	for item := range r.View().Items("", "") {
		store[item.Key] = item
	}
	for uint64(len(m.stores)) <= r.View().Revision() {
		m.stores, m.times = append(m.stores, store), append(m.times, timeOf(int64(r.now)))
	}
}

func (m *pastModel) at(revision uint64, scope Scope) (items []api.Item) {
	for _, key := range slices.Sorted(maps.Keys(m.stores[revision])) {
		if key == scope.Key || scope.Key == "" && strings.HasPrefix(key, scope.Prefix) {
			items = append(items, m.stores[revision][key])
		}
	}
	return items
}

func valuesOf(items []api.Item) map[string]string {
	values := map[string]string{}
	for _, item := range items {
		values[item.Key] = string(item.Value)
	}
	return values
}

// readAt reads a scope at a revision, a page of one key at a time.
func readAt(v *View, revision uint64, scope Scope) (items []api.Item, err error) {
	if scope.Key != "" {
		item, found, err := v.ItemAt(revision, scope.Key)
		if found {
			items = append(items, item)
		}
		return items, err
	}
	for after := ""; ; after = items[len(items)-1].Key {
		page, err := v.ItemsAt(revision, scope.Prefix, after, 1)
		if err != nil {
			return nil, err
		}
		before := len(items)
		for item := range page {
			items = append(items, item)
			break
		}
		if len(items) == before {
			return items, nil
		}
	}
}

// The budgets are so small that most runs lose some of their past, in format 1 and after it.
// One replica restarts from its snapshot at random, and must never differ from one that does not.
func TestThePastIsExactOrRefused(t *testing.T) {
	tier.Slow(t)
	keys := []string{"/top", "/a/1", "/a/2", "/a/b/1", "/a/b/2", "/c/1"}
	drawScope := func(t *rapid.T) Scope {
		return pick(t, Scope{Key: pick(t, keys...)}, Scope{Prefix: pick(t, "/", "/a/", "/a/b/", "/c/")})
	}
	var exact, refused, pastTheLog int
	rapid.Check(t, func(t *rapid.T) {
		steady, r, model := newReplica(t), newReplica(t), new(pastModel)
		commit := func(cmd *pb.Command) *pb.Result {
			steady.now += pick(t, 0, time.Second, 7*time.Hour, 100*time.Hour)
			r.now = steady.now
			steady.commit(cmd)
			result := r.commit(cmd)[0]
			model.note(r)
			return result
		}
		// settled says whether a read was answered, and checks that a refusal was due.
		settled := func(err error, scope Scope, revisions ...uint64) bool {
			if err == nil {
				if exact++; slices.Min(revisions) < r.View().Oldest() {
					pastTheLog++
				}
				return true
			}
			if refused++; !errors.Is(err, api.ErrCompacted) || slices.Min(revisions) >= r.View().OldestOf(scope) {
				t.Fatalf("%+v at %v, readable from %d: %v", scope, revisions, r.View().OldestOf(scope), err)
			}
			return false
		}
		drawRevision := func(t *rapid.T) uint64 { return rapid.Uint64Range(0, r.View().Revision()).Draw(t, "revision") }
		write := func(t *rapid.T) {
			for range rapid.IntRange(1, 4).Draw(t, "writes") {
				commit(ops(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Op {
					key := pick(t, keys...)
					return pick(t, putOp(key, fmt.Sprint(r.View().Index())), putOp(key, pick(t, "", "same")), &pb.Op{Kind: pb.Op_DELETE, Key: key})
				}), 1, 3).Draw(t, "ops")...))
			}
		}

		commit(logLimits(2<<10, 2<<10))
		for range rapid.IntRange(0, 4).Draw(t, "in format 1") {
			if write(t); pick(t, true, false) {
				r = r.restarted()
			}
		}
		commit(RaiseFormat())
		commit(settle(api.Settings{HistoryBytes: pick[int64](t, 1<<10, 3<<10, 8<<10), QuotaBytes: pick[int64](t, 1<<10, 1<<20)}))
		t.Repeat(map[string]func(*rapid.T){
			"write": write, "write more": write,
			"delete a prefix": func(t *rapid.T) { commit(delPrefix(pick(t, "/a/", "/a/b/", "/c/"))) },
			"restart":         func(*rapid.T) { r = r.restarted() },
			"forget": func(t *rapid.T) {
				if pick(t, true, false, false) {
					commit(forget(drawScope(t)))
				}
			},
			"roll back": func(t *rapid.T) {
				scope, revision, before := drawScope(t), drawRevision(t), r.View()
				want := maps.Clone(valuesOf(model.at(before.Revision(), Scope{})))
				_, _, err := before.PlanRollback(scope, revision, 0)
				if settled(err, scope, revision) {
					maps.DeleteFunc(want, func(key, _ string) bool { return scope.span().holds(key) })
					maps.Copy(want, valuesOf(model.at(revision, scope)))
				}
				result := commit(&pb.Command{Op: &pb.Command_Rollback{Rollback: &pb.Rollback{Key: scope.Key, Prefix: scope.Prefix, Revision: revision}}})
				same(t, "refused as in the preview", err != nil, result.Refusal != nil)
				same(t, "the store", want, valuesOf(slices.Collect(r.View().Items("", ""))))
			},
			"": func(t *rapid.T) {
				v, scope, from, to := r.View(), drawScope(t), drawRevision(t), drawRevision(t)
				if !bytes.Equal(steady.snapshot(), r.snapshot()) || steady.View().Usage() != v.Usage() {
					t.Fatalf("a restart changed the state")
				}
				same(t, "the change log", eventsSince(t, steady.View(), 0), eventsSince(t, v, 0))
				if u := v.Usage(); u.HistoryBytes > u.HistoryMaxBytes || u.HistoryHeldBytes > u.QuotaBytes {
					t.Fatalf("the history is over its bounds: %+v", u)
				}

				if items, err := readAt(v, from, scope); settled(err, scope, from) {
					same(t, "items", model.at(from, scope), items)
				}
				if changes, err := v.Diff(scope, from, to, "", math.MaxInt); settled(err, scope, from, to) {
					patched := valuesOf(model.at(from, scope))
					for _, c := range changes {
						if delete(patched, c.Key); c.After != nil {
							patched[c.Key] = string(c.After.Value)
						}
					}
					same(t, "a patched store", valuesOf(model.at(to, scope)), patched)
				}

				at, then := model.times[from].Add(pick(t, 0, -time.Nanosecond)), uint64(0)
				for revision, when := range model.times {
					if !when.After(at) {
						then = uint64(revision)
					}
				}
				found := v.RevisionAt(scope, at)
				if items, err := readAt(v, found, scope); settled(err, scope, found) {
					same(t, "items at a time", model.at(then, scope), items)
				}

				// The first event of a key in a revision is the one that left it as it was.
				var previous api.Event
				for e := range v.History(HistoryQuery{Scope: scope}) {
					if item, exists := model.stores[e.Revision][e.Key]; e.Revision != previous.Revision || e.Key != previous.Key {
						if e.Revision >= v.OldestOf(Scope{Key: e.Key}) && (exists != (e.Type == api.EventPut) || !bytes.Equal(item.Value, e.Value)) {
							t.Fatalf("the history has %+v, and the model %+v", e, item)
						}
					}
					if previous.Revision != 0 && e.Revision > previous.Revision {
						t.Fatalf("revision %d follows %d", e.Revision, previous.Revision)
					}
					previous = e
				}
			},
		})
	})
	if t.Logf("%d exact, %d of them past the change log; %d refused", exact, pastTheLog, refused); min(pastTheLog, refused) < exact/50 {
		t.Error("the runs did not try both outcomes")
	}
}
