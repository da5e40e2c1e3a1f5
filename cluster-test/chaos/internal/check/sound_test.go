package check

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

var job = api.EntityID{Type: "job", ID: "a"}

// The places of the ops in a sound history.
const (
	putA = iota
	getA
	swap
	lostPut
	failedPut
	fencedPut
	listAll
)

func put(revision uint64, index int, key, value string) api.Event {
	return api.Event{Type: api.EventPut, Key: key, Value: []byte(value), Revision: revision, Index: index}
}

func status(revision uint64, name string, s api.Liveness) api.Event {
	return api.Event{Type: api.EventWorkerChanged, Name: name, Status: s, Revision: revision, Time: start.Add(time.Duration(revision) * time.Second)}
}

// start is when a sound history begins. Its workers' statuses change at one revision a second.
var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// silentFor has w1, whose TTL is 3 s, keep the lease that it opened at 10 s for so many seconds.
func silentFor(h *history.History, seconds uint64) {
	then(h, status(10+seconds, "w1", api.Unreachable))
}

// loseTail has Kafka lose revision 2 after the first checkpoint, and then take these events.
func loseTail(h *history.History, events ...api.Event) {
	h.Feed.Losses = []history.Loss{{Topic: "t", Offset: 1, Checkpoints: 1}}
	h.Feed.Records = slices.Concat(records("t", append([]api.Event{h.Feed.Records[0].Event}, events...)...), h.Feed.Records[5:])
	h.Feed.Checkpoints[1].Offsets["t"][0] = int64(1 + len(events))
}

func candidacy(revision uint64, typ api.EventType, name string) api.Event {
	return api.Event{Type: typ, EntityType: job.Type, EntityID: job.ID, Candidate: name, Revision: revision}
}

func grant(revision uint64, owner string, reason api.Reason) api.Event {
	return api.Event{
		Type: api.EventOwnerChanged, EntityType: job.Type, EntityID: job.ID,
		Owner: owner, FencingToken: revision, Reason: reason, Revision: revision, Index: 1,
	}
}

func progress(revision uint64) []api.Event {
	return []api.Event{{Type: api.EventProgress, Revision: revision}}
}

func cells(keysAndValues ...string) (cs []history.Cell) {
	for pair := range slices.Chunk(keysAndValues, 2) {
		cs = append(cs, history.Cell{Key: pair[0], Value: pair[1]})
	}
	return cs
}

func checkpoint(revision uint64, keys, ownership int64) api.Checkpoint {
	return api.Checkpoint{Revision: revision, Routes: api.Routes{{Prefix: "/", Topic: "t"}}, Offsets: api.Offsets{"t": {keys}, "t.ownership": {ownership}}}
}

func records(topic string, events ...api.Event) (rs []history.Record) {
	for i, e := range events {
		rs = append(rs, history.Record{Topic: topic, Offset: int64(i), Key: e.RecordKey(), Event: e})
	}
	return rs
}

