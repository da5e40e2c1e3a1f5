package service

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenure/tenure/api"
)

// A pool is a bounded number of slots or bytes, given out in the order of asking.
type pool struct {
	size  int64
	free  *semaphore.Weighted
	cause string // of a refusal

	used, waiting atomic.Int64
	refused       atomic.Int64 // when, in Unix nanoseconds
}

func newPool(size int, cause string) *pool {
	return &pool{size: int64(size), free: semaphore.NewWeighted(int64(size)), cause: cause}
}

// take returns api.ErrOverloaded unless it gets n within the time, and before ctx ends.
func (p *pool) take(ctx context.Context, n int64, wait time.Duration) error {
	if !p.free.TryAcquire(n) {
		p.waiting.Add(1)
		defer p.waiting.Add(-1)
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		if p.free.Acquire(ctx, n) != nil {
			p.refused.Store(time.Now().UnixNano())
			err := api.ErrOverloaded.Errorf("%s; try again shortly, or try another node", p.cause)
			err.RetryAfter = api.Duration(time.Second)
			return err
		}
	}
	p.used.Add(n)
	return nil
}

func (p *pool) give(n int64) {
	p.used.Add(-n)
	p.free.Release(n)
}

// A share is what a request has taken from a pool.
type share struct {
	pool *pool
	n    int64
}

// wanted says whether another request waits for the share's pool, or has just been refused by it.
func (s share) wanted() bool {
	return s.pool.waiting.Load() > 0 || time.Since(time.Unix(0, s.pool.refused.Load())) < time.Second
}
