package clustertest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// checkFeed holds a cluster that is healthy again, and its feed, to what its
// writers were told.
func checkFeed(t *testing.T, c *rig.Cluster, broker string, history []write) {
	t.Helper()
	// A write of unknown outcome may still commit, so cut both at one revision.
	store, err := rig.JSON[api.Snapshot](c.Leader().Do(http.MethodGet, "/v1/snapshot?prefix=/", ""))
	check(t, err)
	rig.Consume(t, broker, api.CheckpointTopic(c.Topic)).AwaitEvent("the last checkpoint", func(e api.Event) bool {
		return e.Revision >= store.Revision
	})
	rig.Consume(t, broker, c.Topic).Await("the feed to match the writes and the store", func(records []rig.Record) error {
		records = slices.DeleteFunc(slices.Clone(records), func(r rig.Record) bool { return r.Event.Revision > store.Revision })
		return errors.Join(inOrder(records), exactlyOnce(records, history), replaysTo(records, store.Items), durable(store.Items, history))
	})
}

// inOrder wants each partition to hold changes, in the order of their commits.
// A resync would mean that the feed had had a gap.
func inOrder(records []rig.Record) error {
	last := make(map[int32]api.Event)
	for _, r := range records {
		e, before := r.Event, last[r.Partition]
		if (e.Type != api.EventPut && e.Type != api.EventDelete) || e.Resync || r.Key != e.Key {
			return fmt.Errorf("partition %d, offset %d is no plain change: %q %s", r.Partition, r.Offset, r.Key, r.Value)
		}
		if cmp.Or(cmp.Compare(e.Revision, before.Revision), cmp.Compare(e.Index, before.Index)) <= 0 {
			return fmt.Errorf("partition %d, offset %d: %d.%d follows %d.%d", r.Partition, r.Offset, e.Revision, e.Index, before.Revision, before.Index)
		}
		last[r.Partition] = e
	}
	return nil
}

// exactlyOnce wants an acknowledged write at its revision, a refused one
// nowhere, and any other either whole and once, or not at all.
func exactlyOnce(records []rig.Record, history []write) error {
	type put struct{ key, value string }
	revisions := make(map[put]uint64)
	for _, r := range records {
		if p := (put{r.Key, string(r.Event.Value)}); r.Event.Type == api.EventPut {
			if revisions[p] != 0 {
				return fmt.Errorf("%v is in the feed twice, at revisions %d and %d", p, revisions[p], r.Event.Revision)
			}
			revisions[p] = r.Event.Revision
		}
	}
	if len(revisions) == 0 {
		return errors.New("the feed is empty")
	}
	for _, w := range history {
		want := w.revision
		if w.err != nil && !w.refused() {
			want = revisions[put{w.ops[0].Key, string(w.ops[0].Value)}]
		}
		for _, op := range w.ops {
			p := put{op.Key, string(op.Value)}
			if op.Kind == api.OpPut && revisions[p] != want {
				return fmt.Errorf("%v is at revision %d (0: absent), not %d; its writer got the error %v", p, revisions[p], want, w.err) //nolint:errorlint // it may be nil
			}
			delete(revisions, p)
		}
	}
	if len(revisions) > 0 {
		return fmt.Errorf("nobody wrote %v", revisions)
	}
	return nil
}

// replaysTo wants the records, applied in the order of their offsets, to give the store.
func replaysTo(records []rig.Record, store []api.Item) error {
	replayed := make(map[string]api.Event)
	for _, r := range records {
		if replayed[r.Key] = r.Event; r.Event.Type == api.EventDelete {
			delete(replayed, r.Key)
		}
	}
	for _, item := range store {
		if e := replayed[item.Key]; e.Revision != item.Revision || !bytes.Equal(e.Value, item.Value) {
			return fmt.Errorf("%s is %q at revision %d, but the feed leaves it %q at %d", item.Key, item.Value, item.Revision, e.Value, e.Revision)
		}
		delete(replayed, item.Key)
	}
	if len(replayed) > 0 {
		return fmt.Errorf("the feed leaves keys that the store lacks: %q", slices.Sorted(maps.Keys(replayed)))
	}
	return nil
}

// durable wants the store to hold each acknowledged key that nothing overwrites.
func durable(store []api.Item, history []write) error {
	revisions := make(map[string]uint64)
	for _, item := range store {
		revisions[item.Key] = item.Revision
	}
	for _, w := range history {
		if key := w.ops[0].Key; w.err == nil && strings.HasPrefix(key, "/kept/") && revisions[key] != w.revision {
			return fmt.Errorf("%s was acknowledged at revision %d, but the store has it at %d (0: absent)", key, w.revision, revisions[key])
		}
	}
	return nil
}

func TestTheJudgesRejectBadFeeds(t *testing.T) {
	put := func(key string, revision uint64) rig.Record {
		return rig.Record{Key: key, Event: api.Event{Type: api.EventPut, Key: key, Value: []byte("v"), Revision: revision}}
	}
	ops := func(keys ...string) (ops []api.Op) {
		for _, key := range keys {
			ops = append(ops, api.Put(key, []byte("v")))
		}
		return ops
	}
	history := []write{
		{ops: ops("/kept/a"), revision: 1},
		{ops: ops("/b"), revision: 2},
		{ops: ops("/refused"), err: api.ErrNoLeader.Errorf("")},
		{ops: ops("/x", "/y"), err: api.ErrOutcomeUnknown.Errorf("")},
	}
	a, b := put("/kept/a", 1), put("/b", 2)
	store := []api.Item{{Key: "/b", Value: []byte("v"), Revision: 2}, {Key: "/kept/a", Value: []byte("v"), Revision: 1}}
	restated := b
	restated.Event.Resync = true
	feed := func(records ...rig.Record) []rig.Record { return records }

	good := feed(a, b)
	check(t, errors.Join(inOrder(good), exactlyOnce(good, history), replaysTo(good, store), durable(store, history)))
	for fault, verdict := range map[string]error{
		"out of order":         inOrder(feed(b, a)),
		"published twice":      inOrder(feed(a, a)),
		"a resync":             inOrder(feed(a, restated)),
		"empty":                exactlyOnce(nil, nil),
		"a gap":                exactlyOnce(feed(b), history),
		"applied twice":        exactlyOnce(feed(a, b, put("/b", 3)), history),
		"refused, yet applied": exactlyOnce(feed(a, b, put("/refused", 3)), history),
		"half a transaction":   exactlyOnce(feed(a, b, put("/y", 3)), history),
		"invented":             exactlyOnce(feed(a, b, put("/z", 3)), history),
		"a lost delete":        replaysTo(good, store[:1]),
		"a lost put":           replaysTo(feed(a), store),
		"a lost write":         durable(store[:1], history),
	} {
		if verdict == nil {
			t.Errorf("%s: accepted", fault)
		}
	}
}
