package kafkaout

import (
	"encoding/json"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	// The most that Kafka's format adds to a record without headers, and to a batch of them.
	recordOverhead = 36
	batchOverhead  = 61

	checkpointKey = "checkpoint"
)

// record is a tombstone if its value is nil.
type record struct{ key, value []byte }

func (r record) size() int { return len(r.key) + len(r.value) + recordOverhead }

// batch is the records of one transaction. It is filled before any is sent,
// so that no consumer waits while the publisher reads or encodes.
type batch struct {
	records map[kafka.Partition][]record
	bytes   int
	limit   int
	// open is set once the transaction has begun. It can then gain no partition but that of the checkpoints.
	open bool
}

func newBatch(limit int) *batch { return &batch{records: map[kafka.Partition][]record{}, limit: limit} }

func (b *batch) full() bool { return b.bytes >= b.limit }

func (b *batch) add(p kafka.Partition, key, value []byte) {
	r := record{key, value}
	b.records[p] = append(b.records[p], r)
	b.bytes += r.size()
}

// addEvent adds an event under a record key, and if asked a tombstone after it.
func (b *batch) addEvent(p kafka.Partition, key string, e api.Event, tombstone bool) error {
	value, err := e.MarshalJSON()
	if err != nil {
		return fmt.Errorf("encode event %d of revision %d: %w", e.Index, e.Revision, err)
	}
	b.add(p, []byte(key), value)
	if tombstone {
		b.add(p, []byte(key), nil)
	}
	return nil
}

func (b *batch) addCheckpoint(main string, checkpoint api.Checkpoint) error {
	value, err := json.Marshal(checkpoint)
	if err != nil {
		return fmt.Errorf("encode the checkpoint of revision %d: %w", checkpoint.Revision, err)
	}
	b.add(kafka.CheckpointPartition(main), []byte(checkpointKey), value)
	return nil
}

// place returns the partition of the topic that carries a record key.
func (l layout) place(topic, key string) kafka.Partition {
	return kafka.Partition{Topic: topic, Index: kafka.PartitionOf(key, max(len(l[topic].partitions), 1))}
}
