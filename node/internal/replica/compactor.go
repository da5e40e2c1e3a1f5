package replica

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const compactorPoll = 100 * time.Millisecond

// The compactor takes a snapshot whenever enough bytes have been logged. Raft
// by itself counts entries, and looks only every few minutes.
type compactor struct {
	raft         *raft.Raft
	tuning       *tuning
	store        *raftstore.Store
	snapshots    *snapshotStore
	writeBegan   *signal
	bytes        int64
	trailingLogs uint64
}

// enough returns how much log is written after a snapshot of the given size. It
// is a multiple of that size, so that snapshots cost a fraction of what the log
// does. But a restart replays it all, so for a large state the multiple falls to one.
func (c *compactor) enough(size int64) int64 {
	const multiple = 4
	return max(c.bytes, size, multiple*min(size, c.bytes))
}

func (c *compactor) run(ctx context.Context, halted chan struct{}) {
	for ctxtime.Sleep(ctx, compactorPoll) {
		began := c.writeBegan.next()
		_, writing := c.store.Writing()
		size, applied := c.store.Snapshots.Size(), c.raft.AppliedIndex()
		if c.store.Log.BytesSinceSnapshot(applied) < c.enough(size) {
			if !writing && applied >= c.store.Log.Last().Index { // Only a write can change that.
				select {
				case <-began:
				case <-ctx.Done():
				}
			}
			continue
		}
		trailing := min(c.trailingLogs, c.store.Log.NewestWithin(max(c.bytes, size)))
		err := c.tuning.change(c.raft, func(conf *raft.ReloadableConfig) { conf.TrailingLogs = trailing })
		if err == nil {
			c.snapshots.creating.Lock()
			err = await(c.raft.Snapshot(), halted)
			c.snapshots.creating.Unlock()
		}
		// Raft logs why. A disk error has stopped the replica; the others pass.
		if err != nil {
			ctxtime.Sleep(ctx, time.Second)
		}
	}
}
