package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A Consumer reads one topic from its start, read_committed and without a
// group, as any application would. It is franz-go's, so it shares no code with
// the publisher that it judges.
type Consumer struct {
	t       T
	client  *kgo.Client
	topic   string
	next    map[int32]int64 // for each partition
	records []Record
}

// A Record is a committed record.
type Record struct {
	Partition int32
	Offset    int64
	Key       string
	// Value is nil in a tombstone.
	Value []byte
	// Event is Value decoded. For a checkpoint, decode Value instead.
	Event api.Event
}

// Consume returns a consumer of a topic, which need not exist yet. It does not
// follow a topic that is deleted and made again.
func Consume(t T, broker, topic string) *Consumer {
	t.Helper()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition ends in one, so they show that the end is reached
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.MetadataMaxAge(2*time.Second),
	)
	check(t, err)
	t.Cleanup(client.Close)
	return &Consumer{t: t, client: client, topic: topic, next: make(map[int32]int64)}
}

// Read returns the topic from its start to at least where it ended when Read was
// called, in order within each partition.
//
// Kafka makes a transaction visible a moment after it has acknowledged it, so a
// record that the publisher reports as published may still be missing: see Await.
func (c *Consumer) Read() []Record {
	c.t.Helper()
	return c.Await("the end of "+c.topic, func([]Record) error { return nil })
}

// Await reads on until judge accepts the topic's records, and returns them.
func (c *Consumer) Await(what string, judge func([]Record) error) []Record {
	c.t.Helper()
	wait.For(c.t, what, func() error {
		c.t.Helper()
		if err := c.catchUp(); err != nil {
			return err
		}
		return judge(c.records)
	})
	return slices.Clone(c.records)
}

// AwaitEvent reads on until some event matches, and returns the first that does.
func (c *Consumer) AwaitEvent(what string, match func(api.Event) bool) (event api.Event) {
	c.t.Helper()
	c.Await(what, func(records []Record) error {
		i := slices.IndexFunc(records, func(r Record) bool { return match(r.Event) })
		if i < 0 {
			return fmt.Errorf("it is not among the %d records of %s", len(records), c.topic)
		}
		event = records[i].Event
		return nil
	})
	return event
}

func (c *Consumer) catchUp() error {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	const earliest, latest = -2, -1
	starts, err := c.offsets(ctx, earliest)
	if err != nil {
		return err
	}
	ends, err := c.offsets(ctx, latest)
	if err != nil {
		return err
	}
	for partition, end := range ends {
		for max(c.next[partition], starts[partition]) < end {
			fetches := c.client.PollFetches(ctx)
			fetches.EachRecord(c.keep)
			if err := fetches.Err(); err != nil {
				if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
					c.t.Errorf("%v", err)
				}
				return err
			}
		}
	}
	return nil
}

func (c *Consumer) keep(r *kgo.Record) {
	c.next[r.Partition] = r.Offset + 1
	if r.Attrs.IsControl() {
		return
	}
	record := Record{Partition: r.Partition, Offset: r.Offset, Key: string(r.Key), Value: r.Value}
	if r.Value != nil {
		if err := json.Unmarshal(r.Value, &record.Event); err != nil {
			c.t.Errorf("%s, partition %d, offset %d: %v", c.topic, r.Partition, r.Offset, err)
		}
	}
	c.records = append(c.records, record)
}

// offsets asks where each partition starts or, for a read_committed consumer, ends.
func (c *Consumer) offsets(ctx context.Context, which int64) (map[int32]int64, error) {
	describe := kmsg.NewPtrMetadataRequest()
	describe.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	metadata, err := describe.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(metadata.Topics[0].ErrorCode); err != nil {
		return nil, err
	}

	topic := kmsg.ListOffsetsRequestTopic{Topic: c.topic}
	for _, p := range metadata.Topics[0].Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.Partition, CurrentLeaderEpoch: -1, Timestamp: which})
	}
	list := kmsg.NewPtrListOffsetsRequest()
	list.IsolationLevel, list.Topics = 1, []kmsg.ListOffsetsRequestTopic{topic}
	reply, err := list.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	offsets := make(map[int32]int64)
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			offsets[p.Partition] = p.Offset
		}
	}
	return offsets, nil
}
