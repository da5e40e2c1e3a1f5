package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// recipe is the consumer that docs/kafka.md describes, step for step, on a
// Kafka library that the product does not use. It follows every key that is published.
type recipe struct {
	site *site

	mu     sync.Mutex
	values map[string]string
	// starts counts the times that it has taken step 1, and resyncs the RESYNC_END that it acted on.
	starts, resyncs int
}

var errNoOffsets = errors.New("the snapshot has no offsets yet")

func (s *site) followRecipe() *recipe {
	r := &recipe{site: s}
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := s.t.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if err := r.run(ctx); !errors.Is(err, errNoOffsets) {
				s.t.Logf("the plain consumer stopped: %v", err)
			}
		}
	})
	return r
}

func (r *recipe) state() (values map[string]string, starts, resyncs int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.values), r.starts, r.resyncs
}

// run returns the reason to start again.
func (r *recipe) run(ctx context.Context) error {
	// Step 1.
	snapshot, err := rig.JSON[api.Snapshot](r.site.Nodes[0].DoContext(ctx, "GET", "/v1/snapshot?prefix=/", ""))
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.values = map[string]string{}
	for _, item := range snapshot.Items {
		if snapshot.Routes == nil || snapshot.Routes.Match(item.Key).Topic != "" {
			r.values[item.Key] = string(item.Value)
		}
	}
	r.starts++
	r.mu.Unlock()
	if len(snapshot.Routes) == 0 || lacksOffsets(snapshot.Routes, snapshot.Offsets) {
		return errNoOffsets
	}
	steps, ctx := errgroup.WithContext(ctx)
	steps.Go(func() error { return r.consume(ctx, snapshot) })
	steps.Go(func() error { return r.watchCheckpoints(ctx, snapshot) })
	return steps.Wait()
}

func lacksOffsets(routes api.Routes, offsets api.Offsets) bool {
	return slices.ContainsFunc(routes, func(route api.Route) bool { return route.Topic != "" && offsets[route.Topic] == nil })
}

func (r *recipe) connect(partitions map[string]map[int32]kgo.Offset) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(r.site.broker), kgo.ConsumePartitions(partitions),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.MetadataMinAge(200*time.Millisecond))
}

// consume is steps 2 to 4.
func (r *recipe) consume(ctx context.Context, snapshot api.Snapshot) error {
	partitions := map[string]map[int32]kgo.Offset{}
	for _, route := range snapshot.Routes {
		if route.Topic == "" {
			continue
		}
		partitions[route.Topic] = map[int32]kgo.Offset{}
		for i, offset := range snapshot.Offsets[route.Topic] {
			partitions[route.Topic][int32(i)] = kgo.NewOffset().At(offset)
		}
	}
	consumer, err := r.connect(partitions)
	if err != nil {
		return err
	}
	defer consumer.Close()

	type partition struct {
		topic string
		index int
	}
	// A key can arrive under routes that are newer than the snapshot's, which may give it no topic.
	belongs := func(key string, p partition) bool {
		murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic(p.topic)
		return snapshot.Routes.Match(key).Topic == p.topic &&
			murmur2.Partition(&kgo.Record{Key: []byte(key)}, len(snapshot.Offsets[p.topic])) == p.index
	}
	seen := map[partition]map[string]bool{}
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); errors.Is(err, kerr.OffsetOutOfRange) {
			return err
		}
		r.mu.Lock()
		for record := range fetches.RecordsAll() {
			var event api.Event
			if json.Unmarshal(record.Value, &event) != nil || event.Revision <= snapshot.Revision {
				continue
			}
			p := partition{record.Topic, int(record.Partition)}
			if seen[p] != nil {
				seen[p][event.Key] = true
			}
			switch {
			case event.Type == api.EventPut:
				r.values[event.Key] = string(event.Value)
			case event.Type == api.EventDelete && event.MovedTo == "":
				delete(r.values, event.Key)
			case event.Type == api.EventResyncBegin:
				seen[p] = map[string]bool{}
			case event.Type == api.EventResyncEnd && seen[p] != nil:
				maps.DeleteFunc(r.values, func(key, _ string) bool { return belongs(key, p) && !seen[p][key] })
				delete(seen, p)
				r.resyncs++
			}
		}
		r.mu.Unlock()
	}
	return ctx.Err()
}

// watchCheckpoints is step 5.
func (r *recipe) watchCheckpoints(ctx context.Context, snapshot api.Snapshot) error {
	for ctx.Err() == nil {
		next, ok := r.nextCheckpoint(ctx, snapshot.Topic)
		switch {
		case ok && next.Epoch != snapshot.Epoch:
			return errors.New("the epoch has changed")
		case ok && next.Revision > snapshot.Revision && !slices.Equal(next.Routes, snapshot.Routes):
			return errors.New("the routes have changed")
		case ok && lacksOffsets(next.Routes, next.Offsets):
			return errors.New("a topic has been left out")
		}
	}
	return ctx.Err()
}

// nextCheckpoint subscribes anew each time, which carries it across a recreated topic.
func (r *recipe) nextCheckpoint(ctx context.Context, topic string) (next api.Checkpoint, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	consumer, err := r.connect(map[string]map[int32]kgo.Offset{api.CheckpointTopic(topic): {0: kgo.NewOffset().AtEnd()}})
	if err != nil {
		return next, false
	}
	defer consumer.Close()
	records := consumer.PollFetches(ctx).Records()
	if len(records) == 0 {
		time.Sleep(100 * time.Millisecond)
		return next, false
	}
	return next, json.Unmarshal(records[0].Value, &next) == nil
}
