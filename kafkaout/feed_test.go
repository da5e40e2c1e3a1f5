package kafkaout

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const patience = 2 * time.Minute

var shared kafkatest.Shared

func TestMain(m *testing.M) {
	code := m.Run()
	shared.Close()
	// sarama's first fetch starts one goroutine for the whole process, whatever its settings.
	ticker := goleak.IgnoreAnyFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick")
	if err := goleak.Find(ticker); code == 0 && err != nil && !fuzzing() {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// fuzzing leaves a goroutine of package testing behind.
func fuzzing() bool { return flag.Lookup("test.fuzz").Value.String() != "" }

type broker interface {
	Addr() string
	Real() bool
}

// feed is one test's store and topics.
type feed struct {
	*store
	t      *testing.T
	broker broker
	topic  string
}

func newFeed(t *testing.T, partitions int) *feed { return newFeedOn(t, shared.Broker(t), partitions) }

func newFeedOn(t *testing.T, broker broker, partitions int) *feed {
	topic := kafkatest.Topic()
	settings := api.Feed{Topic: topic, Partitions: partitions, Routes: api.Routes{{Prefix: "/", Topic: topic}}}
	return &feed{store: newStore("ours", settings), t: t, broker: broker, topic: topic}
}

// rival returns another cluster that is set to publish on the same topics.
func (f *feed) rival(cluster string) *feed {
	return &feed{store: newStore(cluster, f.newest().feed), t: f.t, broker: f.broker, topic: f.topic}
}

func (f *feed) needsApacheKafka() {
	if !f.broker.Real() {
		f.t.Skip("the stand-in does not model this")
	}
}

func (f *feed) connection() api.KafkaConnection {
	return api.KafkaConnection{Brokers: []string{f.broker.Addr()}, Timeout: patience / 4}
}

// node is a publisher in its term.
type node struct {
	*Publisher
	feed *feed
	stop func()
}

// lead elects a new node.
func (f *feed) lead(taps ...tap) *node { return f.run(f.elect(), taps...) }

func (f *feed) run(src Source, taps ...tap) *node {
	p := New(Config{Kafka: f.connection(), Logger: slog.New(slog.NewTextHandler(f.t.Output(), nil))})
	for _, tap := range taps {
		p.tune = append(p.tune, tap.install)
	}
	return f.start(p, src)
}

func (f *feed) start(p *Publisher, src Source) *node {
	term, end := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.Run(term, src) })
	n := &node{p, f, func() { end(); running.Wait() }}
	f.t.Cleanup(func() {
		if f.t.Failed() && term.Err() == nil {
			f.t.Logf("a publisher's last status: %+v", p.Status())
		}
		n.stop()
	})
	return n
}

func (f *feed) eventually(what string, holds func() bool) {
	f.t.Helper()
	wait.Until(f.t, what, holds)
}

func (n *node) caughtUp() bool {
	status := n.Status()
	return status.State == api.FeedPublishing && status.PublishedRevision == n.feed.newest().revision
}

func (n *node) catchUp() *node {
	n.feed.t.Helper()
	n.feed.eventually("the feed has caught up", n.caughtUp)
	return n
}

// awaitState waits for a state whose error has all the given words.
func (n *node) awaitState(state api.FeedState, words ...string) {
	n.feed.t.Helper()
	n.feed.eventually(fmt.Sprintf("the feed is %s with %q", state, words), func() bool {
		status := n.Status()
		return status.State == state && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(status.Error, word) })
	})
}

// awaitProblem waits for a problem with a topic whose message has the topic's name and all the given words.
func (n *node) awaitProblem(cause api.FeedCause, topic string, words ...string) {
	n.feed.t.Helper()
	n.feed.eventually(fmt.Sprintf("%s has the problem %s with %q", topic, cause, words), func() bool {
		return slices.ContainsFunc(n.Status().Problems, func(p api.FeedProblem) bool {
			return p.Cause == cause && p.Topic == topic &&
				!slices.ContainsFunc(append(words, topic), func(word string) bool { return !strings.Contains(p.Message, word) })
		})
	})
}

// awaitHeld waits until the feed has caught up without a topic.
func (n *node) awaitHeld(cause api.FeedCause, topic string, words ...string) {
	n.feed.t.Helper()
	n.awaitProblem(cause, topic, words...)
	n.awaitState(api.FeedBlocked, "the other topics go on")
	if offsets, listed := n.feed.awaitRecord("").Offsets[topic]; listed {
		n.feed.t.Fatalf("the checkpoint has the offsets %v for %s", offsets, topic)
	}
}

