// Package batch lets waiting callers share one slow operation: a Raft entry, a
// round of heartbeats, or a call to the leader. There is no timer. A caller that finds a
// flush free goes at once, alone, and those that arrive meanwhile go together.
//
// It imports only api.
package batch

import (
	"context"
	"slices"
	"sync"

	"github.com/tenure/tenure/api"
)

// Do fails with one of these, or with the error of the flush. Their codes tell
// a caller whether the item may have had its effect.
var (
	errFull       = api.ErrOverloaded.Errorf("too many requests are waiting for the Raft log; try again shortly")
	errNotFlushed = api.ErrNoLeader.Errorf("the request did not reach the Raft log")
	errAbandoned  = api.ErrOutcomeUnknown.Errorf("the leader did not answer in time")
)

// Limits bounds a queue. Items are measured by the size that Do is given.
type Limits struct {
	// Flushes is how many flushes may run at once.
	Flushes int
	// FlushSize bounds one flush, except that a larger item goes by itself.
	FlushSize int
	// QueueSize bounds what waits.
	QueueSize int
}

// Queue hands its items to a flush that begins after they arrived.
type Queue[In, Out any] struct {
	limits Limits
	flush  func(context.Context, []In) ([]Out, error)

	mu      sync.Mutex
	arrived sync.Cond
	waiting []*item[In, Out]
	size    int
	closed  bool
}

type item[In, Out any] struct {
	in               In
	size             int
	taken, withdrawn bool // guarded by Queue.mu

	done chan struct{}
	out  Out
	err  error
}

// New returns a queue, which does nothing until Run. Unless it fails, flush
// returns one result for each item, in order.
func New[In, Out any](limits Limits, flush func(context.Context, []In) ([]Out, error)) *Queue[In, Out] {
	q := &Queue[In, Out]{limits: limits, flush: flush}
	q.arrived.L = &q.mu
	return q
}

// Run flushes until ctx ends, and then fails all that waits or comes later.
func (q *Queue[In, Out]) Run(ctx context.Context) {
	var flushers sync.WaitGroup
	for range q.limits.Flushes {
		flushers.Go(func() {
			for items := q.take(ctx); items != nil; items = q.take(ctx) {
				q.answer(ctx, items)
			}
		})
	}
	<-ctx.Done()
	q.close()
	flushers.Wait()
}

// Do waits for a flush to take the item, and returns its result.
func (q *Queue[In, Out]) Do(ctx context.Context, in In, size int) (Out, error) {
	var none Out
	it := &item[In, Out]{in: in, size: size, done: make(chan struct{})}
	if err := q.add(it); err != nil {
		return none, err
	}
	select {
	case <-it.done:
		return it.out, it.err
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if it.taken {
		return none, errAbandoned
	}
	it.withdrawn = true
	return none, errNotFlushed
}

func (q *Queue[In, Out]) add(it *item[In, Out]) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return errNotFlushed
	case q.size+it.size > q.limits.QueueSize:
		return errFull
	}
	q.waiting = append(q.waiting, it)
	q.size += it.size
	q.arrived.Signal()
	return nil
}

// take waits for the items of the next flush. It returns nil once ctx has ended,
// even before close, so that what waits is known not to have been flushed.
func (q *Queue[In, Out]) take(ctx context.Context) (items []*item[In, Out]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for size := 0; ctx.Err() == nil; {
		if len(items) > 0 && (len(q.waiting) == 0 || size+q.waiting[0].size > q.limits.FlushSize) {
			break
		}
		if len(q.waiting) == 0 {
			q.arrived.Wait()
			continue
		}
		it := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		q.size -= it.size
		if !it.withdrawn {
			it.taken = true
			items = append(items, it)
			size += it.size
		}
	}
	return items
}

func (q *Queue[In, Out]) answer(ctx context.Context, items []*item[In, Out]) {
	ins := make([]In, len(items))
	for i, it := range items {
		ins[i] = it.in
	}
	outs, err := q.flush(ctx, ins)
	for i, it := range items {
		if it.err = err; err == nil {
			it.out = outs[i]
		}
		close(it.done)
	}
}

func (q *Queue[In, Out]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, it := range q.waiting {
		it.err = errNotFlushed
		close(it.done)
	}
	q.waiting = nil
	q.arrived.Broadcast()
}

// NewGrouped returns a queue whose callers each bring a group of items, which stay together.
func NewGrouped[In, Out any](limits Limits, flush func(context.Context, []In) ([]Out, error)) *Queue[[]In, []Out] {
	return New(limits, func(ctx context.Context, groups [][]In) ([][]Out, error) {
		outs, err := flush(ctx, slices.Concat(groups...))
		if err != nil {
			return nil, err
		}
		grouped := make([][]Out, len(groups))
		for i, group := range groups {
			grouped[i], outs = outs[:len(group):len(group)], outs[len(group):]
		}
		return grouped, nil
	})
}

// Shared is a queue whose callers bring nothing, and all get the same answer.
type Shared[Out any] struct{ queue *Queue[struct{}, Out] }

// NewShared returns a queue in which at most limit callers wait for the next call of do.
func NewShared[Out any](limit int, do func(context.Context) (Out, error)) Shared[Out] {
	limits := Limits{Flushes: 1, FlushSize: limit, QueueSize: limit}
	return Shared[Out]{New(limits, func(ctx context.Context, callers []struct{}) ([]Out, error) {
		out, err := do(ctx)
		outs := make([]Out, len(callers))
		for i := range outs {
			outs[i] = out
		}
		return outs, err
	})}
}

// Run is [Queue.Run].
func (s Shared[Out]) Run(ctx context.Context) { s.queue.Run(ctx) }

// Do returns the answer of a call that began after Do did.
func (s Shared[Out]) Do(ctx context.Context) (Out, error) { return s.queue.Do(ctx, struct{}{}, 1) }
