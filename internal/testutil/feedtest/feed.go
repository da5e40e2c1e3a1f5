// Package feedtest is a feed that a test writes step by step, so that its
// readers can be shown what a real publisher does only rarely, or only halfway.
//
// It writes without transactions, so every step is visible at once. Of Tenure
// it imports only api.
package feedtest

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
)

const (
	// Topic is the main topic.
	Topic = "tenure"
	// Partitions is the number of partitions of each data topic.
	Partitions = 3
)

// Feed is a store, an in-process broker, and the steps that lead from one to
// the other. Only the test's goroutine may take steps.
type Feed struct {
	// Next is the next checkpoint, which a test may alter. Its Time defaults to the moment of writing.
	Next api.Checkpoint
	// Broker is the broker, for a test that makes it misbehave.
	Broker *kfake.Cluster

	t        *testing.T
	producer *kgo.Client

	mu        sync.Mutex
	state     api.Snapshot // what ServeHTTP serves, but for the items
	items     map[string]api.Item
	snapshots int
}

// New returns an empty feed with one route, from / to Topic, and no checkpoint yet.
func New(t *testing.T) *Feed {
	t.Helper()
	f := &Feed{t: t, items: map[string]api.Item{}, Next: api.Checkpoint{
		Type: api.EventCheckpoint, Cluster: "c1", Epoch: "e1",
		Routes: api.Routes{{Prefix: "/", Topic: Topic}}, Offsets: api.Offsets{}, TopicIDs: map[string]string{},
	}}
	var err error
	f.Broker, err = kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, api.CheckpointTopic(Topic)))
	f.must(err)
	t.Cleanup(f.Broker.Close)
	f.connect()
	t.Cleanup(func() { f.producer.Close() })
	f.CreateTopic(Topic)
	f.CreateTopic(api.OwnershipTopic(Topic))
	f.expose()
	return f
}

func (f *Feed) connect() {
	var err error
	f.producer, err = kgo.NewClient(kgo.SeedBrokers(f.Broker.ListenAddrs()...), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	f.must(err)
}

func (f *Feed) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Kafka says how to reach the broker.
func (f *Feed) Kafka() api.KafkaConnection {
	return api.KafkaConnection{Brokers: f.Broker.ListenAddrs()}
}

// CreateTopic makes an empty data topic, in place of any of that name.
func (f *Feed) CreateTopic(name string) {
	if f.Next.Offsets[name] != nil {
		_, err := (&kmsg.DeleteTopicsRequest{TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}).RequestWith(f.t.Context(), f.producer)
		f.must(err)
		f.producer.Close()
		f.connect()
	}
	reply, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: Partitions, ReplicationFactor: 1},
	}}).RequestWith(f.t.Context(), f.producer)
	f.must(err)
	f.Next.Offsets[name] = make([]int64, Partitions)
	f.Next.TopicIDs[name] = base64.RawURLEncoding.EncodeToString(reply.Topics[0].TopicID[:])
}

// Expire removes all that a topic holds, as retention would.
func (f *Feed) Expire(topic string) {
	request := kmsg.DeleteRecordsRequestTopic{Topic: topic}
	for i, end := range f.Next.Offsets[topic] {
		request.Partitions = append(request.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: int32(i), Offset: end})
	}
	_, err := (&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{request}}).RequestWith(f.t.Context(), f.producer)
	f.must(err)
}

// Store makes one revision of changes, each "KEY=VALUE" or a KEY to delete, and publishes nothing.
func (f *Feed) Store(changes ...string) (events []api.Event) {
	f.Next.Revision++
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, change := range changes {
		event := api.Event{Type: api.EventDelete, Revision: f.Next.Revision, Index: i}
		key, value, put := strings.Cut(change, "=")
		delete(f.items, key)
		if event.Key = key; put {
			event.Type, event.Value = api.EventPut, []byte(value)
			f.items[key] = api.Item{Key: key, Value: event.Value, Revision: event.Revision}
		}
		events = append(events, event)
	}
	f.expose()
	return events
}

// Write is Store, and publishes the changes, but no checkpoint.
func (f *Feed) Write(changes ...string) {
	for _, event := range f.Store(changes...) {
		if route := f.Next.Routes.Match(event.Key); route.Topic != "" {
			f.Send(route.Topic, event)
			if route.Compact && event.Type == api.EventDelete {
				f.SendRaw(route.Topic, partitionOf(event.Key), event.Key, nil)
			}
		}
	}
}

