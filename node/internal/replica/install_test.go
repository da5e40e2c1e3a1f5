package replica

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/wait"
)

func (t *transport) sendSnapshot(n *node, term, index uint64, size int, state io.Reader) (resp raft.InstallSnapshotResponse, err error) {
	err = t.NetworkTransport.InstallSnapshot(raft.ServerID(n.id), raft.ServerAddress(n.id), &raft.InstallSnapshotRequest{
		RPCHeader: t.header(), SnapshotVersion: 1, Term: term, LastLogIndex: index, LastLogTerm: term, Size: int64(size),
		Configuration: raft.EncodeConfiguration(n.raft.GetConfiguration().Configuration()), ConfigurationIndex: 1,
	}, &resp, state)
	return resp, err
}

func (t *transport) askVote(n *node, term, lastTerm, lastIndex uint64) (granted bool, err error) {
	var resp raft.RequestVoteResponse
	err = t.RequestVote(raft.ServerID(n.id), raft.ServerAddress(n.id), &raft.RequestVoteRequest{
		RPCHeader: t.header(), Term: term, LastLogTerm: lastTerm, LastLogIndex: lastIndex, LeadershipTransfer: true,
	}, &resp)
	return resp.Granted, err
}

func (n *node) unfinishedSnapshots() int {
	return len(must(filepath.Glob(filepath.Join(n.path, "snapshots/*.tmp"))))
}

func TestASnapshotThatIsStillArrivingHoldsUpNoVote(t *testing.T) {
	t.Parallel()
	for name, term := range map[string]uint64{"of the current term": 3, "of an old term": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, peer := newFollower(t)
			peer.tell(n, raft.AppendEntriesRequest{Term: 3})
			const half = 1 << 20
			state, sender := io.Pipe()
			defer sender.Close()
			outcome := make(chan raft.InstallSnapshotResponse, 1)
			go func() {
				resp, _ := peer.sendSnapshot(n, term, 9, 2*half, state)
				outcome <- resp
			}()
			must(sender.Write(make([]byte, half)))
			if term == 3 {
				wait.Until(t, "the snapshot is being stored", func() bool { return n.unfinishedSnapshots() == 1 })
			}

			began := time.Now()
			if granted, err := peer.askVote(n, 4, 1, 1); !granted || time.Since(began) >= stallTimeout {
				t.Fatalf("the vote = %v, %v, after %v", granted, err, time.Since(began))
			}
			must(sender.Write(make([]byte, half)))
			sender.Close()
			if resp := <-outcome; resp.Success || resp.Term <= term || n.SnapshotIndex() > 0 || n.unfinishedSnapshots() > 0 {
				t.Errorf("a deposed leader's snapshot got %+v, and left %d files", resp, n.unfinishedSnapshots())
			}
		})
	}
}

func TestASnapshotThatIsCutShortLeavesNothing(t *testing.T) {
	t.Parallel()
	n, leader := newFollower(t)
	state, sender := io.Pipe()
	go func() { _, _ = leader.sendSnapshot(n, 2, 9, 2<<20, state) }()
	must(sender.Write(make([]byte, 1<<20)))
	wait.Until(t, "the snapshot is being stored", func() bool { return n.unfinishedSnapshots() == 1 })
	sender.CloseWithError(errors.New("the leader has died"))
	wait.Until(t, "it is deleted", func() bool { return n.unfinishedSnapshots() == 0 })
	if n.SnapshotIndex() > 0 {
		t.Error("half a snapshot was installed")
	}
}

func TestALateSnapshotDoesNotTakeTheStateBack(t *testing.T) {
	t.Parallel()
	n, leader := newFollower(t)
	state := encodeJournal("a")
	for range 2 {
		if resp, err := leader.sendSnapshot(n, 2, 4, len(state), bytes.NewReader(state)); err != nil || !resp.Success {
			t.Fatalf("InstallSnapshot = %+v, %v", resp, err)
		}
		leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 4, PrevLogTerm: 2, Entries: commands(2, 5, "b"), LeaderCommitIndex: 5})
		wait.Within(t, stallTimeout, "both entries", func() error { return wait.Equal(slices.Equal(n.fsm.read(), []string{"a", "b"}), true) })
	}
	// This one only raft's main loop can judge, since it begins a term.
	resp, err := leader.sendSnapshot(n, 3, 4, len(state), bytes.NewReader(state))
	if got := n.fsm.read(); err != nil || !resp.Success || len(got) != 2 || n.unfinishedSnapshots() > 0 {
		t.Errorf("InstallSnapshot = %+v, %v, and the state is %q", resp, err, got)
	}
}

// A leader whose append went unanswered repeats it, by when the follower may have compacted what it follows.
func TestAnAppendFromBeforeTheSnapshotIsAccepted(t *testing.T) {
	t.Parallel()
	n, leader := newFollower(t)
	state := encodeJournal("a", "b", "c")
	if resp, err := leader.sendSnapshot(n, 2, 4, len(state), bytes.NewReader(state)); err != nil || !resp.Success {
		t.Fatalf("InstallSnapshot = %+v, %v", resp, err)
	}
	for _, entries := range [][]*raft.Log{commands(2, 3, "b"), commands(2, 3, "b", "c", "d"), commands(2, 3, "b", "c", "d", "e")} {
		if resp := leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 2, PrevLogTerm: 2, Entries: entries, LeaderCommitIndex: 6}); !resp.Success {
			t.Fatalf("an append of %d entries was refused", len(entries))
		}
	}
	wait.For(t, "each entry to be applied once", func() error { return wait.Equal(strings.Join(n.fsm.read(), ""), "abcde") })
}

func TestACallEndsWhenItStallsAndNotWhenItIsSlow(t *testing.T) {
	pair := func(t *testing.T, caller bool) (*callConn, net.Conn) {
		near, far := net.Pipe()
		t.Cleanup(func() { far.Close() })
		return &callConn{Conn: near, caller: caller}, far
	}
	wantEnd := func(t *testing.T, err error, began time.Time, after time.Duration, far net.Conn) {
		t.Helper()
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != after {
			t.Errorf("got %v after %v, want a timeout after %v", err, time.Since(began), after)
		}
		if _, err := far.Write([]byte{0}); err == nil {
			t.Error("the connection is still open")
		}
	}
	const pause = stallTimeout - time.Second

	synctest.Test(t, func(t *testing.T) { // receiving
		c, far := pair(t, false)
		began := time.Now()
		go func() {
			for _, delay := range []time.Duration{time.Hour, pause, pause} {
				time.Sleep(delay)
				must(far.Write([]byte{0}))
			}
		}()
		_, err := io.ReadAll(c)
		wantEnd(t, err, began, time.Hour+2*pause+stallTimeout, far)
	})
	synctest.Test(t, func(t *testing.T) { // sending
		c, far := pair(t, true)
		began := time.Now()
		go func() {
			for range 3 {
				time.Sleep(pause)
				must(io.CopyN(io.Discard, far, progressBytes))
			}
		}()
		_, err := c.Write(make([]byte, 4*progressBytes))
		wantEnd(t, err, began, 3*pause+stallTimeout, far)
	})
	synctest.Test(t, func(t *testing.T) { // waiting for the answer
		c, far := pair(t, true)
		began := time.Now()
		go func() { must(io.CopyN(io.Discard, far, 2_000_000)) }()
		must(c.Write(make([]byte, 2_000_000)))
		_, err := c.Read(make([]byte, 1))
		wantEnd(t, err, began, stallTimeout+2*time.Second, far)
	})
}
