package kafkaout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

func TestPublishesEachChangeOnce(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 4)
	secret, compacted := api.Route{Prefix: "/b/secret/"}, api.Route{Prefix: "/b/", Topic: f.topic + "-b", Compact: true}
	f.route(api.Route{Prefix: "/", Topic: f.topic}, compacted, secret)
	f.populate()
	n := f.lead().catchUp()
	f.churn()
	f.commit(put("/路由/é <&>", ""), put("/binary", "\x00\xff"), put("/b/secret/x", "hidden"), put("/large", strings.Repeat("<", api.MaxValueBytes)))
	n.catchUp()

	tr := f.read()
	tr.exactlyOnce()
	for p, records := range tr.records {
		var got, want []string
		for i, r := range records {
			if r.Value == nil {
				got = append(got, fmt.Sprint(i, " ", string(r.Key)))
			} else if p.Topic == compacted.Topic && strings.Contains(string(r.Value), `"DELETE"`) {
				want = append(want, fmt.Sprint(i+1, " ", string(r.Key)))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the tombstones %q, want %q", p, got, want)
		}
	}
	f.awaitSettings(compacted.Topic, compactedSettings())
	f.awaitSettings(api.CheckpointTopic(f.topic), checkpointSettings())
	f.awaitPartitions(api.OwnershipTopic(f.topic), 4)
}

func TestUsesTopicsMadeBeforehand(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.route(api.Route{Prefix: "/", Topic: f.topic, Compact: true})
	generous := compactedSettings()
	generous[compactionLag] = milliseconds(2 * kafka.CompactionLag)
	f.createTopic(f.topic, 3, generous)
	f.createTopic(api.OwnershipTopic(f.topic), 2, nil)
	f.createTopic(api.CheckpointTopic(f.topic), 2, checkpointSettings())
	f.populate()
	f.lead(func(kind kmsg.Key, _ []byte) fate {
		if kind == kmsg.CreateTopics || kind == kmsg.IncrementalAlterConfigs {
			t.Errorf("the publisher sent %s", kind.Name())
		}
		return delivered
	}).catchUp()
	f.read().exactlyOnce()
	f.awaitPartitions(f.topic, 3)
}

// Three of Apache Kafka's brokers would not fit beside the other tests.
func TestPartitionsMoveAmongBrokers(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	must(t, err)
	t.Cleanup(cluster.Close)
	f := newFeedOn(t, standIns{cluster}, 6)
	f.populate()
	n := f.start(New(Config{Kafka: f.connection(), Retention: time.Hour}), f.elect()).catchUp()
	for range 3 {
		cluster.ShufflePartitionLeaders()
		f.step()
		n.catchUp()
	}
	f.read().exactlyOnce()
	f.awaitSettings(f.topic, settings{"min.insync.replicas": "2", "retention.ms": "3600000"})
}

type standIns struct{ *kfake.Cluster }

func (s standIns) Addr() string { return s.ListenAddrs()[0] }
func (standIns) Real() bool     { return false }

func TestBacklogIsPublishedInBoundedTransactions(t *testing.T) {
	t.Parallel()
	const valueBytes, revisions = 100 << 10, 50
	f := newFeed(t, 2)
	for i := range revisions {
		f.commit(put(fmt.Sprint("/x", i), strings.Repeat("x", valueBytes)), put(fmt.Sprint("/y", i), strings.Repeat("y", valueBytes)))
	}
	began := time.Now()
	f.lead().catchUp()
	tr := f.read()
	tr.exactlyOnce()
	var before uint64
	for _, checkpoint := range tr.checkpoints {
		if step := checkpoint.Revision - before; step > maxTransactionBytes/(2*valueBytes)+1 {
			t.Errorf("one transaction held %d revisions", step)
		}
		if before = checkpoint.Revision; checkpoint.Time.After(began) != (before == revisions) {
			t.Errorf("the checkpoint of revision %d claims the time %s; the publisher began at %s", before, checkpoint.Time, began)
		}
	}
}

