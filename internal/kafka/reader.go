package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// readAheadBytes is how much may lie untaken in the cursors of one broker before a Reader stops fetching ahead from it.
const readAheadBytes = 1 << 20

// A Reader fetches ahead for a fixed set of cursors: it keeps a fetch waiting at
// each of their leaders, so that records are at hand before they are asked for.
// Kafka answers a connection's requests in order, so it has connections of its own.
//
// The cursors change only inside its methods, which one goroutine must call. After an error, close it.
type Reader struct {
	client *Client
	lanes  []*lane
	// finished has room for a fetch of every lane.
	finished chan *lane
}

// lane is the cursors that one broker leads.
type lane struct {
	broker  *sarama.Broker
	cursors []*Cursor
	// fetch is nil unless one is under way or waits in finished.
	fetch *fetch
}

// NewReader finds the cursors' leaders. For onThrottle, see [Client].
func (c *Connector) NewReader(ctx context.Context, cursors []*Cursor, onThrottle func(error)) (*Reader, error) {
	client, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	client.OnThrottle = onThrottle
	groups, err := client.byLeader(cursors)
	if err != nil {
		client.Close()
		return nil, err
	}
	r := &Reader{client: client, finished: make(chan *lane, len(groups))}
	for leader, led := range groups {
		r.lanes = append(r.lanes, &lane{broker: leader, cursors: led})
	}
	return r, nil
}

// Close abandons the fetches that are under way.
func (r *Reader) Close() { r.client.Close() }

// Full reports whether the reader has stopped fetching ahead somewhere, until records are taken.
func (r *Reader) Full() bool { return slices.ContainsFunc(r.lanes, (*lane).full) }

func (l *lane) full() bool {
	total := 0
	for _, cursor := range l.cursors {
		total += cursor.bytes
	}
	return total >= readAheadBytes
}

// Poll gives the cursors what has arrived, and fetches ahead again. It does not wait.
func (r *Reader) Poll() error {
	for len(r.finished) > 0 {
		if err := r.finish(<-r.finished); err != nil {
			return err
		}
	}
	for _, l := range r.lanes {
		if l.fetch == nil && !l.full() {
			r.start(l, l.cursors)
		}
	}
	return nil
}

// Wait is Poll once a fetch has brought something. It returns early, with nothing done, when ctx ends.
func (r *Reader) Wait(ctx context.Context) error {
	select {
	case l := <-r.finished:
		if err := r.finish(l); err != nil {
			return err
		}
		return r.Poll()
	case <-ctx.Done():
		return nil
	}
}

// Advance is [Client.Advance] for some of the reader's cursors. Where a fetch is already waiting, it sends no other.
func (r *Reader) Advance(starved ...*Cursor) error {
	return r.client.advance(starved, func(deadline time.Time) error {
		for _, l := range r.lanes {
			if l.fetch == nil {
				if needed := slices.DeleteFunc(slices.Clone(l.cursors), func(c *Cursor) bool { return !slices.Contains(starved, c) }); len(needed) > 0 {
					r.start(l, needed)
				}
			}
		}
		select {
		case l := <-r.finished:
			return r.finish(l)
		case <-time.After(time.Until(deadline)):
			return nil
		}
	})
}

func (r *Reader) start(l *lane, cursors []*Cursor) {
	f := r.client.newFetch(l.broker, cursors)
	l.fetch = f
	go func() {
		for f.send(); f.idle(); {
			f.send()
		}
		r.finished <- l
	}()
}

func (r *Reader) finish(l *lane) error {
	f := l.fetch
	l.fetch = nil
	return r.client.absorb(f)
}

// idle reports whether the broker merely had nothing new.
func (f *fetch) idle() bool {
	if f.err != nil || f.reply.ThrottleTime > 0 {
		return false
	}
	for _, blocks := range f.reply.Blocks {
		for _, block := range blocks {
			if block.Err != sarama.ErrNoError || len(block.RecordsSet) > 0 || endOfEmptyBatches(block) > 0 {
				return false
			}
		}
	}
	return true
}
