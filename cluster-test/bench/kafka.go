package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// openKafka starts the broker that both sides publish to, for as long as t lasts.
func openKafka(t rig.T) (addr string, _ error) {
	broker, err := kafkatest.Open(context.Background(), kafkatest.Config{
		FullSpeed: true,
		// Kafka's own defaults, where those of the tests are smaller.
		Properties: []string{"num.network.threads=3", "num.io.threads=8"},
	})
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { _ = broker.Close() }) // at worst a temporary directory stays
	if !broker.Real() {
		return "", errors.New("this row needs Apache Kafka; install Java and Maven")
	}
	return broker.Addr(), nil
}

// A feed is a cluster's changes on Kafka, in one partition.
type feed struct{ broker, topic string }

// startWithFeed starts the side's cluster, with a feed. linger is how long
// etcd's bridge waits to fill a batch.
func (t *trial) startWithFeed(linger time.Duration) feed {
	broker, err := t.kafka()
	t.must(err)
	t.start(broker)
	if c, ok := t.cluster.(*etcdCluster); ok {
		return c.startBridge(broker, linger)
	}
	c := t.cluster.(tenureCluster)
	wait.For(t, "the feed", func() error {
		leader, _ := c.leader()
		return wait.Equal(c.status(leader).Kafka.State, api.FeedPublishing)
	})
	return feed{broker, c.Topic}
}

// A decoder returns the revision of a record.
type decoder func(record []byte) (uint64, error)

// skim decodes nothing but the revision, which leaves the cores to the cluster.
func skim(record []byte) (uint64, error) {
	field := []byte(`"revision":`)
	at := bytes.LastIndex(record, field)
	if at < 0 {
		return 0, fmt.Errorf("the record %q has no revision", record)
	}
	digits, _, _ := bytes.Cut(record[at+len(field):], []byte(","))
	return strconv.ParseUint(string(digits), 10, 64)
}

// consume follows a feed from its start, read_committed. Each write must have
// one key, so that a revision that does not rise is a duplicate or a disorder.
func (t *trial) consume(f feed, decode decoder) *follower {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(f.broker), kgo.ConsumeTopics(f.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	t.must(err)
	t.Cleanup(consumer.Close)
	var last uint64
	return t.follow(func(ctx context.Context) (uint64, int, error) {
		fetches := consumer.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			revision, err := decode(record.Value)
			if err != nil {
				return 0, 0, err
			}
			if revision <= last {
				return 0, 0, fmt.Errorf("the feed has revision %d after %d", revision, last)
			}
			last = revision
		}
		return last, fetches.NumRecords(), fetches.Err()
	})
}
