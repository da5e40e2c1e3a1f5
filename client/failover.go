package client

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/backoff"
)

// maxHedgeDelay is how long a node may be silent before the next is asked too.
const maxHedgeDelay = 500 * time.Millisecond

// endpoints is the nodes' URLs, and which of them to ask first.
type endpoints struct {
	urls  []string
	first atomic.Int64
}

// skip has the next call start at another node.
func (e *endpoints) skip(node int) {
	e.first.CompareAndSwap(int64(node), int64((node+1)%len(e.urls)))
}

// failover asks one node after another, until one settles the request or time is up.
//
// A frozen node cannot be told from a slow one, so a silent node is not given
// up: the next is asked as well, and the first to settle the request wins. That
// is safe because all attempts carry one request id. A node has at most one
// attempt under way.
//
// The nodes are told to give up at a cutoff a little before the deadline, and
// no attempt starts after it. So without a quorum the caller still hears from
// them that a write was not applied, where hanging up would leave it unknown.
func (c *Client) failover(ctx context.Context, r *request, deadline time.Time) (*reply, error) {
	budget := time.Until(deadline)
	if ctx.Err() != nil || budget <= 0 {
		return nil, newOutcome(c, r).failure(ctx)
	}
	cutoff := deadline.Add(-min(budget/5, time.Second))
	// A large transaction takes longer, and each further attempt would put all of it in the log again.
	mebibytes := len(r.body) >> 20
	hedgeDelay := min(budget/time.Duration(len(c.nodes.urls)+1), maxHedgeDelay*time.Duration(1+mebibytes))

	attempts, outcome := newAttemptSet(c, r), newOutcome(c, r)
	nextStart, expiry := time.NewTimer(hedgeDelay), time.NewTimer(budget)
	defer nextStart.Stop()
	defer expiry.Stop()
	pause := newBackoff()

	attempts.start(ctx, cutoff)
	for over := false; !over; {
		select {
		case <-nextStart.C:
			if !outcome.permanent && time.Now().Before(cutoff) && attempts.start(ctx, cutoff) {
				nextStart.Reset(hedgeDelay)
			}
			over = attempts.running == 0
		case a := <-attempts.ended:
			attempts.finish(a)
			outcome.add(a)
			var wait time.Duration
			if attempts.started >= len(c.nodes.urls) {
				asked := max(outcome.retryAfter(), 0)
				wait = max(pause.Next(), asked+rand.N(asked/2+1)) // Clients that were refused together come back apart.
			}
			nextStart.Reset(wait)
			spent := outcome.permanent || attempts.exhausted() || time.Until(cutoff) <= wait
			over = outcome.settled != nil || (spent && attempts.running == 0)
		case <-expiry.C:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
	attempts.cancelAll(outcome)
	return outcome.result(ctx)
}

// attemptSet is the attempts of one request that are under way.
type attemptSet struct {
	client   *Client
	request  *request
	ended    chan attempt
	cancels  []context.CancelFunc // by node; nil where none is under way
	excluded []bool               // by node: not to be asked again
	next     int
	running  int
	started  int
}

func newAttemptSet(c *Client, r *request) *attemptSet {
	n := len(c.nodes.urls)
	return &attemptSet{
		client:   c,
		request:  r,
		ended:    make(chan attempt, n),
		cancels:  make([]context.CancelFunc, n),
		excluded: make([]bool, n),
		next:     int(c.nodes.first.Load()),
	}
}

// start begins an attempt on the next node that is free, if there is one.
func (s *attemptSet) start(ctx context.Context, cutoff time.Time) bool {
	for range s.cancels {
		node := s.next
		s.next = (s.next + 1) % len(s.cancels)
		if s.cancels[node] != nil || s.excluded[node] {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		s.cancels[node] = cancel
		s.running++
		s.started++
		go func() { s.ended <- s.client.try(ctx, s.request, node, cutoff) }()
		return true
	}
	return false
}

// finish accounts for an attempt that has ended. A stream takes its context with it.
func (s *attemptSet) finish(a attempt) {
	cancel := s.cancels[a.node]
	s.cancels[a.node], s.excluded[a.node] = nil, a.notANode || s.request.once
	s.running--
	if a.reply != nil && a.reply.stream != nil {
		a.reply.stream = newStream(a.reply.stream, cancel)
	} else {
		cancel()
	}
}

func (s *attemptSet) exhausted() bool {
	for _, excluded := range s.excluded {
		if !excluded {
			return false
		}
	}
	return true
}

// cancelAll cuts off the attempts that are under way, and waits to learn whether each was sent.
func (s *attemptSet) cancelAll(o *outcome) {
	for node, cancel := range s.cancels {
		if cancel != nil {
			cancel()
			s.client.nodes.skip(node)
		}
	}
	for s.running > 0 {
		a := <-s.ended
		s.finish(a)
		if a.reply != nil && a.reply.stream != nil {
			_ = a.reply.stream.Close()
			a = attempt{node: a.node, fault: context.Canceled}
		}
		o.add(a)
	}
}

// newBackoff spaces out the retries of one call.
func newBackoff() backoff.Backoff {
	return backoff.Backoff{Min: 8 * time.Millisecond, Max: 300 * time.Millisecond}
}
