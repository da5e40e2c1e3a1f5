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

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// A failure prints its seed; run it again with -rapid.seed.

var (
	someKeys     = []string{"/", "/a", "/a/", "/a/1", "/a/2", "/b/1"}
	somePrefixes = []string{"/", "/a/", "/b/"}
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

func drawCommand(t *rapid.T, v *View) *pb.Command {
	revision := rapid.Uint64Range(0, v.Revision()).Draw(t, "revision")
	name := pick(t, "w", "x")
	lease, entity := name+pick(t, "1", "2"), pick(t, "e", "f")
	drawOps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Op {
		op := putOp(pick(t, someKeys...), pick(t, "", "v", "\xff", strings.Repeat("long", 50)))
		op.Kind, op.Lease = pick(t, pb.Op_PUT, pb.Op_PUT, pb.Op_DELETE, pb.Op_GET), pick(t, "", "", "", lease)
		return op
	}), 1, 3)
	choices := []*pb.Command{
		ops(drawOps.Draw(t, "ops")...), put(pick(t, someKeys...), fmt.Sprint(v.Index())), putLeased(pick(t, someKeys...), "leased", lease),
		txnOf(&pb.Txn{
			Conditions: []*pb.Condition{{Key: pick(t, someKeys...), Test: &pb.Condition_Exists{Exists: true}}},
			Then:       drawOps.Draw(t, "then"), Otherwise: drawOps.Draw(t, "else"), HasOtherwise: pick(t, true, false),
		}),
		openWorker(name, lease), register(entity, name), withdraw(entity, name), stopLease(name, lease),
		delPrefix(pick(t, somePrefixes...)), rollBack(pick(t, somePrefixes...), revision),
		logLimits(pick[int64](t, 1<<10, 4<<10), 8<<10), feedOn(), route(pick(t, somePrefixes...), pick(t, "t", "u", ""), false), published(revision),
	}
	seat, campaign := &pb.PoolEntry{Type: "t", Name: name, Weight: pick[int64](t, 1, 2), Capacity: pick[int64](t, 0, 1)}, &pb.Migration{Subject: name, MaxMoves: 1}
	for _, cmd := range []*pb.OwnershipCommand{
		{Op: &pb.OwnershipCommand_Declare{Declare: &pb.Declare{Type: "t", Ids: []string{entity, "g", "h"}}}},
		{Op: &pb.OwnershipCommand_JoinPool{JoinPool: seat}},
		pick(t,
			&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Rebalance{Rebalance: &pb.Migration{Subject: "t", MaxMoves: 1}}},
			&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Transfer{Transfer: &pb.Transfer{Type: "t", Id: entity, To: name}}},
			&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Drain{Drain: campaign}},
			&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Undrain{Undrain: campaign}},
			&pb.OwnershipCommand{Op: &pb.OwnershipCommand_LeavePool{LeavePool: seat}},
		),
	} {
		choices = append(choices, cmd.Command())
	}
	for timer := range v.Ownership().Timers() {
		choices = append(choices, timer.Command.Command())
	}
	cmd := proto.CloneOf(choices[rapid.IntRange(0, 1<<20).Draw(t, "command")%len(choices)])
	if id := pick(t, "", "", "", "a", "b", fmt.Sprint(v.Index())); id != "" {
		withID(id, revision, cmd)
	}
	if key := pick(t, "", "", "", "", "a", fmt.Sprint(v.Index())); key != "" {
		withKey(key, cmd)
	}
	return cmd
}

func eventsSince(t *rapid.T, v *View, after uint64) []api.Event {
	changes, err := v.Changes(max(after, v.Oldest()))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return slices.Concat(slices.Collect(changes)...)
}

func same[T any](t *rapid.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func TestReplayThroughSnapshotsGivesTheSameStateAndEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restarting := newReplica(t), newReplica(t)
		first := steady.View()
		firstHash, _ := first.Hash()
		t.Repeat(map[string]func(*rapid.T){
			"restart": func(*rapid.T) { restarting = restarting.restarted() },
			"hold a view": func(*rapid.T) {
				first = steady.View()
				firstHash, _ = first.Hash()
			},
			"commit": func(t *rapid.T) {
				before := steady.View()
				steady.now += pick(t, time.Second, -time.Second, time.Hour)
				restarting.now = steady.now
				commands := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Command { return drawCommand(t, before) }), 1, 4).Draw(t, "entry")
				if want, got := steady.commit(commands...), restarting.commit(commands...); !slices.EqualFunc(want, got, func(a, b *pb.Result) bool { return proto.Equal(a, b) }) {
					t.Fatalf("results differ: %v, and after restarts %v", want, got)
				}
			},
			"": func(t *rapid.T) {
				if !bytes.Equal(steady.snapshot(), restarting.snapshot()) {
					t.Fatalf("the states differ")
				}
				if want, got := eventsSince(t, steady.View(), 0), eventsSince(t, restarting.View(), 0); fmt.Sprint(want) != fmt.Sprint(got) {
					same(t, "events", want, got)
				}
			},
		})
		hash, _ := first.Hash()
		same(t, "an old view", firstHash, hash)
	})
}