// WriteOwnership publishes a change of ownership as one revision.
func (f *Feed) WriteOwnership(event api.Event) {
	f.Store()
	event.Revision = f.Next.Revision
	f.mu.Lock()
	f.state.Ownership = append(f.state.Ownership, event)
	f.mu.Unlock()
	f.Send(api.OwnershipTopic(Topic), event)
}

// Route replaces the routes as one revision. It creates their topics, and resyncs none.
func (f *Feed) Route(routes ...api.Route) {
	for _, route := range routes {
		if route.Topic != "" && f.Next.Offsets[route.Topic] == nil {
			f.CreateTopic(route.Topic)
		}
	}
	f.Next.Routes = routes
	f.Store()
}

// Resync restates a topic's keys between marks. It sends no DELETE, so readers must go by the marks.
func (f *Feed) Resync(topic string) {
	f.Mark(topic, api.EventResyncBegin)
	for _, item := range f.Items("/") {
		if f.Next.Routes.Match(item.Key).Topic == topic {
			f.Send(topic, api.Event{Type: api.EventPut, Key: item.Key, Value: item.Value, KeyRevision: item.Revision, Revision: f.Next.Revision, Resync: true})
		}
	}
	f.Mark(topic, api.EventResyncEnd)
}

// Mark sends the mark of a resync to each partition of a topic.
func (f *Feed) Mark(topic string, mark api.EventType) {
	value, err := api.Event{Type: mark, Revision: f.Next.Revision, Resync: true}.MarshalJSON()
	f.must(err)
	for i := range int32(Partitions) {
		f.SendRaw(topic, i, "!"+string(mark), value)
	}
}

// Send publishes an event on its key's partition.
func (f *Feed) Send(topic string, event api.Event) {
	value, err := event.MarshalJSON()
	f.must(err)
	f.SendRaw(topic, partitionOf(event.RecordKey()), event.RecordKey(), value)
}

func partitionOf(key string) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(key)}, Partitions))
}

// SendRaw publishes any record.
func (f *Feed) SendRaw(topic string, partition int32, key string, value []byte) {
	record, err := f.producer.ProduceSync(f.t.Context(), &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: value}).First()
	f.must(err)
	if offsets := f.Next.Offsets[topic]; offsets != nil {
		offsets[partition] = record.Offset + 1
	}
}

// Checkpoint publishes Next, and returns its revision.
func (f *Feed) Checkpoint() uint64 {
	checkpoint := f.Next
	if checkpoint.Time.IsZero() {
		checkpoint.Time = time.Now()
	}
	value, err := json.Marshal(checkpoint)
	f.must(err)
	f.SendRaw(api.CheckpointTopic(Topic), 0, "checkpoint", value)
	return checkpoint.Revision
}

// Record makes snapshots give Next's epoch and offsets from now on.
func (f *Feed) Record() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state.Epoch, f.state.Offsets = f.Next.Epoch, api.Offsets{}
	for topic, offsets := range f.Next.Offsets {
		f.state.Offsets[topic] = slices.Clone(offsets)
	}
}

// expose shows snapshots what has changed in Next.
func (f *Feed) expose() {
	f.state.Revision, f.state.Cluster, f.state.Topic, f.state.Routes = f.Next.Revision, f.Next.Cluster, Topic, f.Next.Routes
}

// Items returns what the store holds under a prefix, in order.
func (f *Feed) Items(prefix string) []api.Item {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.under(prefix)
}

func (f *Feed) under(prefix string) (items []api.Item) {
	for _, key := range slices.Sorted(maps.Keys(f.items)) {
		if strings.HasPrefix(key, prefix) {
			items = append(items, f.items[key])
		}
	}
	return items
}

// Snapshots counts the requests that ServeHTTP has had.
func (f *Feed) Snapshots() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.snapshots
}

// ServeHTTP answers any request as a node answers GET /v1/snapshot.
func (f *Feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshots++
	snapshot := f.state
	snapshot.Items = f.under(r.URL.Query().Get("prefix"))
	if !r.URL.Query().Has("ownership") {
		snapshot.Ownership = nil
	}
	_ = json.NewEncoder(w).Encode(snapshot) // A reader that left needs no answer.
}
