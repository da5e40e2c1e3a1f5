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
//
// Enough is at least the size of the last snapshot, so that snapshots cost no
// more than the log however large the state grows. The log holds about twice
// that at most: what is new, and what the last snapshot left for followers.
type compactor struct {
	raft         *raft.Raft
	store        *raftstore.Store
	bytes        int64
	trailingLogs uint64
}

func (c *compactor) run(ctx context.Context, halted chan struct{}) {
	for ctxtime.Sleep(ctx, compactorPoll) {
		enough := max(c.bytes, c.store.Snapshots.Size())
		if c.store.Log.BytesSinceSnapshot(c.raft.AppliedIndex()) < enough {
			continue
		}
		conf := c.raft.ReloadableConfig()
		conf.TrailingLogs = min(c.trailingLogs, c.store.Log.NewestWithin(enough))
		err := c.raft.ReloadConfig(conf)
		if err == nil {
			err = await(c.raft.Snapshot(), halted)
		}
		// Raft logs why. A disk error has stopped the replica; the others pass.
		if err != nil {
			ctxtime.Sleep(ctx, time.Second)
		}
	}
}
