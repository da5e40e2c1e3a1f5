package replica

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/peernet"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const (
	maxPooled = 4 // for each peer: appends, heartbeats, announcements and probes
	inboxSize = 16
)

// transport is raft's network transport with its faults mended. This file has
// the calls that arrive, silence.go the votes among them, and install.go the
// snapshots; replication.go, ahead.go and confirm.go have a leader's calls.
//
// Raft's main loop never waits for a peer, so the inbox always drains.
//
// It embeds the concrete type: an interface would hide RequestPreVote, and
// raft would silently do without pre-votes.
type transport struct {
	*raft.NetworkTransport
	ctx       context.Context
	id        string
	network   *peernet.Network
	store     *raftstore.Store
	snapshots snapshotStore
	log       *slog.Logger
	inbox     chan raft.RPC
	followers followers
	tuning    tuning
	receiving sync.WaitGroup
	// leads reports whether this node leads in a term that has begun. If so, all
	// that was read from raft earlier in that term was read from its leader.
	leads func(term uint64) bool

	raft atomic.Pointer[raft.Raft] // nil until raft has started
	// heard is when a heartbeat of the current term last came.
	heard atomic.Pointer[time.Time]
	// muted stops a leader's heartbeats, so that the others elect a new one.
	muted atomic.Bool
	// announcing is set while an announcement of the newest commit is due.
	announcing atomic.Bool
}

func newTransport(ctx context.Context, id string, network *peernet.Network, store *raftstore.Store,
	log *slog.Logger, libraryLog hclog.Logger,
) *transport {
	t := &transport{ctx: ctx, id: id, network: network, store: store, log: log, inbox: make(chan raft.RPC, inboxSize)}
	t.snapshots.SnapshotStore, t.snapshots.ctx = store.Snapshots, ctx
	t.leads = func(term uint64) bool {
		node := t.raft.Load()
		// In this order, because the term only rises.
		return node != nil && node.State() == raft.Leader && node.CurrentTerm() == term
	}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  stream{network.Listener(peernet.Raft), network},
		Logger:                  libraryLog,
		MaxPool:                 maxPooled,
		Timeout:                 0, // callConn sets the deadlines
		MsgpackUseNewTimeFormat: true,
		MaxRPCsInFlight:         1, // a pipeline can wedge (hashicorp/raft#612)
	})
	t.NetworkTransport.SetHeartbeatHandler(t.receiveHeartbeat)
	t.receiving.Go(t.receive)
	return t
}

func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.id) }

func (t *transport) Consumer() <-chan raft.RPC { return t.inbox }

// SetHeartbeatHandler ignores raft's handler, which changes the term and the
// state in a race with the main loop, and can make replicas diverge
// (hashicorp/raft#695).
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(t.id), Addr: []byte(t.id)}
}

func (t *transport) receive() {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			switch req := rpc.Command.(type) {
			case *raft.InstallSnapshotRequest:
				t.receiving.Go(func() { t.receiveSnapshot(rpc, req) })
				continue
			case *raft.AppendEntriesRequest:
				t.matchSnapshot(req)
			case *raft.RequestPreVoteRequest:
				t.admitPreVote(req)
			case *raft.RequestVoteRequest:
				t.admitVote(req)
			}
			t.enqueue(t.ctx, rpc)
		case <-t.ctx.Done():
			return
		}
	}
}

// matchSnapshot excuses an append from raft's check of the entries that this
// node's snapshot covers. They are committed, so any leader that raft heeds has the same.
//
// Raft would look for them in the log, which may have been compacted, or hold a
// lost term's (hashicorp/raft#697). It would refuse, and be sent a snapshot again and again.
func (t *transport) matchSnapshot(req *raft.AppendEntriesRequest) {
	snapshot := t.store.Log.Snapshot()
	if req.PrevLogEntry < snapshot.Index || (raftstore.Position{Term: req.PrevLogTerm, Index: req.PrevLogEntry}) == snapshot {
		req.Entries = slices.DeleteFunc(req.Entries, func(entry *raft.Log) bool { return entry.Index <= snapshot.Index })
		req.PrevLogTerm, req.PrevLogEntry = 0, 0
	}
}

func (t *transport) enqueue(ctx context.Context, rpc raft.RPC) {
	select {
	case t.inbox <- rpc:
	case <-ctx.Done():
	}
}

// receiveHeartbeat answers a heartbeat of the current term at once, so that a
// follower's slow fsync does not make the leader step down. It only reads
// raft's state; the main loop gets a copy, to put off its election.
//
// The answer says that this node was in the term at some moment after the
// heartbeat was sent, which is all that a [Confirmer] needs.
func (t *transport) receiveHeartbeat(rpc raft.RPC) {
	term := rpc.Command.(*raft.AppendEntriesRequest).Term
	node := t.raft.Load()
	if node == nil || node.State() != raft.Follower || node.CurrentTerm() != term {
		t.enqueue(t.ctx, rpc)
		return
	}
	t.heard.Store(new(time.Now()))
	if len(t.inbox) < inboxSize/2 { // else the main loop is busy, and has copies enough
		select {
		case t.inbox <- raft.RPC{Command: rpc.Command, RespChan: make(chan raft.RPCResponse, 1)}:
		default:
		}
	}
	rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: t.header(), Term: term, LastLog: node.LastIndex(), Success: true}, nil)
}

// callSelf passes a call to this node's main loop, behind those that have
// arrived, and waits for it to be handled.
func (t *transport) callSelf(ctx context.Context, rpc raft.RPC) raft.RPCResponse {
	handled := make(chan raft.RPCResponse, 1)
	rpc.RespChan = handled
	t.enqueue(ctx, rpc)
	select {
	case response := <-handled:
		return response
	case <-ctx.Done():
		return raft.RPCResponse{Error: ctx.Err()}
	}
}

// call makes a call that may be repeated. The pooled connections to a peer
// that has restarted each fail at once, which must not cost an election.
func (t *transport) call(send func() error) error {
	start := time.Now()
	for stale := 0; ; stale++ {
		err := send()
		if err == nil || errors.Is(err, peernet.ErrDial) || stale == maxPooled || time.Since(start) > electionTimeout {
			return err
		}
	}
}

func (t *transport) RequestVote(id raft.ServerID, addr raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	began := t.tuning.termBegan.Load() // the candidate's own writes count against its timeout
	err := t.call(func() error { return t.NetworkTransport.RequestVote(id, addr, req, resp) })
	if node := t.raft.Load(); node != nil && began != nil && err == nil {
		t.tuning.allowForVotes(node, req.Term, time.Since(*began))
	}
	return err
}

func (t *transport) RequestPreVote(id raft.ServerID, addr raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return t.call(func() error { return t.NetworkTransport.RequestPreVote(id, addr, req, resp) })
}
