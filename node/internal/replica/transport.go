package replica

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/peernet"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const (
	callTimeout = 10 * time.Second
	maxPooled   = 3 // for each peer: appends, heartbeats and announcements
	inboxSize   = 16
)

// transport is raft's network transport with its faults mended. This file has
// the calls that arrive and the votes; replication.go and ahead.go have a leader's calls.
//
// It embeds the concrete type: an interface would hide RequestPreVote, and
// raft would silently do without pre-votes.
type transport struct {
	*raft.NetworkTransport
	ctx       context.Context
	id        string
	network   *peernet.Network
	snapshot  func() raftstore.Position
	log       *slog.Logger
	inbox     chan raft.RPC
	followers followers
	tuning    tuning

	raft atomic.Pointer[raft.Raft] // nil until raft has started
	// muted stops a leader's heartbeats, so that the others elect a new one.
	muted atomic.Bool
	// announcing is set while an announcement of the newest commit is due.
	announcing atomic.Bool
}

func newTransport(ctx context.Context, id string, network *peernet.Network, snapshot func() raftstore.Position,
	log *slog.Logger, libraryLog hclog.Logger,
) *transport {
	t := &transport{ctx: ctx, id: id, network: network, snapshot: snapshot, log: log, inbox: make(chan raft.RPC, inboxSize)}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  stream{network.Listener(peernet.Raft), network},
		Logger:                  libraryLog,
		MaxPool:                 maxPooled,
		Timeout:                 callTimeout,
		MsgpackUseNewTimeFormat: true,
		MaxRPCsInFlight:         1, // a pipeline can wedge (hashicorp/raft#612)
	})
	t.NetworkTransport.SetHeartbeatHandler(t.receiveHeartbeat)
	go t.receive()
	return t
}

// stream is a raft.StreamLayer whose addresses are ids.
type stream struct {
	net.Listener
	network *peernet.Network
}

func (s stream) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.network.Dial(context.Background(), string(id), peernet.Raft) // bounded by peernet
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
			if req, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
				t.matchSnapshot(req)
			}
			t.enqueue(t.ctx, rpc)
		case <-t.ctx.Done():
			return
		}
	}
}

// matchSnapshot excuses an append that follows directly on this node's snapshot
// from raft's check of the preceding entry. If the node had logged that far in
// a lost term, raft would compare with its old log instead of the snapshot,
// refuse, and be sent the snapshot again and again (hashicorp/raft#697).
func (t *transport) matchSnapshot(req *raft.AppendEntriesRequest) {
	if (raftstore.Position{Term: req.PrevLogTerm, Index: req.PrevLogEntry}) == t.snapshot() {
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
// The answer may be out of date by the time it is sent. That is safe because
// nothing rests on heartbeats: reads use Barrier, never VerifyLeader.
func (t *transport) receiveHeartbeat(rpc raft.RPC) {
	term := rpc.Command.(*raft.AppendEntriesRequest).Term
	node := t.raft.Load()
	if node == nil || node.State() != raft.Follower || node.CurrentTerm() != term {
		t.enqueue(t.ctx, rpc)
		return
	}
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
func (t *transport) callSelf(ctx context.Context, command raft.WithRPCHeader) error {
	handled := make(chan raft.RPCResponse, 1)
	t.enqueue(ctx, raft.RPC{Command: command, RespChan: handled})
	select {
	case response := <-handled:
		return response.Error
	case <-ctx.Done():
		return ctx.Err()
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
