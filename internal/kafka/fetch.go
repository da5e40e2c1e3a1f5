package kafka

import (
	"fmt"
	"iter"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"
)

// ErrOffsetGone means that a partition does not hold the offset: it has
// expired, or the topic was truncated or recreated.
const ErrOffsetGone = sarama.ErrOffsetOutOfRange

const (
	// A broker exceeds these limits only to return a first batch that is larger.
	partitionFetchBytes = 1 << 20
	fetchBytes          = 8 << 20
	// fetchVersion is the newest that names topics, as Kafka 2.8 and later all accept.
	fetchVersion = 12
	maxFetchWait = 3 * time.Second
)

// Fetch fetches once for each cursor, with one request to each broker. A broker
// that has nothing new waits a few seconds for it, so a cursor may stay where it was.
func (c *Client) Fetch(cursors ...*Cursor) error {
	byLeader := map[*sarama.Broker][]*Cursor{}
	for _, cursor := range cursors {
		leader, err := c.Leader(cursor.Topic, cursor.Index)
		if err != nil {
			return c.explain(fmt.Errorf("find the leader of %s: %w", cursor.Partition, err))
		}
		byLeader[leader] = append(byLeader[leader], cursor)
	}
	var fetches errgroup.Group
	for leader, led := range byLeader {
		if len(byLeader) == 1 {
			return c.explain(c.fetchFrom(leader, led))
		}
		fetches.Go(func() error { return c.fetchFrom(leader, led) })
	}
	return c.explain(fetches.Wait())
}

func (c *Client) fetchFrom(broker *sarama.Broker, cursors []*Cursor) error {
	request := &sarama.FetchRequest{
		Version:      fetchVersion,
		Isolation:    sarama.ReadCommitted,
		MinBytes:     1,
		MaxBytes:     fetchBytes,
		MaxWaitTime:  int32(min(maxFetchWait, c.timeout/2).Milliseconds()),
		SessionEpoch: -1, // No session: a broker has room for only a thousand.
	}
	const anyLeaderEpoch = -1
	for _, cursor := range cursors {
		request.AddBlock(cursor.Topic, cursor.Index, cursor.next, partitionFetchBytes, anyLeaderEpoch)
	}
	reply, err := broker.Fetch(request)
	if err == nil && reply.ErrorCode != 0 {
		err = sarama.KError(reply.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("fetch from %s: %w", broker.Addr(), err)
	}
	for _, cursor := range cursors {
		block := reply.GetBlock(cursor.Topic, cursor.Index)
		if block == nil { // The broker is throttling us.
			continue
		}
		if err := cursor.absorb(block); err != nil {
			return fmt.Errorf("fetch %s at offset %d: %w", cursor.Partition, cursor.next, err)
		}
	}
	return nil
}

// Advance is Fetch for starved cursors whose records are known to exist. It
// returns once one of them has moved, and fails if none does within the timeout.
func (c *Client) Advance(cursors ...*Cursor) error {
	position := func() (sum int64) {
		for _, cursor := range cursors {
			sum += cursor.next
		}
		return sum
	}
	before, deadline := position(), time.Now().Add(c.timeout)
	for time.Now().Before(deadline) {
		if err := c.Fetch(cursors...); err != nil || position() > before {
			return err
		}
	}
	return fmt.Errorf("nothing of %s past offset %d became readable in %s; a transaction there may still be open",
		cursors[0].Partition, cursors[0].next, c.timeout)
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