// sound returns a small history that keeps every promise.
func sound() *history.History {
	const s = time.Second
	keys := []api.Event{put(1, 0, "/g/a", "1"), put(2, 0, "/g/a", "2"), put(2, 1, "/g/b", "3"), put(3, 0, "/g/b", "4"), put(8, 0, "/fenced", "6")}
	owners := []api.Event{
		status(4, "w1", api.Alive), status(5, "w2", api.Alive),
		candidacy(6, api.EventCandidateAdded, "w1"), grant(6, "w1", api.ReasonRegistered),
		candidacy(7, api.EventCandidateAdded, "w2"),
		status(9, "w1", api.Unreachable), grant(9, "w2", api.ReasonUnreachable),
		status(10, "w1", api.Alive),
	}
	a := api.Item{Key: "/g/a", Value: []byte("2"), Revision: 2}
	b := api.Item{Key: "/g/b", Value: []byte("4"), Revision: 3}
	fenced := api.Item{Key: "/fenced", Value: []byte("6"), Revision: 8}
	first, second := api.Grant{EntityID: job, FencingToken: 6}, api.Grant{EntityID: job, FencingToken: 9}
	restated := []api.Event{put(3, 0, "/g/a", "2"), put(3, 1, "/g/b", "4")}
	restated[0].Resync, restated[0].KeyRevision, restated[1].Resync = true, 2, true
	hash := api.StateHash{Index: 20, Revision: 10, Hash: "x"}

	return &history.History{
		Bound:      30 * s,
		Faults:     []history.Fault{{Kind: "kill"}},
		Recoveries: []history.Recovery{{Took: s, Final: true}},
		Outages:    []history.Outage{{At: 10 * s, Took: s}},
		Lapses:     []history.Lapse{{}},
		StaleReads: []history.StaleRead{{Before: 3, After: 3}},
		Start:      start,
		Silent:     map[string]time.Duration{"w1": 3 * s},
		Led:        history.Spans{{To: 100 * s}},
		Ops: []history.Op{
			putA:      {Group: "/g/", Call: 1 * s, Return: 2 * s, Then: cells("/g/a", "1"), Outcome: history.Done, Revision: 1},
			getA:      {Group: "/g/", Call: 3 * s, Return: 4 * s, Read: []history.Cell{{Key: "/g/a", Value: "1", Revision: 1}}, Outcome: history.Done},
			swap:      {Group: "/g/", Call: 5 * s, Return: 6 * s, If: cells("/g/a", "1"), Then: cells("/g/a", "2", "/g/b", "3"), Outcome: history.Done, Revision: 2},
			lostPut:   {Group: "/g/", Call: 2 * s, Return: 3 * s, Then: cells("/g/b", "4"), Outcome: history.Unknown},
			failedPut: {Group: "/g/", Call: 7 * s, Return: 8 * s, Then: cells("/g/b", "5"), Outcome: history.Failed},
			fencedPut: {Call: 9 * s, Return: 10 * s, Fence: &first, Then: cells("/fenced", "6"), Outcome: history.Done, Revision: 8},
			listAll: {Group: "/g/", Call: 11 * s, Return: 12 * s, Outcome: history.Done, Revision: 10,
				Read: []history.Cell{{Key: "/g/a", Value: "2", Revision: 2}, {Key: "/g/b", Value: "4", Revision: 3}}},
		},
		Acts: []history.Act{{Grant: first, Worker: "w1", From: 8 * s, To: 10 * s}, {Grant: second, Worker: "w2", From: 11 * s, To: 12 * s}},
		Watches: []history.Watch{
			{Watch: api.Watch{Prefix: "/g/", AfterRevision: new(uint64)}, Batches: [][]api.Event{slices.Clone(keys[:1]), slices.Clone(keys[1:3]), slices.Clone(keys[3:4]), progress(10)}},
			{Watch: api.Watch{Prefix: "/g/", Initial: true}, Batches: [][]api.Event{restated, progress(3)}},
		},
		Mirrors: []history.Mirror{{Prefix: "/g/", Ownership: true, Views: []history.View{
			{Revision: 3, Digest: history.ItemDigest(a) + history.ItemDigest(b), Fresh: 8 * s},
			{Revision: 9, Digest: history.ItemDigest(a) + history.ItemDigest(b) + history.OwnerDigest(second, "w2", false)},
		}}},
		Hashes: []history.Hash{{Node: "n1", StateHash: hash}, {Node: "n2", StateHash: hash}},
		Feed: history.Feed{
			Topic:       "t",
			Checkpoints: []api.Checkpoint{checkpoint(2, 3, 0), checkpoint(10, 5, 8)},
			Records:     slices.Concat(records("t", keys...), records("t.ownership", owners...)),
		},
		End: history.End{
			Settled: 10, Revision: 10, Members: []string{"n1", "n2"},
			Changes: slices.Concat(keys[:4], owners[:5], keys[4:], owners[5:]),
			Store:   api.List{Revision: 10, Items: []api.Item{fenced, a, b}},
			Entities: api.EntityList{Revision: 10, Entities: []api.Entity{
				{EntityID: job, State: api.Owned, Owner: "w2", FencingToken: 9, Candidates: []api.Candidate{{Name: "w1"}, {Name: "w2"}}},
			}},
		},
	}
}

// then adds events to the end of the change log.
func then(h *history.History, events ...api.Event) { h.End.Changes = append(h.End.Changes, events...) }

// thereAndBack moves the job three times for one reason, with these intents.
func thereAndBack(reason api.Reason, intents ...history.Intent) func(*history.History) {
	return func(h *history.History) {
		for _, intent := range intents {
			intent.Reason = reason
			h.Intents = append(h.Intents, intent)
		}
		then(h, grant(11, "w1", reason), grant(12, "w2", reason), grant(13, "w1", reason))
	}
}

// publish replaces what the key topic has after the first checkpoint.
func publish(h *history.History, events ...api.Event) {
	var kept []api.Event
	for _, r := range h.Feed.Records[:3] {
		kept = append(kept, r.Event)
	}
	h.Feed.Records = slices.Concat(records("t", append(kept, events...)...), h.Feed.Records[5:])
	h.Feed.Checkpoints[1].Offsets["t"][0] = int64(3 + len(events))
}

// resync returns a true one of the key topic, with the intent that excuses it.
func resync(h *history.History) []api.Event {
	h.Intents = append(h.Intents, history.Intent{Reason: history.Resynced})
	events := []api.Event{{Type: api.EventResyncBegin}}
	for _, item := range h.End.Store.Items {
		events = append(events, api.Event{Type: api.EventPut, Key: item.Key, Value: item.Value, KeyRevision: item.Revision})
	}
	events = append(events, api.Event{Type: api.EventResyncEnd})
	for i := range events {
		events[i].Resync, events[i].Revision = true, 10
	}
	return events
}
