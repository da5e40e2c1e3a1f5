package mirror

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
)

const (
	// heartbeat is how often an idle leader writes a checkpoint.
	heartbeat = 2 * time.Second
	maxRest   = 3 * time.Second
	// unrelatedAllowed is how many checkpoints of others' changes a mirror reads after one of its own, in case more follow.
	unrelatedAllowed = 3
	// largeCheckpoint is the number of offsets at which even the heartbeats are too much to read them all.
	largeCheckpoint = 256
)

// pace makes a mirror's traffic follow its own changes, not the cluster's. Every
// change anywhere brings a checkpoint, with the offsets of every route. A mirror
// that keeps reading those to no purpose rests between them, and then takes only the newest.
type pace struct {
	revision  uint64
	unrelated int
}

// mayRest is told of each checkpoint, and whether that brought the mirror anything.
func (p *pace) mayRest(checkpoint api.Checkpoint, brought bool) bool {
	idle, offsets := checkpoint.Revision == p.revision, 0
	p.revision = checkpoint.Revision
	for _, ofTopic := range checkpoint.Offsets {
		offsets += len(ofTopic)
	}
	switch {
	case brought:
		p.unrelated = 0
		return false
	case idle && offsets < largeCheckpoint:
		return false
	}
	p.unrelated++
	return p.unrelated > unrelatedAllowed
}

// rest returns when the mirror has records of its own, when a caller waits for a
// revision, or when it must look at the feed to stay well within StaleAfter.
func (s *session) rest(ctx context.Context) {
	ctx, wake := context.WithTimeout(ctx, min(maxRest, (s.config.StaleAfter-heartbeat)/2))
	defer wake()
	if !s.waiters.present(wake) {
		s.ahead.await(ctx)
	}
}

// waiters counts the callers of WaitFor.
type waiters struct {
	count atomic.Int32
	wake  atomic.Pointer[context.CancelFunc]
}

func (w *waiters) enter() {
	w.count.Add(1)
	if wake := w.wake.Load(); wake != nil {
		(*wake)()
	}
}

func (w *waiters) leave() { w.count.Add(-1) }

// present reports whether anyone waits. Whoever comes later calls wake.
func (w *waiters) present(wake context.CancelFunc) bool {
	w.wake.Store(&wake)
	return w.count.Load() > 0
}