// awaitRecord waits until the recorded checkpoint is of the newest revision and not of the given epoch.
func (f *feed) awaitRecord(notEpoch string) api.Checkpoint {
	f.t.Helper()
	f.eventually("the checkpoint is recorded", func() bool {
		v := f.newest()
		return v.recorded != nil && v.recorded.Revision == v.revision && v.recorded.Epoch != notEpoch
	})
	return *f.newest().recorded
}

// populate commits a little of everything.
func (f *feed) populate() {
	for i := range 12 {
		f.commit(put(fmt.Sprintf("/a/%d", i), "a"), put(fmt.Sprintf("/b/%d", i), "b"))
	}
	f.commit(member("n1", api.Alive), member("n2", api.Alive), worker("w1", api.Alive), worker("w2", api.Alive))
	for _, id := range []string{"1", "2", "3", "4"} {
		f.commit(joins(id, "n1"), joins(id, "w1"), joins(id, "n2"), owns(id, "n1"))
	}
	f.commit(del("/a/0"))
	f.commit()
}

// churn removes and reorders some of what populate made.
func (f *feed) churn() {
	f.commit(del("/a/1"), del("/b/1"), put("/a/2", "changed"), put("/c", "new"))
	f.commit(leaves("1", "n1"), leaves("1", "w1"), leaves("1", "n2"), owns("1", ""))
	f.commit(leaves("2", "n1"), owns("2", "w1"), joins("2", "n1"))
	f.commit(leaves("3", "n2"), leaves("4", "n2"), member("n2", api.Removed), worker("w2", api.Removed))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// admin acts as Kafka's operator.
func (f *feed) admin(act func(sarama.ClusterAdmin) error) {
	f.t.Helper()
	config := sarama.NewConfig()
	config.Version, config.Admin.Timeout = sarama.V2_8_0_0, time.Minute
	admin, err := sarama.NewClusterAdmin(f.connection().Brokers, config)
	must(f.t, err)
	defer admin.Close()
	must(f.t, act(admin))
}

func (f *feed) createTopic(topic string, partitions int32, config settings) {
	f.t.Helper()
	detail := &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1, ConfigEntries: map[string]*string{}}
	for name, value := range config {
		detail.ConfigEntries[name] = &value
	}
	f.admin(func(a sarama.ClusterAdmin) error { return a.CreateTopic(topic, detail, false) })
	f.awaitPartitions(topic, int(partitions))
}

func (f *feed) deleteTopic(topic string) {
	f.t.Helper()
	f.admin(func(a sarama.ClusterAdmin) error { return a.DeleteTopic(topic) })
}

func (f *feed) awaitPartitions(topic string, n int) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("%s has %d partitions", topic, n), func() bool {
		client, err := kafka.NewClient(f.t.Context(), f.connection())
		must(f.t, err)
		defer client.Close()
		found, err := survey(client, []string{topic})
		return err == nil && len(found[topic].partitions) == n
	})
}

func (f *feed) configure(topic, name, value string) {
	f.t.Helper()
	f.admin(func(a sarama.ClusterAdmin) error {
		return a.IncrementalAlterConfig(sarama.TopicResource, topic, map[string]sarama.IncrementalAlterConfigsEntry{name: {Value: &value}}, false)
	})
}

func (f *feed) awaitSettings(topic string, want settings) {
	f.t.Helper()
	client, err := kafka.NewClient(f.t.Context(), f.connection())
	must(f.t, err)
	defer client.Close()
	f.eventually(fmt.Sprintf("%s has the settings %v", topic, want), func() bool {
		have, err := describe(client, topic, slices.Collect(maps.Keys(want))...)
		return err == nil && maps.Equal(have, want)
	})
}

// intrude writes a record to a topic's first partition, as some other producer.
func (f *feed) intrude(topic, key, value string) {
	f.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.broker.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(f.t, err)
	defer client.Close()
	must(f.t, client.ProduceSync(f.t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
}

// end returns the high watermark of a topic's first partition, or 0 if there is none.
func (f *feed) end(topic string) int64 {
	client, err := kafka.NewClient(f.t.Context(), f.connection())
	must(f.t, err)
	defer client.Close()
	end, _ := client.End(kafka.Partition{Topic: topic})
	return end
}
