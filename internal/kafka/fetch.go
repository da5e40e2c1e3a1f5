package kafka

import (
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// ErrOffsetGone means that a partition does not hold the offset: it has
// expired, or the topic was truncated or recreated.
const ErrOffsetGone = sarama.ErrOffsetOutOfRange

// ErrOverQuota means that a quota let nothing of a partition through. Kafka
// never delivers a batch of records that is more than ten seconds' worth.
var ErrOverQuota = errors.New("raise the consumer_byte_rate of this client")

var errThrottled = errors.New("reads are throttled by a Kafka quota; to catch up sooner, raise the consumer_byte_rate of this client")

const (
	// A broker exceeds these limits only to return a first batch that is larger.
	partitionFetchBytes = 1 << 20
	fetchBytes          = 8 << 20
	leastFetchBytes     = 16 << 10
	// fetchVersion is the newest that names topics, as Kafka 2.8 and later all accept.
	fetchVersion = 12
	maxFetchWait = 3 * time.Second
	// quotaWindow is a little longer than a broker remembers, by default, what a client has read.
	quotaWindow = 12 * time.Second
)

// fetch is one request to one broker. Only send may run beside the cursors' owner.
type fetch struct {
	broker  *sarama.Broker
	cursors []*Cursor
	request *sarama.FetchRequest
	reply   *sarama.FetchResponse
	err     error
}

// fetchWait is how long a broker that has nothing new holds a fetch.
func (c *Connector) fetchWait() time.Duration { return min(maxFetchWait, c.timeout/2) }

func (c *Client) newFetch(broker *sarama.Broker, cursors []*Cursor) *fetch {
	request := &sarama.FetchRequest{
		Version:      fetchVersion,
		Isolation:    sarama.ReadCommitted,
		MinBytes:     1,
		MaxBytes:     c.fetchLimit.Load(),
		MaxWaitTime:  int32(c.connector.fetchWait().Milliseconds()),
		SessionEpoch: -1, // No session: a broker has room for only a thousand.
	}
	const anyLeaderEpoch = -1
	for _, cursor := range cursors {
		request.AddBlock(cursor.Topic, cursor.Index, cursor.next, partitionFetchBytes, anyLeaderEpoch)
	}
	return &fetch{broker: broker, cursors: cursors, request: request}
}

func (f *fetch) send() {
	if f.reply, f.err = f.broker.Fetch(f.request); f.err == nil && f.reply.ErrorCode != 0 {
		f.err = sarama.KError(f.reply.ErrorCode)
	}
}

// absorb gives the cursors what a fetch brought.
func (c *Client) absorb(f *fetch) error {
	if f.err != nil {
		return c.explain(fmt.Errorf("fetch from %s: %w", f.broker.Addr(), f.err))
	}
	// A broker drops the whole of a reply that would exceed the quota, so under one a client must ask for less.
	throttle, limit := f.reply.ThrottleTime, f.request.MaxBytes
	if throttle > 0 {
		c.fetchLimit.Store(max(min(limit, partitionFetchBytes)/4, leastFetchBytes))
	} else {
		c.fetchLimit.Store(min(limit+limit/4, fetchBytes))
	}
	for _, cursor := range f.cursors {
		if cursor.drained = false; throttle > 0 {
			cursor.throttledUntil = time.Now().Add(throttle)
		}
		if block := f.reply.GetBlock(cursor.Topic, cursor.Index); block != nil {
			if err := cursor.absorb(block); err != nil {
				return fmt.Errorf("fetch %s at offset %d: %w", cursor.Partition, cursor.next, err)
			}
		}
	}
	return nil
}

func (c *Client) byLeader(cursors []*Cursor) (map[*sarama.Broker][]*Cursor, error) {
	groups := map[*sarama.Broker][]*Cursor{}
	for _, cursor := range cursors {
		leader, err := c.Leader(cursor.Topic, cursor.Index)
		if err != nil {
			return nil, fmt.Errorf("find the leader of %s: %w", cursor.Partition, err)
		}
		groups[leader] = append(groups[leader], cursor)
	}
	return groups, nil
}

// Fetch fetches once for each cursor, with one request to each broker. A broker
// that has nothing new waits a few seconds for it, so a cursor may stay where it was.
func (c *Client) Fetch(cursors ...*Cursor) error {
	groups, err := c.byLeader(cursors)
	var fetches []*fetch
	var sending sync.WaitGroup
	for leader, led := range groups {
		f := c.newFetch(leader, led)
		if fetches = append(fetches, f); len(fetches) == len(groups) {
			f.send()
		} else {
			sending.Go(f.send)
		}
	}
	sending.Wait()
	for i := 0; i < len(fetches) && err == nil; i++ {
		err = c.absorb(fetches[i])
	}
	return err
}

// Advance is Fetch for starved cursors whose records are known to exist. It returns once
// one of them has moved. It fails if none does within the timeout, not counting waits for a quota.
func (c *Client) Advance(cursors ...*Cursor) error {
	return c.advance(cursors, func(time.Time) error { return c.Fetch(cursors...) })
}

// advance takes steps until a cursor has moved. A step may wait until the time that it is given.
func (c *Client) advance(cursors []*Cursor, step func(deadline time.Time) error) error {
	position := func() (sum int64) {
		for _, cursor := range cursors {
			sum += cursor.next
		}
		return sum
	}
	began, before := time.Now(), position()
	for free := began; position() == before; {
		for _, cursor := range cursors {
			if !cursor.throttledUntil.After(free) {
				continue
			}
			if free = cursor.throttledUntil; time.Since(began) > quotaWindow || time.Until(free) > 2*quotaWindow {
				return fmt.Errorf("reads are throttled by a Kafka quota that lets nothing of %s past offset %d through; %w", cursor.Partition, cursor.next, ErrOverQuota)
			}
			if c.OnThrottle != nil {
				c.OnThrottle(errThrottled)
			}
		}
		deadline := free.Add(c.connector.timeout)
		if time.Now().After(deadline) {
			return fmt.Errorf("nothing of %s past offset %d became readable in %s; a transaction there may still be open",
				cursors[0].Partition, cursors[0].next, c.connector.timeout)
		}
		if err := step(deadline); err != nil {
			return err
		}
	}
	return nil
}

// Records yields the partition's committed records from one offset up to, but
// not including, another. An error is the last thing that it yields.
func (c *Client) Records(p Partition, from, to int64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for cursor := NewCursor(p, from); cursor.Offset() < to; {
			if record, ok := cursor.Take(to); ok {
				if !yield(record, nil) {
					return
				}
			} else if err := c.Advance(cursor); err != nil {
				yield(Record{}, err)
				return
			}
		}
	}
}

// FirstRecord returns a partition's oldest committed record, or nil, and its high
// watermark. It downloads a batch at a time, and must not run beside another fetch.
func (c *Client) FirstRecord(p Partition) (first *Record, end int64, err error) {
	start, err := c.Start(p)
	if err == nil {
		end, err = c.End(p)
	}
	if err != nil {
		return nil, 0, err
	}
	defer c.fetchLimit.Store(c.fetchLimit.Swap(1))
	for record, err := range c.Records(p, start, end) {
		return &record, end, err
	}
	return nil, end, nil
}
