package service

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

const (
	// DefaultMaxWatches is the usual [Config.MaxWatches].
	DefaultMaxWatches = 10_000

	// A body or a reply up to this size is not counted. The limit on connections bounds those.
	uncountedBytes = 16 << 10
	// largeReplyBytes divides the replies, so that one value never waits behind whole pages.
	largeReplyBytes = 1 << 20
	// entryBytes is what an entry of a reply counts for, beside its key and its value.
	entryBytes = 64

	// A request waits this long for room for its reply, and for a slot as long as its timeout allows.
	replyWait = 2 * time.Second
	slotWait  = time.Minute

	// PieceBytes is what a caller must send or take within stallLimit, while
	// others want what the request holds. That is less than replyWait, so they get it in time.
	PieceBytes = 256 << 10
	stallLimit = time.Second
)

// capacity bounds what one class of requests holds. Each resource has a pool of
// its own, so that running out of one refuses only the requests that need it.
type capacity struct{ requests, bodies, replies, largeReplies, encoders, scans, dumps, watches *pool }

func newCapacity(watches int) *capacity {
	return &capacity{
		requests:     newPool(8192, "this node has too many requests in progress"),
		bodies:       newPool(256<<20, "this node has too many large requests in progress"),
		replies:      newPool(32<<20, "this node has too many replies waiting to be read"),
		largeReplies: newPool(64<<20, "this node has too many large replies waiting to be read"),
		// With many more at work, Raft and renewals would wait their turn for the CPU behind them all.
		encoders: newPool(runtime.GOMAXPROCS(0), "this node is busy with other large replies"),
		scans:    newPool(32, "this node is busy with other large reads"),
		dumps:    newPool(16, "this node is busy with other large reads"),
		watches:  newPool(watches, "this node has reached its --max-watches; many readers should follow Kafka instead"),
	}
}

func (r *Request) prioritize() {
	if !r.caller.local {
		r.capacity = r.service.priority
	}
}

func take(ctx context.Context, shares *[]share, p *pool, n int, wait time.Duration) error {
	s := share{p, min(int64(n), p.size)}
	if err := p.take(ctx, s.n, wait); err != nil {
		return err
	}
	*shares = append(*shares, s)
	return nil
}

func giveBack(shares *[]share) {
	for _, s := range *shares {
		s.pool.give(s.n)
	}
	*shares = nil
}

// admit takes each kind of slot once, however many calls the request makes.
func (r *Request) admit(ctx context.Context, cost cost) error {
	giveBack(&r.encoding) // The call may have to wait for the leader.
	switch cost {
	case free:
		return nil
	case dump:
		return take(ctx, &r.held, r.capacity.dumps, 1, slotWait)
	}
	if len(r.working) == 0 {
		if err := take(ctx, &r.working, r.capacity.requests, 1, 0); err != nil {
			return err
		}
	}
	if cost == scan && len(r.working) == 1 {
		return take(ctx, &r.working, r.capacity.scans, 1, slotWait)
	}
	return nil
}

// Receive makes room for that much of the request.
func (r *Request) Receive(ctx context.Context, bytes int) error {
	if bytes <= uncountedBytes {
		return nil
	}
	return take(ctx, &r.held, r.capacity.bodies, bytes, 0)
}

// Reserve makes room for that many more bytes of keys and values in the reply, and waits for a turn to encode them.
func (r *Request) Reserve(ctx context.Context, bytes int) error {
	giveBack(&r.encoding)
	if err := r.reserve(ctx, bytes, replyWait); err != nil || bytes <= uncountedBytes {
		return err
	}
	return take(ctx, &r.encoding, r.capacity.encoders, 1, slotWait)
}

func (r *Request) reserve(ctx context.Context, bytes int, wait time.Duration) (err error) {
	switch {
	case bytes <= uncountedBytes:
	case r.replyBytes+bytes > largeReplyBytes: // A reply may be reserved piece by piece.
		err = take(ctx, &r.held, r.capacity.largeReplies, bytes, wait)
	default:
		err = take(ctx, &r.held, r.capacity.replies, bytes, wait)
	}
	if err == nil {
		r.replyBytes += bytes
	}
	return err
}

// Fit makes room for a reply that exists already, and so cannot wait. What has
// been reserved covers twice as much, which is the most that encoding adds.
func (r *Request) Fit(bytes int) error {
	if bytes <= 2*r.replyBytes+uncountedBytes {
		return nil
	}
	err := r.reserve(context.Background(), bytes-r.replyBytes, 0)
	if err != nil && r.wrote {
		return api.ErrOutcomeUnknown.Errorf("the write has a result, but this node has no room to send it; retry under the same %s", api.HeaderIdempotencyKey)
	}
	return err
}

// Sending brackets each write of the reply, of at most PieceBytes. If the reader
// stalls while others want what the request holds, abort is called from another
// goroutine, and must make the write fail. It is never called after sent returns.
func (r *Request) Sending(abort func()) (sent func()) {
	giveBack(&r.encoding)
	giveBack(&r.working)
	return r.unlessStalled(abort)
}

// unlessStalled calls abort if the caller takes over stallLimit with a piece, and others want what the request holds.
func (r *Request) unlessStalled(abort func()) (moved func()) {
	if len(r.held) == 0 {
		return func() {}
	}
	done, ended := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(stallLimit, func() {
		defer close(ended)
		for !slices.ContainsFunc(r.held, share.wanted) {
			select {
			case <-done:
				return
			case <-time.After(stallLimit / 10):
			}
		}
		abort()
	})
	return func() {
		if !timer.Stop() {
			close(done)
			<-ended
		}
	}
}

// Release gives back all that the request holds. A stream calls it after each message, and goes on.
func (r *Request) Release() {
	giveBack(&r.working)
	giveBack(&r.encoding)
	giveBack(&r.held)
	r.replyBytes = 0
}

// PageBytes is the size at which a page ends, whatever its limit.
const PageBytes = 8 << 20

// PageLimit returns how many entries a page holds for a caller that asks for so many. 0 is the default.
func PageLimit(asked uint64) int { return int(min(cmp.Or(asked, 1000), 10_000)) }

// Page collects the start of a sequence, reserves room for it in the reply, and
// says whether more follows. The slice is never nil.
func Page[T any](ctx context.Context, r *Request, all iter.Seq[T], limit uint64, size func(T) int) (first []T, more bool, err error) {
	first = []T{}
	bytes := 0
	for v := range all {
		if more = len(first) == PageLimit(limit) || bytes >= PageBytes; more {
			break
		}
		first = append(first, v)
		bytes += size(v)
	}
	return first, more, r.Reserve(ctx, bytes+entryBytes*len(first))
}
