package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// collect records what Kafka and the cluster hold, once the clients have stopped.
// The change log comes last, so that it covers everything else.
func (r *run) collect(settled uint64) {
	feed := r.readFeed(settled)
	r.await("all members to apply the same entries", func() error { return r.compareHashes(settled) })

	ctx, cancel := context.WithTimeout(context.Background(), r.bound)
	defer cancel()
	c := r.patient()
	end := history.End{Settled: settled, Members: rig.Names(r.members), Trimmed: r.archive.revision}
	store, err := c.Snapshot(ctx, client.SnapshotRequest{Prefix: "/"})
	r.must(err)
	end.Store = api.List{Revision: store.Revision, Items: store.Items}
	end.Entities, err = c.Entities(ctx, client.EntityFilter{}, client.Page{})
	r.must(err)
	end.Revision = end.Entities.Revision
	r.extendArchive(end.Revision)
	end.Changes = r.archive.changes
	r.record.Update(func(h *history.History) { h.Feed, h.End = feed, end })
}

// An archive is the cluster's change log up to a revision.
type archive struct {
	changes  []api.Event
	revision uint64
}

func (r *run) extendArchive(revision uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), r.bound)
	defer cancel()
	var changes []api.Event
	for _, w := range []api.Watch{{Prefix: "/"}, {Ownership: true}} {
		w.AfterRevision = new(r.archive.revision)
		for events, err := range r.patient().Watch(ctx, w) {
			r.must(err)
			if events[0].Type != api.EventProgress && events[0].Revision <= revision {
				changes = append(changes, events...)
			}
			if events[0].Revision >= revision {
				break
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b api.Event) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Index, b.Index))
	})
	r.archive = archive{append(r.archive.changes, changes...), revision}
}

// patient returns a client like the operator's, whose calls last for the whole bound.
func (r *run) patient() *client.Client { return r.operator.connect(r.bound, r.direct()...) }

// direct returns the nodes' URLs, past the fault network.
func (r *run) direct() (urls []string) {
	for _, n := range r.Nodes {
		urls = append(urls, string(n.Endpoint))
	}
	return urls
}

// readFeed reads the checkpoints, and then each topic that they name.
func (r *run) readFeed(settled uint64) history.Feed {
	feed := history.Feed{Topic: r.Topic}
	checkpoints := rig.Consume(r.t, r.kafka.Brokers[0].Addr(), api.CheckpointTopic(r.Topic)).Await("the last checkpoint", func(records []rig.Record) error {
		if !r.stuck && (len(records) == 0 || records[len(records)-1].Event.Revision < settled) {
			return fmt.Errorf("none has reached revision %d", settled)
		}
		return nil
	})
	topics := make(map[string]bool)
	for _, record := range checkpoints {
		var checkpoint api.Checkpoint
		r.must(json.Unmarshal(record.Value, &checkpoint))
		feed.Checkpoints = append(feed.Checkpoints, checkpoint)
		for topic := range checkpoint.Offsets {
			topics[topic] = true
		}
	}
	for _, cut := range r.cuts {
		cut.Checkpoints = sort.Search(len(checkpoints), func(i int) bool { return checkpoints[i].Offset >= cut.nextCheckpoint })
		feed.Losses = append(feed.Losses, cut.Loss)
	}
	// A transaction shows on its partitions one by one. It has on all once the next has begun.
	r.awaitFeed("one more checkpoint", r.members[0])
	for topic := range topics {
		for _, record := range rig.Consume(r.t, r.kafka.Brokers[0].Addr(), topic).Read() {
			feed.Records = append(feed.Records, history.Record{
				Topic: topic, Partition: int(record.Partition), Offset: record.Offset, Key: record.Key, Event: record.Event,
			})
		}
	}
	return feed
}

// compareHashes asks all members for their hashes at once, and fails unless they
// had applied the same entries, up to the revision at least.
func (r *run) compareHashes(revision uint64) error {
	hashes, errs := make([]api.StateHash, len(r.members)), make([]error, len(r.members))
	var all sync.WaitGroup
	for i, n := range r.members {
		all.Go(func() {
			if hashes[i], errs[i] = ask[api.StateHash](n, "/v1/hash"); errs[i] == nil {
				r.record.Update(func(h *history.History) {
					h.Hashes = append(h.Hashes, history.Hash{Node: n.Name, StateHash: hashes[i]})
				})
			}
		})
	}
	all.Wait()
	if slices.ContainsFunc(hashes, func(h api.StateHash) bool { return h.Index != hashes[0].Index || h.Revision < revision }) {
		errs = append(errs, fmt.Errorf("%v are at %+v", rig.Names(r.members), hashes))
	}
	return errors.Join(errs...)
}
