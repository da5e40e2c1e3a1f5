package main

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/internal/testutil/wait"
)

// longPatience bounds a step whose work grows with the data.
const longPatience = 10 * time.Minute

func patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), wait.Patience)
}

// An operation is one call to a cluster.
type operation func(context.Context) error

// A crowd is callers that each repeat an operation, as fast as it returns.
type crowd struct {
	callers  *errgroup.Group
	cancel   context.CancelFunc
	stopping atomic.Bool
	failed   atomic.Bool
	done     atomic.Int64
}

func (t *trial) startCrowd(callers int, op operation) *crowd {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	c := &crowd{cancel: cancel}
	c.callers, ctx = errgroup.WithContext(ctx)
	for range callers {
		c.callers.Go(func() error {
			// Callers that shared a context would contend for its lock.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			for !c.stopping.Load() {
				if err := op(ctx); err != nil {
					c.failed.Store(true)
					return err
				}
				c.done.Add(1)
			}
			return nil
		})
	}
	return c
}

// stop lets the calls under way finish. It fails if any call did.
func (c *crowd) stop() (done int, err error) {
	c.stopping.Store(true)
	defer time.AfterFunc(wait.Patience, c.cancel).Stop()
	err = c.callers.Wait()
	return int(c.done.Load()), err
}

// A burst is some operations, and what they cost.
type burst struct {
	done               int
	began              time.Time
	took               time.Duration
	nodeCPU, clientCPU time.Duration
}

func (b burst) rate() float64 { return float64(b.done) / b.took.Seconds() }

// saturate runs a crowd for one round.
func (t *trial) saturate(callers int, op operation) burst {
	return t.meter(func() int {
		c := t.startCrowd(callers, op)
		time.Sleep(t.duration)
		done, err := c.stop()
		t.must(err)
		if done == 0 {
			t.Fatalf("no call was made in %v; give a longer -duration", t.duration)
		}
		return done
	})
}

// meter times work, which returns how many operations it did.
func (t *trial) meter(work func() int) burst {
	nodes, own := t.nodeCPU(), t.ownCPU()
	began := time.Now()
	done := work()
	return burst{done, began, time.Since(began), t.nodeCPU() - nodes, t.ownCPU() - own}
}

// saturateWrites also checks that each acknowledged write took a revision.
func (t *trial) saturateWrites(s store, callers int, write operation) burst {
	before, _ := t.state(s)
	b := t.saturate(callers, write)
	if after, _ := t.state(s); after-before < uint64(b.done) {
		t.Fatalf("%d writes were acknowledged, but the revision rose by %d", b.done, after-before)
	}
	return b
}

// A stream starts writes at a steady rate, whether or not earlier ones have
// returned. So a stall delays many writes, and not only the one that met it.
type stream struct {
	stopPacing, abandon context.CancelFunc
	writers             sync.WaitGroup

	mu      sync.Mutex
	acks    []ack
	failure error // the first
}

// An ack is an acknowledged write.
type ack struct {
	key         int
	revision    uint64
	sent, acked time.Time
}

// startStream writes consecutive keys from first, and at least that one.
func (t *trial) startStream(to store, rate, first int) *stream {
	writing, abandon := context.WithCancel(context.Background())
	t.Cleanup(abandon)
	pacing, stopPacing := context.WithCancel(writing)
	s := &stream{stopPacing: stopPacing, abandon: abandon}
	s.writers.Go(func() {
		began := time.Now()
		for n := 0; n == 0 || pacing.Err() == nil; n++ {
			s.writers.Go(func() {
				ctx, cancel := context.WithTimeout(writing, wait.Patience)
				defer cancel()
				sent := time.Now()
				revision, err := t.data.write(ctx, to, first+n)
				s.note(ack{first + n, revision, sent, time.Now()}, err)
			})
			time.Sleep(time.Until(began.Add(time.Duration(n+1) * time.Second / time.Duration(rate))))
		}
	})
	return s
}

func (s *stream) note(a ack, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.acks = append(s.acks, a)
	} else if s.failure == nil {
		s.failure = err
	}
}

// firstSentAfter returns the first write to be acknowledged, of those sent after the moment.
func (s *stream) firstSentAfter(moment time.Time) (ack, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.acks, func(a ack) bool { return a.sent.After(moment) }); i >= 0 {
		return s.acks[i], true
	}
	return ack{}, false
}

// stop lets the writes under way finish. It fails if any write did.
func (s *stream) stop() ([]ack, error) {
	s.stopPacing()
	s.writers.Wait()
	return s.acks, s.failure
}
