package replica

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node/internal/datadir"
)

const howToReplace = "empty the data directory"

// flip changes one bit wherever a file holds marker, in place.
func flip(t *testing.T, path, marker string) {
	t.Helper()
	content := must(os.ReadFile(path))
	if !bytes.Contains(content, []byte(marker)) {
		t.Fatalf("%s does not hold %q", path, marker)
	}
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	for at := len(content); ; {
		if at = bytes.LastIndex(content[:at], []byte(marker)); at < 0 {
			return
		}
		must(file.WriteAt([]byte{marker[0] ^ 1}, int64(at)))
	}
}

func TestALeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := startCluster(t, 3)
	old := c.write("a")
	release := old.hangDisk(t)
	outcome := make(chan error, 1)
	go func() { outcome <- old.Barrier(t.Context()) }()
	c.write("b", old)
	release()
	if err := <-outcome; err == nil {
		t.Error("the old leader passed a Barrier")
	}
	c.wantEntries("a", "b")
}

func TestADiskThatStaysHungStopsTheNode(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.configure = func(cfg *Config) { cfg.hungAfter = stalledAfter }
	c.start(c.nodes...)
	n := c.write("a")
	n.hangDisk(t)
	_, err := n.Apply(t.Context(), []byte("b"))
	wantError(t, err, "has hung")
	n.wantFailure(t, "has hung", n.path)
	wantError(t, n.Close(), "disk hangs")
}

// The limit on a file's size is the whole process's, so this test runs alone.
func TestAFullDiskAcknowledgesNothing(t *testing.T) {
	c := startCluster(t, 1)
	n := c.write("a")
	var old syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	_, err := n.Apply(t.Context(), make([]byte, 2<<20))
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	if err == nil || errors.Is(err, ErrNotLeader) {
		t.Errorf("Apply on a full disk = %v", err)
	}
	n.wantFailure(t, "the disk is full", n.path)
	c.stop(n)
	c.start(n)
	c.write("b")
	c.wantEntries("a", "b")
}

func TestATermThatCannotBeSavedStopsTheNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 2)
	n := c.nodes[0]
	c.start(n)
	n.disk.Store(new(func() error { return syscall.ENOSPC }))
	c.start(c.nodes[1])
	n.wantFailure(t, "the disk is full")
	c.stop(n)
	wantError(t, c.tryStart(n, new(journal)), "the disk is full")
	n.disk.Store(nil)
	c.start(n)
	c.write("a")
}

func TestADamagedEntryIsNeverAppliedOrReplicated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 1)
	c.start(c.nodes...)
	n, joiner := c.write("precious"), c.nodes[1]
	for range 2 {
		c.write(strings.Repeat("x", 8<<20)) // pushes it out of the cache
	}
	flip(t, n.dir.LogPath(), "precious")
	_ = n.AddNonvoter(t.Context(), joiner.id) // the node may stop first
	n.wantFailure(t, "fails its checksum", howToReplace)
	if got := joiner.fsm.read(); len(got) > 0 {
		t.Errorf("the other node applied %q", got)
	}
	c.stop(n)
	if err := c.tryStart(n, new(journal)); !errors.Is(err, datadir.ErrDamaged) {
		t.Errorf("Start = %v", err)
	}
}

func TestABadSnapshotStopsTheStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.configure = func(cfg *Config) { cfg.SnapshotBytes = 1 }
	c.start(c.nodes...)
	n := c.write("precious")
	wait.Until(t, "there is a snapshot", func() bool { return n.SnapshotIndex() == n.CommitIndex() })
	c.stop(n)
	wantError(t, c.tryStart(n, &journal{reject: errors.New("unknown format")}), "unknown format", howToReplace)
	flip(t, must(filepath.Glob(filepath.Join(n.path, "snapshots/*/state.bin")))[0], "precious")
	wantError(t, c.tryStart(n, new(journal)), "CRC mismatch", howToReplace)
}
