package kafkaout

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestALoneBrokerOnKafkasDefaultsIsToldWhatToSet(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	f := newFeedOn(t, kafkatest.StartCluster(t, kafkatest.Config{Defaults: true}).Brokers[0], 1)
	f.lead().awaitState(api.FeedBlocked, "transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1")
}

func TestSettingsThatAPolicyRefusesAreLeftOut(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	f := newFeedOn(t, kafkatest.StartWithPolicy(t, "segment.bytes", compactionLag), 1)
	f.populate()
	n := f.lead().catchUp()
	f.read().exactlyOnce()
	f.awaitSettings(api.CheckpointTopic(f.topic), settings{cleanupPolicy: "compact", tombstoneLife: checkpointSettings()[tombstoneLife]})

	// Whole views of a compacted route rest on the lag, so that one cannot be left out.
	compacted := api.Route{Prefix: "/t/", Topic: f.topic + "-t", Compact: true}
	f.route(api.Route{Prefix: "/", Topic: f.topic}, compacted)
	f.step()
	n.awaitHeld(api.FeedRefused, compacted.Topic, compactionLag, "this service does not allow that")
	f.read().exactlyOnce()
}

func TestABacklogGetsThroughAQuota(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const rate, valueBytes, values = 50_000, 20_000, 300
	cluster := shared.Cluster(t)
	f := newFeed(t, 1)
	f.needsApacheKafka()
	conn := f.connection()
	conn.ClientID = f.topic
	must(t, cluster.SetQuota(conn.ClientID, kafkatest.ProducerByteRate, rate))
	for i := range values {
		f.commit(put(fmt.Sprint("/", i), strings.Repeat("x", valueBytes)))
	}
	var fences atomic.Int32
	p := New(Config{Kafka: conn})
	p.tune = append(p.tune, tap(func(kind kmsg.Key, _ []byte) fate {
		if kind == kmsg.InitProducerID {
			fences.Add(1)
		}
		return delivered
	}).install)
	n := f.start(p, f.elect())
	n.awaitState(api.FeedThrottled, f.topic, "producer_byte_rate")
	n.awaitProblem(api.FeedQuota, f.topic)
	fenced := fences.Load()
	for range 3 {
		before := n.Status().PublishedRevision
		f.eventually("more is published", func() bool { return n.Status().PublishedRevision > before })
	}
	if status := n.Status(); status.PublishedRevision == values || fences.Load() != fenced {
		t.Errorf("under the quota it took %d new producers to reach %+v", fences.Load()-fenced, status)
	}
	must(t, cluster.SetQuota(conn.ClientID, kafkatest.ProducerByteRate, 0))
	n.catchUp()
	f.read().exactlyOnce()
}

func TestCheckpointsOfManyRoutesAreCompressed(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	f := newFeed(t, 2)
	routes := api.Routes{{Prefix: "/", Topic: f.topic}}
	for i := range 8 {
		routes = append(routes, api.Route{Prefix: fmt.Sprint("/t", i, "/"), Topic: fmt.Sprint(f.topic, "-", i)})
	}
	f.route(routes...)
	f.populate()
	f.lead().catchUp()
	f.read().exactlyOnce()
	for _, r := range f.consume(api.CheckpointTopic(f.topic))[kafka.CheckpointPartition(f.topic)] {
		if codec := sarama.CompressionCodec(r.Attrs.CompressionType()); codec != sarama.CompressionGZIP {
			t.Errorf("a checkpoint of %d bytes has the codec %s", len(r.Value), codec)
		}
	}
}

func (f *feed) replicas(topic string) int {
	client, err := kafka.NewClient(f.t.Context(), f.connection())
	must(f.t, err)
	defer client.Close()
	var found layout
	wait.For(f.t, "a survey of "+topic, func() (err error) {
		found, err = survey(client, []string{topic})
		return err
	})
	return found[topic].replicas
}

// These take turns at one cluster.
func TestThreeBrokers(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	cluster := kafkatest.StartCluster(t, kafkatest.Config{Brokers: 3})
	t.Run("a silent broker", func(t *testing.T) { testSilentBroker(t, cluster) })
	t.Run("replicas", func(t *testing.T) { testReplicas(t, cluster) })
}

