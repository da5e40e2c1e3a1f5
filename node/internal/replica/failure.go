package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/raftstore"
)

const (
	diskPoll = 250 * time.Millisecond
	// stalledAfter is how long one write may take before a leader gives way.
	stalledAfter = 3 * time.Second
	// defaultHungAfter is how long before any node stops.
	defaultHungAfter = 30 * time.Second
)

// watchDisk acts on a write that does not return. Raft sends heartbeats from
// goroutines that never touch the disk, so such a leader would keep its place
// while committing nothing (hashicorp/raft#503).
//
// It counts its own ticks instead of reading the clock, so that a process that
// was suspended in the middle of a write does not blame the disk.
func (r *Replica) watchDisk(dir string, hungAfter time.Duration) {
	var watched uint64
	var waited time.Duration
	for waited < hungAfter {
		began := r.writeBegan.next()
		if _, busy := r.store.Writing(); !busy && waited == 0 {
			select {
			case <-began:
			case <-r.closed:
			}
		}
		select {
		case <-time.After(diskPoll):
		case <-r.closed:
			return
		}
		if write, busy := r.store.Writing(); busy && write == watched {
			waited += diskPoll
		} else {
			watched, waited = write, 0
		}
		stalled := waited >= stalledAfter
		if was := r.transport.muted.Swap(stalled); stalled && !was {
			r.log.Warn("a write to disk is stalled; this node cannot lead until it returns", "dir", dir, "waited", waited)
		}
	}
	r.stop(fmt.Errorf("a write to the data directory %s has hung for %v: check the disk, then start the node again", dir, waited))
	close(r.hung)
}

// haltingStore ends the calling goroutine where raft would panic: when it
// cannot read an entry that it must apply, or save its term or vote. By then the
// replica is shutting down. Raft's deferred calls still run, so its goroutines
// are accounted for, and calls and futures are answered with a failure.
type haltingStore struct {
	*raftstore.Log
	*raftstore.Stable
	ctx context.Context
}

func (s haltingStore) GetLog(index uint64, entry *raft.Log) error {
	err := s.Log.GetLog(index, entry)
	if err != nil && (s.ctx.Err() != nil || !errors.Is(err, raft.ErrLogNotFound)) {
		runtime.Goexit()
	}
	return err
}

func (s haltingStore) SetUint64(key []byte, n uint64) error {
	if s.Stable.SetUint64(key, n) != nil {
		runtime.Goexit()
	}
	return nil
}

func (s haltingStore) Set(key, value []byte) error {
	if s.Stable.Set(key, value) != nil {
		runtime.Goexit()
	}
	return nil
}

// checkedFSM stops the replica if a snapshot cannot be restored. Raft would
// carry on, with a log that no longer reaches back to the FSM's state.
type checkedFSM struct {
	raft.BatchingFSM
	fail func(error)
}

func (f checkedFSM) Restore(snapshot io.ReadCloser) error {
	err := f.BatchingFSM.Restore(snapshot)
	if err != nil {
		f.fail(fmt.Errorf("its snapshot cannot be restored: %w", err))
	}
	return err
}
