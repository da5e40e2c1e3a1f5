package kafkaout

import (
	"encoding/json"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	// transactionBytes bounds a transaction, but for the revision that crosses it.
	transactionBytes = 4 << 20
	// The most that Kafka's format adds to a record without headers, and to a batch of them.
	recordOverhead = 36
	batchOverhead  = 61

	checkpointKey = "checkpoint"
)

// record is a tombstone if its value is nil.
type record struct{ key, value []byte }

func (r record) size() int { return len(r.key) + len(r.value) + recordOverhead }

// batch is the records of one transaction. It is filled before the transaction
// begins, so that none stays open while the publisher reads or encodes.
type batch struct {
	records map[kafka.Partition][]record
	bytes   int
}

func newBatch() *batch { return &batch{records: map[kafka.Partition][]record{}} }

func (b *batch) full() bool { return b.bytes >= transactionBytes }

func (b *batch) add(p kafka.Partition, key, value []byte) {
	r := record{key, value}
	b.records[p] = append(b.records[p], r)
	b.bytes += r.size()
}

// addEvent adds an event under a record key, and if asked a tombstone after it.
func (b *batch) addEvent(p kafka.Partition, key []byte, e api.Event, tombstone bool) error {
	value, err := e.MarshalJSON()
	if err != nil {
		return fmt.Errorf("encode event %d of revision %d: %w", e.Index, e.Revision, err)
	}
	b.add(p, key, value)
	if tombstone {
		b.add(p, key, nil)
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

// murmur2 places keys as Java's client does. It keeps no state for a message that has a key.
var murmur2 = sarama.NewMurmur2Partitioner("")

// place returns the partition of the topic that carries a record key.
func (l layout) place(topic string, key []byte) kafka.Partition {
	p := kafka.Partition{Topic: topic}
	if n := len(l[topic].partitions); n > 1 {
		// The only error would be the key's own, and bytes always encode.
		p.Index, _ = murmur2.Partition(&sarama.ProducerMessage{Key: sarama.ByteEncoder(key)}, int32(n))
	}
	return p
}
