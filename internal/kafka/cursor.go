package kafka

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// Record is a committed record. Key and Value share memory with the rest of
// their fetch: copy what you keep.
type Record struct {
	Offset int64
	Key    []byte
	// Value is nil in a tombstone.
	Value []byte
	// Millis is its timestamp, in Unix time.
	Millis int64
}

func (r Record) size() int {
	const overhead = 64
	return overhead + len(r.Key) + len(r.Value)
}

// Cursor is a position in a partition, with the records that were fetched from
// there and not yet taken.
//
// sarama's consumer hides transaction markers and aborted records, so its user
// cannot tell "there is nothing more before offset N" from "it has not come
// yet". A Cursor steps over them, and its Offset settles that.
type Cursor struct {
	Partition
	// Urgent, if set, picks the records that HoldsUrgent looks for, by their keys.
	Urgent func(key []byte) bool

	queue []Record
	// bytes is the size of the queue, and urgentEnd the offset after its last urgent record.
	bytes     int
	urgentEnd int64
	// next is where the next fetch starts.
	next int64
	// drained says that the last fetch brought all that could be read.
	drained        bool
	throttledUntil time.Time
}

// NewCursor returns a cursor at the offset.
func NewCursor(p Partition, offset int64) *Cursor { return &Cursor{Partition: p, next: offset} }

// Offset returns the cursor's position: every committed record before it has been taken.
func (c *Cursor) Offset() int64 {
	if len(c.queue) > 0 {
		return c.queue[0].Offset
	}
	return c.next
}

// Take returns the next record, if it has been fetched and lies before end.
func (c *Cursor) Take(end int64) (Record, bool) {
	if len(c.queue) == 0 || c.queue[0].Offset >= end {
		return Record{}, false
	}
	record := c.queue[0]
	c.bytes -= record.size()
	if c.queue = c.queue[1:]; len(c.queue) == 0 {
		c.queue = nil // An idle cursor must not pin its last fetch.
	}
	return record, true
}

// SkipTo passes over all that lies before the offset.
func (c *Cursor) SkipTo(offset int64) {
	for taken := true; taken; {
		_, taken = c.Take(offset)
	}
	c.next = max(c.next, offset)
}

// HoldsUrgent reports whether an urgent record has been fetched and not yet taken.
func (c *Cursor) HoldsUrgent() bool { return c.Offset() < c.urgentEnd }

// Starved reports whether the cursor needs a fetch to get any closer to end.
func (c *Cursor) Starved(end int64) bool { return len(c.queue) == 0 && c.next < end }

// absorb queues the committed records of one reply, and moves past all else in it.
func (c *Cursor) absorb(block *sarama.FetchResponseBlock) error {
	if block.Err != sarama.ErrNoError {
		return block.Err
	}
	if len(block.RecordsSet) == 0 {
		c.next = max(c.next, endOfEmptyBatches(block))
	}
	// The broker lists where each aborted transaction begins. It lasts until its producer's next marker.
	ahead := slices.SortedFunc(slices.Values(block.AbortedTransactions), func(a, b *sarama.AbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch == nil {
			return fmt.Errorf("the records at offset %d are in the format of Kafka before 0.11, which Tenure never writes", c.next)
		}
		if batch.PartialTrailingRecord {
			c.next = max(c.next, batch.FirstOffset)
			break
		}
		for len(ahead) > 0 && ahead[0].FirstOffset <= batch.LastOffset() {
			aborting[ahead[0].ProducerID] = true
			ahead = ahead[1:]
		}
		switch {
		case batch.Control:
			delete(aborting, batch.ProducerID)
		case !batch.IsTransactional || !aborting[batch.ProducerID]:
			for _, r := range batch.Records {
				// A reply starts with the whole batch that holds the offset asked for.
				if offset := batch.FirstOffset + r.OffsetDelta; offset >= c.next {
					c.enqueue(Record{offset, r.Key, r.Value, timestamp(batch, r).UnixMilli()})
				}
			}
		}
		c.next = max(c.next, batch.LastOffset()+1)
	}
	c.drained = c.next >= block.LastStableOffset
	return nil
}

func timestamp(batch *sarama.RecordBatch, r *sarama.Record) time.Time {
	if batch.LogAppendTime {
		return batch.MaxTimestamp
	}
	return batch.FirstTimestamp.Add(r.TimestampDelta)
}

func (c *Cursor) enqueue(record Record) {
	c.queue = append(c.queue, record)
	c.bytes += record.size()
	if c.Urgent != nil && c.Urgent(record.Key) {
		c.urgentEnd = record.Offset + 1
	}
}

// endOfEmptyBatches returns the offset after a reply that holds only batches
// which compaction has emptied, or 0. sarama drops such batches and keeps their
// end in a private field; without it a cursor would fetch them for ever.
func endOfEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	field := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if field.Kind() != reflect.Pointer || field.IsNil() {
		return 0
	}
	return field.Elem().Int()
}