func TestIdleFeedWritesOnlyCheckpoints(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.populate()
	var commits, fences atomic.Int32
	f.lead(func(kind kmsg.Key, _ []byte) fate {
		switch kind {
		case kmsg.EndTxn:
			commits.Add(1)
		case kmsg.InitProducerID:
			fences.Add(1)
		default:
		}
		return delivered
	}).catchUp()
	began, fenced := time.Now(), fences.Load()
	f.eventually("four heartbeats have passed", func() bool { return commits.Load() >= 5 })
	if took := time.Since(began); took < 2*heartbeat || fences.Load() != fenced {
		t.Errorf("four idle checkpoints took %s and %d new producers", took, fences.Load()-fenced)
	}
	tr := f.read()
	tr.exactlyOnce()
	if !tr.last().Time.After(began) {
		t.Errorf("the last checkpoint's time is %s, from before the feed fell idle", tr.last().Time)
	}
	// Retention could take the last marker. Only an offset past it is safe.
	records := tr.records[kafka.Partition{Topic: f.topic}]
	f.eventually("the log's end is recorded", func() bool {
		return f.awaitRecord("").Offsets[f.topic][0] == records[len(records)-1].Offset+2
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.records > 2 {
		t.Errorf("an idle feed recorded %d checkpoints", f.records)
	}
}

func TestAChangeJoinsATransactionThatHasYetToBegin(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.commit(put("/k", "first"))
	var begun atomic.Bool
	f.lead(func(kind kmsg.Key, _ []byte) fate {
		if kind == kmsg.AddPartitionsToTxn && !begun.Swap(true) {
			f.commit(put("/k", "on the same partition"))
			f.commit(put("/k", "with another"), worker("w", api.Alive))
		}
		return delivered
	}).awaitState(api.FeedPublishing)
	tr := f.read()
	tr.exactlyOnce()
	if got := tr.checkpoints[0].Revision; got != 2 {
		t.Errorf("the first transaction reached revision %d, want 2", got)
	}
}

// stalledRaft never finishes a Record.
type stalledRaft struct{ Source }

func (stalledRaft) Record(ctx context.Context, _ api.Checkpoint) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestRecordingDoesNotHoldUpTheFeed(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	n := f.run(stalledRaft{f.elect()})
	for range 5 {
		f.commit(put("/k", "v"))
		n.catchUp()
	}
	f.read().exactlyOnce()
}

func TestOversizedRecordBlocksUntilItFits(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.needsApacheKafka()
	f.createTopic(f.topic, 1, settings{"max.message.bytes": "4000"})
	for i := range 20 {
		f.commit(put(fmt.Sprint("/fits", i), strings.Repeat("x", 1000)))
	}
	n := f.lead().catchUp()
	f.commit(put("/small", "x"), put("/large", strings.Repeat("x", 5000)))
	n.awaitState(api.FeedBlocked, `"/large"`, f.topic, "max.message.bytes")
	if n.blocker() != "" {
		t.Errorf("Blocker() = %q, though there is nothing to take over", n.blocker())
	}
	f.configure(f.topic, "max.message.bytes", "6000")
	n.catchUp()
	f.read().exactlyOnce()
}

func TestRefusedTopicBlocks(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.needsApacheKafka()
	p := New(Config{Kafka: f.connection(), ReplicationFactor: 2})
	n := f.start(p, f.elect())
	n.awaitState(api.FeedBlocked, "--kafka-replication-factor")
	for _, topic := range []string{f.topic, api.OwnershipTopic(f.topic), api.CheckpointTopic(f.topic)} {
		f.createTopic(topic, 1, nil)
	}
	f.populate()
	n.catchUp()
	f.read().exactlyOnce()
	f.awaitSettings(api.CheckpointTopic(f.topic), checkpointSettings())
}
