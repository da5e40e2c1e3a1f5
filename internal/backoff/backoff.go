// Package backoff spaces out the attempts of a retry loop.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tenure/tenure/internal/ctxtime"
)

// Backoff gives pauses that double from Min to Max. Each is shortened by up to
// half, at random, so that a fleet does not retry in step.
type Backoff struct {
	Min, Max time.Duration
	last     time.Duration
}

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.Min), b.Max)
	return b.last - rand.N(b.last/2+1)
}

// Sleep waits for the next pause, and reports whether ctx is still live.
func (b *Backoff) Sleep(ctx context.Context) bool { return ctxtime.Sleep(ctx, b.Next()) }

// Reset starts again from Min.
func (b *Backoff) Reset() { b.last = 0 }
