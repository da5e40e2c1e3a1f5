package check

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

func TestASoundHistoryPassesAlsoOnceKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.json")
	if err := sound().Save(path); err != nil {
		t.Fatal(err)
	}
	kept, err := history.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range slices.Concat(All(sound()), All(kept)) {
		if v.Err != nil {
			t.Errorf("%s: %v", v.Promise, v.Err)
		}
	}
}

func TestACheckerThatSawNothingFails(t *testing.T) {
	for _, v := range All(new(history.History)) {
		if !errors.Is(v.Err, errSawNothing) {
			t.Errorf("%s: %v", v.Promise, v.Err)
		}
	}
}

// A variant is a change to the sound history. want is part of the complaint, or "" if there must be none.
type variant struct {
	name, want string
	change     func(h *history.History)
}

var (
	b4, fenced6 = put(3, 0, "/g/b", "4"), put(8, 0, "/fenced", "6")
	deleteA     = api.Event{Type: api.EventDelete, Key: "/g/a", Revision: 11}
	lostDelete  = history.Op{Then: cells("/g/a", ""), Outcome: history.Unknown}
)

var variants = map[string][]variant{
	"durable": {
		{"an acknowledged write vanishes", "write of /g/a is lost", func(h *history.History) { h.End.Changes = h.End.Changes[1:] }},
		{"a write moves to another revision", "write of /g/a is lost", func(h *history.History) { h.Ops[putA].Revision = 2 }},
		{"a value that was read vanishes", "read from /g/b is lost", func(h *history.History) { h.End.Changes = slices.Delete(h.End.Changes, 3, 4) }},
		{"the store lacks a key", "final store", func(h *history.History) { h.End.Store.Items = h.End.Store.Items[1:] }},
	},
	"linearizable": {
		{"a stale read", "no order", func(h *history.History) { h.Ops[getA].Read = cells("/g/a", "") }},
		{"a read from the future", "no order", func(h *history.History) { h.Ops[getA].Read = cells("/g/a", "2") }},
		{"half a transaction", "no order", func(h *history.History) { h.Ops[listAll].Read = cells("/g/a", "2", "/g/b", "") }},
		{"a swap on the wrong value", "no order", func(h *history.History) { h.Ops[swap].If = cells("/g/a", "") }},
		{"a refusal without cause", "no order", func(h *history.History) { h.Ops[swap].Outcome, h.Ops[listAll].Read = history.Refused, nil }},
		{"a failed write is read", "no order", func(h *history.History) { h.Ops[listAll].Read = cells("/g/b", "5") }},
		{"a revision from the past", "revision goes back", func(h *history.History) { h.Ops[listAll].Revision = 7 }},
		{"an unknown write never happens", "", func(h *history.History) { h.Ops[listAll].Read = cells("/g/b", "3") }},
	},
	"available": {
		{"a majority waits", "took no write for 6s", func(h *history.History) { h.Outages[0].Took = 6 * time.Second }},
		{"a majority never writes", "took no write", func(h *history.History) { h.Outages[0].GivenUp = true }},
		{"the machine stalls meanwhile", "", func(h *history.History) {
			h.Outages[0].Took, h.Stalls = 6*time.Second, history.Spans{{From: 11 * time.Second, To: 13 * time.Second}}
		}},
		{"the machine stalls mostly before", "stalled for 500ms", func(h *history.History) {
			h.Outages[0].Took, h.Stalls = 6*time.Second, history.Spans{{To: 10500 * time.Millisecond}}
		}},
		{"a fault that takes time to notice", "", func(h *history.History) { h.Outages[0].Took, h.Outages[0].Noticing = 6*time.Second, 3*time.Second }},
	},
	"leases end": {
		{"two TTLs", "", func(h *history.History) { silentFor(h, 6) }},
		{"more than two TTLs", "after 7s under a leader", func(h *history.History) { silentFor(h, 7) }},
		{"each term is shorter than a TTL", "after 8s under a leader", func(h *history.History) {
			h.Led = nil
			for from := 10 * time.Second; len(h.Led) < 4; from += 3 * time.Second {
				h.Led = append(h.Led, history.Span{From: from, To: from + 2*time.Second})
			}
			silentFor(h, 12)
		}},
		{"a lease that never ends", "still has its 3s lease", func(h *history.History) { then(h, status(20, "w2", api.Unreachable)) }},
		{"a long time with no leader", "", func(h *history.History) {
			h.Led = history.Spans{{To: 12 * time.Second}, {From: 40 * time.Second, To: time.Minute}}
			silentFor(h, 33)
		}},
		{"the machine stalls", "", func(h *history.History) {
			h.Stalls = history.Spans{{From: 11 * time.Second, To: 13 * time.Second}}
			silentFor(h, 7)
		}},
		{"less than a TTL", "cut short", func(h *history.History) { silentFor(h, 2) }},
	},
	"no false comfort": {
		{"a lease without its key is renewed", "as if all were well", func(h *history.History) { h.Lapses[0].Renewed = true }},
		{"a restarted node knows no key", "has it at 0", func(h *history.History) { h.StaleReads[0].After = 0 }},
		{"a restarted node cannot tell", "", func(h *history.History) { h.StaleReads[0].After, h.StaleReads[0].Refused = 0, true }},
	},
	"applied once": {
		{"a leased key is deleted", "", func(h *history.History) {
			h.Ops[putA].Leased = true
			then(h, deleteA)
		}},
		{"an acknowledged write twice", "second time", func(h *history.History) { then(h, put(11, 0, "/g/a", "1")) }},
		{"an unknown write twice", "second time", func(h *history.History) { then(h, put(11, 0, "/g/b", "4")) }},
		{"a failed write", "not what the caller was told", func(h *history.History) { then(h, put(11, 0, "/g/b", "5")) }},
		{"half a transaction", "not what the caller was told", func(h *history.History) { h.End.Changes = slices.Delete(h.End.Changes, 2, 3) }},
		{"a write from nowhere", "nobody wrote", func(h *history.History) { then(h, put(11, 0, "/g/b", "7")) }},
		{"a deletion from nowhere", "no op is left", func(h *history.History) { then(h, deleteA) }},
		{"an unknown deletion once", "", func(h *history.History) {
			h.Ops = append(h.Ops, lostDelete)
			then(h, deleteA)
		}},
		{"an unknown deletion twice", "no op is left", func(h *history.History) {
			h.Ops = append(h.Ops, lostDelete, history.Op{Then: cells("/g/a", "7"), Outcome: history.Unknown})
			then(h, deleteA, put(12, 0, "/g/a", "7"), api.Event{Type: api.EventDelete, Key: "/g/a", Revision: 13})
		}},
	},
	"complete feed": {
		{"a gap", "stands where", func(h *history.History) { publish(h, fenced6) }},
		{"a missing end", "is missing", func(h *history.History) { publish(h, b4) }},
		{"a repeat", "one too many", func(h *history.History) { publish(h, b4, fenced6, fenced6) }},
		{"a swap", "stands where", func(h *history.History) { publish(h, fenced6, b4) }},
		{"a cut through a revision", "is missing", func(h *history.History) { h.Feed.Checkpoints[0] = checkpoint(2, 2, 0) }},
		{"a zombie's checkpoint", "goes back", func(h *history.History) { h.Feed.Checkpoints = append(h.Feed.Checkpoints, checkpoint(2, 3, 0)) }},
		{"a zombie's record", "past the last checkpoint", func(h *history.History) {
			h.Feed.Records = append(h.Feed.Records, history.Record{Topic: "t", Offset: 5, Key: b4.Key, Event: b4})
		}},
		{"a feed that stops", "short of 10", func(h *history.History) { h.Feed.Checkpoints = h.Feed.Checkpoints[:1] }},
		{"a topic left out", "no offsets", func(h *history.History) { delete(h.Feed.Checkpoints[1].Offsets, "t.ownership") }},
		{"a wrong record key", "record key", func(h *history.History) { h.Feed.Records[0].Key = "/g/b" }},
		{"a route that changes silently", "and should be", func(h *history.History) {
			h.Feed.Checkpoints[1].Routes = append(h.Feed.Checkpoints[1].Routes, api.Route{Prefix: "/g/"})
			publish(h, fenced6)
		}},
		{"a resync", "", func(h *history.History) { publish(h, resync(h)...) }},
		{"a resync that starts again", "", func(h *history.History) { publish(h, slices.Concat([]api.Event{b4}, resync(h)[:2], resync(h))...) }},
		{"a resync that hides a repeat", "repeated", func(h *history.History) { publish(h, slices.Concat([]api.Event{b4, b4}, resync(h))...) }},
		{"a resync without its end", "not enclosed", func(h *history.History) { publish(h, resync(h)[:4]...) }},
		{"a resync that omits a key", "/g/a is", func(h *history.History) { publish(h, slices.Delete(resync(h), 2, 3)...) }},
		{"a lost tail, and a resync", "", func(h *history.History) { loseTail(h, resync(h)...) }},
		{"a lost tail, and a silent gap", "no resync follows", func(h *history.History) { loseTail(h, b4, fenced6) }},
		{"a lost tail that hides a false record", "stands where", func(h *history.History) {
			h.Feed.Records[0].Event.Value = []byte("x")
			loseTail(h, resync(h)...)
		}},
		{"a resync without cause", "could have been replayed", func(h *history.History) {
			publish(h, resync(h)...)
			h.Intents = nil
		}},
	},
	"complete watches": {
		{"a gap", "stands where", func(h *history.History) { h.Watches[0].Batches = h.Watches[0].Batches[1:] }},
		{"a repeat", "one too many", func(h *history.History) { h.Watches[0].Batches[3] = []api.Event{b4} }},
		{"half a revision", "is missing", func(h *history.History) { h.Watches[0].Batches[1] = h.Watches[0].Batches[1][:1] }},
		{"progress past an event", "is missing", func(h *history.History) { h.Watches[0].Batches[2] = progress(3) }},
		{"going back", "goes from revision 3 to 2", func(h *history.History) { h.Watches[0].Batches[3] = progress(2) }},
		{"a foreign key", "one too many", func(h *history.History) { h.Watches[0].Batches[3] = []api.Event{fenced6} }},
		{"compacted without cause", "trimmed only up to 10", func(h *history.History) { h.Watches[0].Compacted, h.End.Trimmed = true, 10 }},
		{"compacted behind a trim", "", func(h *history.History) { h.Watches[1].Compacted, h.End.Trimmed = true, 10 }},
		{"a short restatement", "restates", func(h *history.History) { h.Watches[1].Batches[0] = h.Watches[1].Batches[0][1:] }},
	},
	"whole views": {
		{"a view of another revision", "is not the store", func(h *history.History) { h.Mirrors[0].Views[0].Revision = 2 }},
		{"a view without its owner", "is not the store", func(h *history.History) { h.Mirrors[0].Views[1].Digest = h.Mirrors[0].Views[0].Digest }},
		{"going back", "goes from revision 9 to 3", func(h *history.History) { slices.Reverse(h.Mirrors[0].Views) }},
		{"false freshness", "for the newest", func(h *history.History) { h.Mirrors[0].Views[0].Fresh = 11 * time.Second }},
	},
	"one owner": {
		{"two act at once", "until 11.5s", func(h *history.History) { h.Acts[0].To = 11500 * time.Millisecond }},
		{"an old owner resumes", "until 14s", func(h *history.History) {
			h.Acts = append(h.Acts, history.Act{Grant: h.Acts[0].Grant, Worker: "w1", From: 13 * time.Second, To: 14 * time.Second})
		}},
		{"an act under another's grant", "never granted", func(h *history.History) { h.Acts[1].Worker = "w1" }},
		{"a token that does not rise", "follows the token 9", func(h *history.History) {
			again := grant(11, "w1", api.ReasonWithdrawn)
			again.FencingToken = 9
			then(h, again)
		}},
		{"a write under an old token", "did not hold", func(h *history.History) { then(h, put(11, 0, "/fenced", "6")) }},
	},
	"unreachable is not removed": {
		{"silence costs a place", "asked for the withdrawal", func(h *history.History) {
			then(h, status(11, "w1", api.Unreachable), candidacy(11, api.EventCandidateRemoved, "w1"))
		}},
		{"silence is taken for removal", "asked for the removal", func(h *history.History) {
			then(h, status(11, "w1", api.Removed), candidacy(11, api.EventCandidateRemoved, "w1"))
		}},
		{"a removal that was asked for", "", func(h *history.History) {
			h.Intents = []history.Intent{{Reason: api.ReasonRemoved, Name: "w1", After: 10}}
			then(h, status(11, "w1", api.Removed), candidacy(11, api.EventCandidateRemoved, "w1"))
		}},
		{"a withdrawal before it was asked for", "asked for the withdrawal", func(h *history.History) {
			h.Intents = []history.Intent{{Reason: api.ReasonWithdrawn, Name: "w1", After: 11}}
			then(h, candidacy(11, api.EventCandidateRemoved, "w1"))
		}},
		{"a removal leaves a candidacy", "outlive", func(h *history.History) {
			h.Intents = []history.Intent{{Reason: api.ReasonRemoved, Name: "w1"}}
			then(h, status(11, "w1", api.Removed))
		}},
		{"an unreachable one is chosen", "not alive", func(h *history.History) { then(h, status(11, "w1", api.Unreachable), grant(12, "w1", "")) }},
		{"the queue changes order", "final entities", func(h *history.History) { slices.Reverse(h.End.Entities.Entities[0].Candidates) }},
	},
	"sticky": {
		{"one who returns takes it back", "nobody asked", func(h *history.History) { then(h, grant(11, "w1", api.ReasonReturned)) }},
		{"a withdrawal that was none", "nobody asked", func(h *history.History) {
			h.Intents = []history.Intent{{Reason: api.ReasonWithdrawn, Name: "w2"}}
			then(h, grant(11, "w1", api.ReasonWithdrawn))
		}},
		{"a move that was asked for", "", func(h *history.History) {
			h.Intents = []history.Intent{{Reason: api.ReasonRestarted, Name: "w2"}}
			then(h, grant(11, "w1", api.ReasonRestarted))
		}},
		{"one restart, and two losses", "revision 13 takes", thereAndBack(api.ReasonRestarted, history.Intent{Name: "w1"}, history.Intent{Name: "w2"})},
		{"two transfers, and three moves", "revision 13 takes", thereAndBack(api.ReasonTransferred, history.Intent{Entity: job}, history.Intent{Entity: job})},
		{"transfers that land late", "", thereAndBack(api.ReasonTransferred, history.Intent{}, history.Intent{}, history.Intent{Until: 11})},
		{"a rebalance of three moves", "", thereAndBack(api.ReasonRebalanced, history.Intent{Until: 13})},
		{"a move after the rebalance has ended", "revision 13 takes", thereAndBack(api.ReasonRebalanced, history.Intent{Until: 12})},
		{"a move by a drain that has not begun", "revision 11 takes", thereAndBack(api.ReasonDrained, history.Intent{Name: "w2"})},
		{"one drain, begun twice", "nobody asked for the drain", func(h *history.History) {
			h.Intents = []history.Intent{{Reason: api.ReasonDrained, Name: "w1"}}
			for i, typ := range []api.EventType{api.EventDrainStarted, api.EventDrainEnded, api.EventDrainStarted} {
				then(h, api.Event{Type: typ, Name: "w1", Revision: uint64(11 + i)})
			}
		}},
	},
	"equal replicas": {
		{"two differ", "after entry 20", func(h *history.History) { h.Hashes[1].Hash = "y" }},
		{"one is never compared", "never all compared", func(h *history.History) { h.End.Members = append(h.End.Members, "n3") }},
		{"they agree only early on", "never all compared", func(h *history.History) { h.End.Settled = 11 }},
	},
	"recovers": {
		{"never", "no leader", func(h *history.History) { h.Recoveries[0].Amiss = "no leader" }},
		{"too late", "the bound is", func(h *history.History) { h.Recoveries[0].Took = time.Minute }},
		{"past a limit of its own", "the bound is 500ms", func(h *history.History) { h.Recoveries[0].Limit = time.Second / 2 }},
		{"late because the machine stalled", "", func(h *history.History) {
			h.Recoveries[0].Took, h.Stalls = time.Minute, history.Spans{{To: 40 * time.Second}}
		}},
		{"nobody waited for it", "did not reach its end", func(h *history.History) { h.Recoveries[0].Final = false }},
		{"a transfer that moved nothing", "nothing went to another owner", func(h *history.History) { h.Recoveries[0].Move = api.ReasonTransferred }},
		{"a drain that moved only earlier", "nothing went to another owner", func(h *history.History) {
			h.Recoveries[0].Move, h.Recoveries[0].After = api.ReasonDrained, 11
			then(h, grant(11, "w1", api.ReasonDrained))
		}},
		{"a drain that moved", "", func(h *history.History) {
			h.Recoveries[0].Move, h.Recoveries[0].After = api.ReasonDrained, 10
			then(h, grant(11, "w1", api.ReasonDrained))
		}},
	},
}

func TestEachCheckerTellsBadHistoriesFromGood(t *testing.T) {
	for _, c := range checkers {
		if len(variants[c.promise]) == 0 {
			t.Errorf("no bad history is built for %q", c.promise)
		}
		for _, v := range variants[c.promise] {
			t.Run(c.promise+"/"+v.name, func(t *testing.T) {
				h := sound()
				v.change(h)
				if _, err := c.check(h); (err == nil) != (v.want == "") || !strings.Contains(fmt.Sprint(err), v.want) {
					t.Errorf("got %v, want %q", err, v.want)
				}
			})
		}
	}
}

func TestAnInconclusiveSearchFails(t *testing.T) {
	h := sound()
	for i := range 40 {
		h.Ops = append(h.Ops, history.Op{Group: "/g/", Then: cells(fmt.Sprint("/g/", i), "x"), Outcome: history.Unknown})
	}
	h.Ops[listAll].Read = cells("/g/a", "never written")
	if _, err := linearizableWithin(h, 20*time.Millisecond); !strings.Contains(fmt.Sprint(err), "inconclusive") {
		t.Errorf("got %v", err)
	}
}
