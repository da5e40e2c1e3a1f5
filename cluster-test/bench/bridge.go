package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
)

// How long the bridge waits to fill a batch: each row takes what suits etcd in it.
const (
	lingerForThroughput = 5 * time.Millisecond
	lingerForLatency    = 0
)

// startBridge copies etcd's changes to a new topic, in Tenure's record format,
// until the trial ends. It is one watch and an idempotent producer. It uses no
// transactions, keeps no checkpoint and never has to fail over itself.
func (c *etcdCluster) startBridge(broker string, linger time.Duration) feed {
	t, f := c.t, feed{broker, kafkatest.Topic()}
	producer, err := kgo.NewClient(
		kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(f.topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(linger), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(100*time.Millisecond),
	)
	t.must(err)
	t.Cleanup(producer.Close)
	t.must(createTopic(producer, f.topic))

	c.leader()
	watcher := c.client([]int{0, 1, 2})
	t.Cleanup(func() { watcher.Close() })
	t.background(func(ctx context.Context) {
		if err := bridge(ctx, watcher, producer); ctx.Err() == nil {
			t.Errorf("etcd's bridge: %v", err)
		}
	})
	return f
}

func bridge(ctx context.Context, from clientv3.Watcher, to *kgo.Client) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	produced := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for reply := range from.Watch(ctx, keyPrefix, clientv3.WithPrefix(), clientv3.WithRev(1)) {
		if err := reply.Err(); err != nil {
			return err
		}
		now := time.Now()
		for _, e := range reply.Events {
			event := api.Event{Type: api.EventPut, Key: string(e.Kv.Key), Value: e.Kv.Value, Revision: uint64(e.Kv.ModRevision), Time: now}
			value, err := event.MarshalJSON()
			if err != nil {
				return err
			}
			to.Produce(ctx, &kgo.Record{Key: e.Kv.Key, Value: value}, produced)
		}
	}
	return errors.Join(errors.New("the watch ended"), context.Cause(ctx))
}

func createTopic(kafka *kgo.Client, name string) error {
	ctx, cancel := patiently()
	defer cancel()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}
	reply, err := request.RequestWith(ctx, kafka)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.Topics[0].ErrorCode)
}
