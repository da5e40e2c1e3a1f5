package raftstore

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestAReadOnlyStoreLeavesWhatACrashLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	check(f.Log.StoreLogs(entries(1, 1, 5, 0)))
	installed, unfinished := f.createSnapshot(Position{2, 9}), f.createSnapshot(Position{2, 10})
	f.beforeWrite = func() error { return syscall.EIO }
	if installed.Close() == nil {
		t.Fatal("Close succeeded")
	}
	f.close()
	before := must(os.ReadFile(f.dir.LogPath()))

	f.Store = must(Open(Config{Dir: f.dir, Logger: hclog.NewNullLogger(), ReadOnly: true}))
	if f.span() != [2]uint64{} || f.Log.Last() != (Position{2, 9}) {
		t.Errorf("the log spans %v, and ends at %v", f.span(), f.Log.Last())
	}
	if f.Log.StoreLogs(entries(2, 10, 10, 0)) == nil {
		t.Error("StoreLogs succeeded")
	}
	f.close()
	if !bytes.Equal(must(os.ReadFile(f.dir.LogPath())), before) {
		t.Error("raft.db has changed")
	}
	if _, err := os.Stat(filepath.Join(f.dir.SnapshotPath(), unfinished.ID()+unfinishedSuffix)); err != nil {
		t.Errorf("the unfinished snapshot: %v", err)
	}
}
