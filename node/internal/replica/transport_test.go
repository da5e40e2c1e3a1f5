package replica

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node/internal/datadir"
	"github.com/tenure/tenure/node/internal/peernet"
	"github.com/tenure/tenure/node/internal/raftstore"
)

// puppet gives a node's id to a bare transport, through which the test speaks.
func (c *cluster) puppet(n *node) *transport {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.addr.Store(new(listener.Addr().String()))
	network := peernet.New(peernet.Config{Cluster: "test", ID: n.id, Listener: listener, Resolve: func(id string) (string, bool) {
		return c.links[[2]string{n.id, id}].listener.Addr().String(), true
	}})
	ctx, log := c.t.Context(), slog.New(slog.DiscardHandler)
	dir := must(datadir.Open(n.path, n.name))
	store := must(raftstore.Open(raftstore.Config{Dir: dir, Logger: newLibraryLog(ctx, log)}))
	t := newTransport(ctx, n.id, network, store, log, newLibraryLog(ctx, log))
	t.leads = func(uint64) bool { return true }
	c.t.Cleanup(func() {
		network.Close()
		t.Close()
		store.Close()
		dir.Close()
	})
	return t
}

// newFollower returns a node that hears only from a puppet.
func newFollower(t *testing.T) (*node, *transport) {
	c := newCluster(t, 2, 2)
	c.start(c.nodes[0])
	c.nodes[0].setTimeout(time.Hour)
	return c.nodes[0], c.puppet(c.nodes[1])
}

func (t *transport) tell(n *node, req raft.AppendEntriesRequest) (resp raft.AppendEntriesResponse) {
	req.RPCHeader = t.header()
	var err error
	if req.PrevLogEntry == 0 && len(req.Entries) == 0 {
		err = t.send(n.id, &req, &resp) // One that begins a term waits for the disk, which a real heartbeat's patience may not.
	} else {
		err = t.AppendEntries(raft.ServerID(n.id), raft.ServerAddress(n.id), &req, &resp)
	}
	if err != nil {
		panic(err)
	}
	return resp
}

func commands(term, from uint64, data ...string) (entries []*raft.Log) {
	for i, d := range data {
		entries = append(entries, &raft.Log{Term: term, Index: from + uint64(i), Data: []byte(d)})
	}
	return entries
}

func TestPreVoteIsOnAndPipeliningIsOff(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 2)
	peer := c.puppet(c.nodes[1])
	c.start(c.nodes[0])
	if rpc := <-peer.inbox; c.nodes[0].Term() != 1 {
		t.Errorf("the node raised its term to send a %T", rpc.Command)
	} else if _, ok := rpc.Command.(*raft.RequestPreVoteRequest); !ok {
		t.Errorf("the first call is a %T", rpc.Command)
	}
	if _, err := peer.AppendEntriesPipeline("", ""); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("AppendEntriesPipeline = %v", err)
	}
}

func TestOnlyAHeartbeatOfTheCurrentTermPassesABusyDisk(t *testing.T) {
	t.Parallel()
	n, leader := newFollower(t)
	leader.tell(n, raft.AppendEntriesRequest{Term: 2})
	release := n.hangDisk(t)
	appended := make(chan raft.AppendEntriesResponse)
	go func() {
		appended <- leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(2, 2, "a")})
	}()
	wait.Until(t, "the append is on the disk", func() bool { _, busy := n.store.Writing(); return busy })
	for range 2 * inboxSize {
		if resp := leader.tell(n, raft.AppendEntriesRequest{Term: 2}); !resp.Success {
			t.Fatalf("heartbeat = %+v", resp)
		}
	}

	queued := len(n.transport.inbox)
	reply := make(chan raft.RPCResponse, 1)
	n.transport.receiveHeartbeat(raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: leader.header(), Term: 3}, RespChan: reply})
	if len(reply) != 0 || len(n.transport.inbox) != queued+1 || n.Term() != 2 {
		t.Error("a heartbeat of a new term did not wait for the main loop")
	}
	release()
	<-appended
	if <-reply; n.Term() != 3 {
		t.Errorf("term = %d", n.Term())
	}
}

func TestAFollowerCommitsOnlyWhatIsKnownToMatch(t *testing.T) {
	t.Parallel()
	n, leader := newFollower(t)
	leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(2, 2, "kept", "lost")})
	leader.tell(n, raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 2, PrevLogTerm: 2, LeaderCommitIndex: 3})
	if n.CommitIndex() != 2 {
		t.Errorf("commit index = %d, want 2", n.CommitIndex())
	}
}

