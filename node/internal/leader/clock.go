package leader

import (
	"context"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/ctxtime"
)

// longestStep is the most that a clock advances between two readings.
const longestStep = 500 * time.Millisecond

// clock is the leader clock of [fsm.Silences] during one term. It stands still
// while the process is frozen, when nobody could renew a lease: unless the others
// are a majority, this node leads on afterwards. It never runs fast, so that is safe.
type clock struct {
	mu      sync.Mutex
	reading time.Duration
	readAt  time.Time
}

func newClock(start time.Duration) *clock { return &clock{reading: start, readAt: time.Now()} }

func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := time.Now()
	c.reading, c.readAt = c.reading+min(at.Sub(c.readAt), longestStep), at
	return c.reading
}

// run reads the clock often enough for it to lose no time while the process runs.
func (c *clock) run(ctx context.Context) {
	for ctxtime.Sleep(ctx, longestStep/2) {
		c.now()
	}
}