// The model folds the events into a whole copy of the store at each revision.
func TestThePastIsWhatTheEventsSay(t *testing.T) {
	type store map[string]api.Item
	under := func(s store, prefix, after string) (items []api.Item) {
		for _, key := range slices.Sorted(maps.Keys(s)) {
			if strings.HasPrefix(key, prefix) && key > after {
				items = append(items, s[key])
			}
		}
		return items
	}
	values := func(s store) map[string]string {
		out := map[string]string{}
		for key, item := range s {
			out[key] = string(item.Value)
		}
		return out
	}
	rapid.Check(t, func(t *rapid.T) {
		r, past := newReplica(t), []store{{}}
		for range rapid.IntRange(1, 60).Draw(t, "commands") {
			before, cmd := r.View(), drawCommand(t, r.View())
			if r.commit(cmd); r.View().Oldest() > before.Revision() {
				return // The log dropped events before the model could read them.
			}
			events := eventsSince(t, r.View(), before.Revision())
			for revision := before.Revision() + 1; revision <= r.View().Revision(); revision++ {
				next := maps.Clone(past[revision-1])
				for ; len(events) > 0 && events[0].Revision == revision; events = events[1:] {
					if e := events[0]; e.Type == api.EventPut {
						next[e.Key] = api.Item{Key: e.Key, Value: e.Value, Revision: revision, KeyInfo: e.KeyInfo}
						if item, _, err := r.View().ItemAt(revision, e.Key); err == nil && item.Leased { // Events do not say.
							item = next[e.Key]
							item.Leased = true
							next[e.Key] = item
						}
					} else {
						delete(next, e.Key)
					}
				}
				past = append(past, next)
			}
		}

		v := r.View()
		same(t, "the store", under(past[v.Revision()], "/", ""), slices.Collect(v.Items("/", "")))
		prefix, key, after := pick(t, somePrefixes...), pick(t, someKeys...), pick(t, "", "/a/1")
		other := rapid.Uint64Range(v.Oldest(), v.Revision()).Draw(t, "other")
		for revision := range v.Revision() + 1 {
			items, err := v.ItemsAt(revision, prefix, after, math.MaxInt)
			if same(t, "compacted", revision < v.Oldest(), errors.Is(err, api.ErrCompacted)); err != nil {
				continue
			}
			same(t, "items", under(past[revision], prefix, after), slices.Collect(items))
			item, _, _ := v.ItemAt(revision, key)
			same(t, "item", past[revision][key], item)

			changes, _ := v.Diff(Scope{Prefix: "/"}, revision, other, "", math.MaxInt)
			patched := maps.Clone(past[revision])
			for _, c := range changes {
				if delete(patched, c.Key); c.After != nil {
					patched[c.Key] = *c.After
				}
			}
			same(t, "a patched store", values(past[other]), values(patched))
		}
	})
}

func TestRollbackIsOneNewRevision(t *testing.T) {
	r := newReplica(t)
	r.must(ops(putOp("/a/same", "1"), putOp("/a/changed", "1"), putOp("/a/deleted", "1"), putOp("/b", "1")))
	r.must(put("/a/same", "1"), put("/a/changed", "2"), del("/a/deleted"), put("/a/new", "2"), put("/b", "2"))
	if result := r.want(nil, rollBack("/a/", 1)); result.Changed != 3 || result.Revision != 7 {
		t.Errorf("changed %d keys at revision %d, want 3 at 7", result.Changed, result.Revision)
	}
	r.holds("/a/changed=1 /a/deleted=1 /a/same=1 /b=2")
	var history []string
	for e := range r.View().History(HistoryQuery{Scope: Scope{Key: "/a/deleted"}}) {
		history = append(history, fmt.Sprint(e.Type, "@", e.Revision))
	}
	if want := []string{"PUT@7", "DELETE@4", "PUT@1"}; !slices.Equal(history, want) {
		t.Errorf("the history is %v, want %v", history, want)
	}
}