func TestAppendsResumeAfterASnapshotThatContradictsTheLog(t *testing.T) {
	t.Parallel()
	const snapshotIndex = 4
	for name, lost := range map[string][]string{
		"shorter": {"x"}, "as long": {"x", "x", "x"}, "longer": {"x", "x", "x", "x", "x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, leader := newFollower(t)
			leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(2, 2, lost...)})

			state := bytes.NewReader(encodeJournal("a", "b"))
			var installed raft.InstallSnapshotResponse
			err := leader.InstallSnapshot(raft.ServerID(n.id), raft.ServerAddress(n.id), &raft.InstallSnapshotRequest{
				RPCHeader: leader.header(), SnapshotVersion: 1, Term: 3, LastLogIndex: snapshotIndex, LastLogTerm: 3, Size: state.Size(),
				Configuration: raft.EncodeConfiguration(n.raft.GetConfiguration().Configuration()), ConfigurationIndex: 1,
			}, &installed, state)
			if err != nil || !installed.Success {
				t.Fatalf("InstallSnapshot = %+v, %v", installed, err)
			}
			resp := leader.tell(n, raft.AppendEntriesRequest{
				Term: 3, PrevLogEntry: snapshotIndex, PrevLogTerm: 3, Entries: commands(3, snapshotIndex+1, "c"), LeaderCommitIndex: 9,
			})
			if !resp.Success {
				t.Fatal("the append was refused")
			}
			wait.Until(t, "it is applied", func() bool { return slices.Equal(n.fsm.read(), []string{"a", "b", "c"}) })
			if first := must(n.store.Log.FirstIndex()); first != snapshotIndex+1 {
				t.Errorf("the log starts at %d: it keeps entries that never committed", first)
			}
		})
	}
}

func TestAnAppendIsSplitByBytes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 0)
	leader, follower := c.puppet(c.nodes[0]), c.puppet(c.nodes[1])
	small, large := string(make([]byte, raftstore.AppendBytes/3)), string(make([]byte, raftstore.AppendBytes+1))
	go leader.tell(c.nodes[1], raft.AppendEntriesRequest{
		Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(2, 2, small, small, small, large, "tiny"), LeaderCommitIndex: 5,
	})
	for _, want := range [][3]uint64{{1, 2, 3}, {3, 1, 4}, {4, 1, 5}, {5, 1, 5}} {
		rpc := <-follower.inbox
		req := rpc.Command.(*raft.AppendEntriesRequest)
		if got := [3]uint64{req.PrevLogEntry, uint64(len(req.Entries)), req.LeaderCommitIndex}; got != want {
			t.Errorf("previous, entries, commit = %v, want %v", got, want)
		}
		rpc.Respond(&raft.AppendEntriesResponse{Term: 2, Success: true}, nil)
	}
	wait.Until(t, "the last reply has arrived", func() bool { return leader.followers.progress(c.nodes[1].id, 2).Match == 6 })
}

// failureCounter counts the failed appends that raft hears of, and backs off for.
type failureCounter struct {
	slog.Handler
	appends, heartbeats *atomic.Int32
}

func (failureCounter) Enabled(context.Context, slog.Level) bool { return true }

func (f failureCounter) Handle(_ context.Context, record slog.Record) error {
	switch record.Message {
	case "failed to appendEntries to":
		f.appends.Add(1)
	case "failed to heartbeat to":
		f.heartbeats.Add(1)
	}
	return nil
}

func TestRaftDoesNotBackOffWhileAFollowerIsAway(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 1) // a lone voter cannot lose its term
	failed := failureCounter{slog.DiscardHandler, new(atomic.Int32), new(atomic.Int32)}
	c.configure = func(cfg *Config) { cfg.Logger = slog.New(failed) }
	c.start(c.nodes[0])
	c.onLeader(func(ctx context.Context, n *node) error { return n.AddNonvoter(ctx, c.nodes[1].id) })
	c.write("a")
	wait.Until(t, "heartbeats have failed", func() bool { return failed.heartbeats.Load() >= 5 })
	c.start(c.nodes[1])
	c.wantEntries("a")
	if n := failed.appends.Load(); n > 0 {
		t.Errorf("raft saw %d appends fail", n)
	}
}

func TestACallOnAStaleConnectionIsRepeated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 0)
	n, peer := c.nodes[0], c.puppet(c.nodes[1])
	for range 2 {
		c.start(n)
		var resp raft.RequestVoteResponse
		err := peer.RequestVote(raft.ServerID(n.id), raft.ServerAddress(n.id), &raft.RequestVoteRequest{RPCHeader: peer.header(), Term: 2}, &resp)
		if err != nil || !resp.Granted {
			t.Fatalf("RequestVote = %+v, %v", resp, err)
		}
		c.stop(n)
	}
}

func TestOnlyIdleFollowersAreToldOfACommit(t *testing.T) {
	var fs followers
	at := func(index uint64) raftstore.Position { return raftstore.Position{Term: 2, Index: index} }
	for id, state := range map[string]follower{
		"idle": {match: at(4), told: 3}, "busy": {match: at(5), calls: 1}, "told": {match: at(6), told: 5},
	} {
		fs.update(id, 2, func(f *follower) { *f = state })
	}
	fs.update("busy", 1, func(f *follower) { f.calls-- }) // a call of an older term
	want := []announcement{{id: "idle", term: 2, match: at(4), commit: 4}}
	if got := fs.claimAnnouncements(5); !slices.Equal(got, want) {
		t.Errorf("announcements = %+v, want %+v", got, want)
	}
	if again := fs.claimAnnouncements(5); again != nil {
		t.Errorf("announced again: %+v", again)
	}
}

func encodeJournal(entries ...string) []byte {
	var state bytes.Buffer
	if err := gob.NewEncoder(&state).Encode(entries); err != nil {
		panic(err)
	}
	return state.Bytes()
}
