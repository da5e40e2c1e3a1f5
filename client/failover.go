package client

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// maxPatience is how long a node may be silent before the next is asked too.
const maxPatience = 500 * time.Millisecond

// endpoints is the nodes' URLs, and which of them to ask first.
type endpoints struct {
	urls  []string
	first atomic.Int64
}

// shun has the next call start at another node.
func (e *endpoints) shun(node int) {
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
		return nil, newVerdict(c, r).failure(ctx)
	}
	cutoff := deadline.Add(-min(budget/5, time.Second))
	patience := min(budget/time.Duration(len(c.nodes.urls)+1), maxPatience)

	fleet, verdict := newFleet(c, r), newVerdict(c, r)
	launch, expiry := time.NewTimer(patience), time.NewTimer(budget)
	defer launch.Stop()
	defer expiry.Stop()
	var pause backoff

	fleet.launch(ctx, cutoff)
	for over := false; !over; {
		select {
		case <-launch.C:
			if !verdict.hopeless && time.Now().Before(cutoff) && fleet.launch(ctx, cutoff) {
				launch.Reset(patience)
			}
			over = fleet.flying == 0
		case a := <-fleet.landed:
			fleet.land(a)
			verdict.add(a)
			var wait time.Duration
			if fleet.launched >= len(c.nodes.urls) {
				wait = max(pause.next(), jitter(verdict.retryAfter()))
			}
			launch.Reset(wait)
			spent := verdict.hopeless || fleet.exhausted() || time.Until(cutoff) <= wait
			over = verdict.settled != nil || (spent && fleet.flying == 0)
		case <-expiry.C:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
	fleet.recall(verdict)
	return verdict.result(ctx)
}

// fleet is the attempts of one request that are under way.
type fleet struct {
	client   *Client
	request  *request
	landed   chan attempt
	cancels  []context.CancelFunc // by node; nil where none is under way
	retired  []bool               // by node: not to be asked again
	next     int
	flying   int
	launched int
}

func newFleet(c *Client, r *request) *fleet {
	n := len(c.nodes.urls)
	return &fleet{
		client:  c,
		request: r,
		landed:  make(chan attempt, n),
		cancels: make([]context.CancelFunc, n),
		retired: make([]bool, n),
		next:    int(c.nodes.first.Load()),
	}
}

// launch starts an attempt on the next node that is free, if there is one.
func (f *fleet) launch(ctx context.Context, cutoff time.Time) bool {
	for range f.cancels {
		node := f.next
		f.next = (f.next + 1) % len(f.cancels)
		if f.cancels[node] != nil || f.retired[node] {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		f.cancels[node] = cancel
		f.flying++
		f.launched++
		go func() { f.landed <- f.client.try(ctx, f.request, node, cutoff) }()
		return true
	}
	return false
}

// land accounts for an attempt that has ended. A stream takes its context with it.
func (f *fleet) land(a attempt) {
	cancel := f.cancels[a.node]
	f.cancels[a.node], f.retired[a.node] = nil, a.foreign || f.request.once
	f.flying--
	if a.reply != nil && a.reply.stream != nil {
		a.reply.stream = newStream(a.reply.stream, cancel)
	} else {
		cancel()
	}
}

func (f *fleet) exhausted() bool {
	for _, retired := range f.retired {
		if !retired {
			return false
		}
	}
	return true
}

// recall cuts off the attempts that are under way, and waits to learn whether each was sent.
func (f *fleet) recall(v *verdict) {
	for node, cancel := range f.cancels {
		if cancel != nil {
			cancel()
			f.client.nodes.shun(node)
		}
	}
	for f.flying > 0 {
		a := <-f.landed
		f.land(a)
		if a.reply != nil && a.reply.stream != nil {
			_ = a.reply.stream.Close()
			a = attempt{node: a.node, fault: context.Canceled}
		}
		v.add(a)
	}
}

// backoff spaces retries out, from about 5 ms to about 250 ms.
type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, 4*time.Millisecond), 200*time.Millisecond)
	return jitter(b.last)
}

// jitter lengthens a wait by up to half, so that a crowd of clients spreads out.
func jitter(d time.Duration) time.Duration { return d + rand.N(max(d, 0)/2+1) }