// The frozen broker has no part in the feed, but it is the first that the publisher is told of.
func testSilentBroker(t *testing.T, cluster *kafkatest.Cluster) {
	f := newFeedOn(t, cluster.Brokers[0], 1)
	coordinator, err := cluster.Coordinator(f.topic + ".publisher")
	must(t, err)
	f.broker = coordinator
	silent := without(cluster.Brokers, []*kafkatest.Broker{coordinator})[0]
	for _, topic := range []string{f.topic, api.OwnershipTopic(f.topic), api.CheckpointTopic(f.topic)} {
		must(t, cluster.CreateTopicOn(topic, map[string]string{minInSync: "1"}, []int32{coordinator.ID}))
	}
	conn := api.KafkaConnection{Brokers: []string{silent.Addr(), coordinator.Addr()}, Timeout: 20 * time.Second}
	lead := func() *node { return f.start(New(Config{Kafka: conn, ReplicationFactor: 1}), f.elect()) }
	f.populate()
	n := lead().catchUp()

	must(t, silent.Freeze())
	// The coordinator's own log has a replica there, and waits until the controller gives up on it.
	f.step()
	n.catchUp()
	for range 6 {
		n.stop()
		f.step()
		began := time.Now()
		n = lead().catchUp()
		if took := time.Since(began); took >= conn.Timeout {
			t.Errorf("a new leader took %s to publish: it waited for the silent broker", took)
		}
	}
	f.read().exactlyOnce()
	must(t, silent.Thaw())
	must(t, cluster.AwaitInSync())
}

func testReplicas(t *testing.T, cluster *kafkatest.Cluster) {
	f := newFeedOn(t, cluster.Brokers[0], 1)
	root, late, weak := api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/a/", Topic: f.topic + "-late"}, api.Route{Prefix: "/b/", Topic: f.topic + "-weak"}
	must(t, cluster.CreateTopicOn(weak.Topic, nil, []int32{3}))
	f.route(root, weak)
	f.populate()
	n := f.lead().catchUp()
	n.awaitProblem(api.FeedFewReplicas, weak.Topic, "1 and not 3", "kafka-reassign-partitions.sh")

	must(t, cluster.Brokers[2].Stop())
	n.awaitProblem(api.FeedUnavailable, weak.Topic, "start the brokers [3]")
	// A topic that is given up must still be cleared out.
	n.stop()
	f.route(root, late)
	f.step()
	n = f.lead()
	n.awaitProblem(api.FeedUnavailable, weak.Topic, "delete the topic")
	f.deleteTopic(weak.Topic)
	n.catchUp()
	if got := f.replicas(late.Topic); got != 3 {
		t.Errorf("a topic that was made while a broker was down has %d replicas", got)
	}
	f.awaitSettings(late.Topic, settings{minInSync: "2"})
	f.read().converges()
}

// Kafka 2.8 places no replica on a broker that is down, so there a new topic must wait for it.
func TestOldestKafka(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	cluster := kafkatest.StartCluster(t, kafkatest.Config{Oldest: true, Brokers: 2, Properties: []string{
		"min.insync.replicas=1", "transaction.state.log.min.isr=1",
	}})
	f := newFeedOn(t, cluster.Brokers[0], 2)
	root, tenant := api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/a/", Topic: f.topic + "-a", Compact: true}
	f.populate()
	f.lead().catchUp().stop()
	f.churn()
	n := f.lead().catchUp()
	f.read().exactlyOnce()

	must(t, cluster.Brokers[1].Stop())
	f.route(root, tenant)
	f.step()
	n.awaitHeld(api.FeedRefused, tenant.Topic, "start the brokers that are down")
	must(t, cluster.Brokers[1].Restart())
	n.catchUp()
	f.read().converges()
	f.awaitSettings(tenant.Topic, compactedSettings())
	if got := f.replicas(tenant.Topic); got != 2 {
		t.Errorf("the new topic has %d replicas, and the others 2", got)
	}
}
