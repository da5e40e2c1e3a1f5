package replica

import (
	"errors"
	"io/fs"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/datadir"
	"github.com/tenure/tenure/node/internal/raftstore"
)

// SeedIndex is the place in the log of the snapshot that Seed writes.
const SeedIndex = 1

func withStore(cfg raftstore.Config, use func(*raftstore.Store) error) error {
	cfg.Logger, cfg.Fail = hclog.NewNullLogger(), func(error) {}
	store, err := raftstore.Open(cfg)
	if err != nil {
		return err
	}
	return errors.Join(use(store), store.Close())
}

// Replay gives an FSM all that a stopped node has, and returns where its log ends.
// Alone, a node cannot tell which entries were committed, so they are all applied.
// The node's data stays as it is.
func Replay(dir *datadir.Dir, fsm raft.FSM) (last raftstore.Position, _ error) {
	if _, err := os.Stat(dir.LogPath()); errors.Is(err, fs.ErrNotExist) {
		return last, nil // The node never found its cluster.
	}
	err := withStore(raftstore.Config{Dir: dir, ReadOnly: true}, func(store *raftstore.Store) error {
		snapshots, err := store.Snapshots.List()
		if err != nil {
			return err
		}
		if len(snapshots) > 0 {
			_, state, err := store.Snapshots.Open(snapshots[0].ID)
			if err != nil {
				return err
			}
			if err := fsm.Restore(state); err != nil {
				return err
			}
		}
		last = store.Log.Last()
		for index := store.Log.Snapshot().Index + 1; index <= last.Index; index++ {
			var entry raft.Log
			if err := store.Log.GetLog(index, &entry); err != nil {
				return err
			}
			fsm.Apply(&entry)
		}
		return nil
	})
	return last, err
}

// Seed starts the log of a new directory with an FSM's state, and with the
// directory's node as the only voter. Nodes that join are sent that snapshot.
func Seed(dir *datadir.Dir, fsm raft.FSM) error {
	state, err := fsm.Snapshot()
	if err != nil {
		return err
	}
	defer state.Release()
	return withStore(raftstore.Config{Dir: dir}, func(store *raftstore.Store) error {
		alone := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(dir.ID()), Address: raft.ServerAddress(dir.ID())}}}
		// The transport only spells the addresses, in a field that nothing reads.
		_, transport := raft.NewInmemTransport("")
		sink, err := store.Snapshots.Create(raft.SnapshotVersionMax, SeedIndex, 1, alone, SeedIndex, transport)
		if err != nil {
			return err
		}
		return state.Persist(sink)
	})
}
