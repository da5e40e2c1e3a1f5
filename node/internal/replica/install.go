package replica

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// snapshotStore lets the transport receive a snapshot before raft hears of it.
// Raft would copy it from the network on its main loop, and could neither vote
// nor campaign for as long as the sender took.
type snapshotStore struct {
	raft.SnapshotStore
	ctx context.Context
	// creating is held while raft is asked to take or to install a snapshot, so
	// that Create knows which of the two is calling.
	creating sync.Mutex
	received atomic.Pointer[raft.SnapshotSink] // written, and not yet closed
}

// Create returns the snapshot that has been received, if one is being installed.
func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink := s.received.Swap(nil)
	if s.ctx.Err() != nil { // Nobody waits for raft any more, so creating says nothing.
		if sink != nil {
			_ = (*sink).Cancel()
		}
		return nil, context.Cause(s.ctx)
	}
	if sink != nil {
		return *sink, nil
	}
	return s.SnapshotStore.Create(version, index, term, configuration, configurationIndex, transport)
}

// receiveSnapshot answers an InstallSnapshot call, on a goroutine of its own.
func (t *transport) receiveSnapshot(rpc raft.RPC, req *raft.InstallSnapshotRequest) {
	response := t.installSnapshot(req, rpc.Reader)
	_, _ = io.Copy(io.Discard, rpc.Reader) // Raft would read what is left as calls.
	rpc.RespChan <- response
}

func (t *transport) installSnapshot(req *raft.InstallSnapshotRequest, state io.Reader) raft.RPCResponse {
	node := t.raft.Load()
	if node == nil || req.SnapshotVersion != raft.SnapshotVersionMax {
		return raft.RPCResponse{Error: fmt.Errorf("this node cannot take a snapshot of version %d now", req.SnapshotVersion)}
	}
	if term := node.CurrentTerm(); req.Term < term {
		return raft.RPCResponse{Response: &raft.InstallSnapshotResponse{Term: term}}
	}
	sink, err := t.snapshots.SnapshotStore.Create(req.SnapshotVersion, req.LastLogIndex, req.LastLogTerm,
		raft.DecodeConfiguration(req.Configuration), req.ConfigurationIndex, t)
	if err != nil {
		return raft.RPCResponse{Error: err}
	}
	if _, err := io.CopyN(sink, state, req.Size); err != nil {
		_ = sink.Cancel() // What this leaves is deleted at the next start.
		if t.ctx.Err() == nil {
			t.log.Warn("a snapshot did not arrive whole", "from", string(req.ID), "error", err)
		}
		return raft.RPCResponse{Error: err}
	}

	t.snapshots.creating.Lock()
	defer t.snapshots.creating.Unlock()
	t.snapshots.received.Store(&sink)
	defer func() {
		if t.snapshots.received.Swap(nil) != nil { // Raft has not taken it.
			_ = sink.Cancel()
		}
	}()
	// Another transfer may have overtaken this one, which would take the state back.
	if node.AppliedIndex() >= req.LastLogIndex && node.CurrentTerm() == req.Term {
		return raft.RPCResponse{Response: &raft.InstallSnapshotResponse{Term: req.Term, Success: true}}
	}
	nothingLeft := *req
	nothingLeft.Size = 0
	return t.callSelf(t.ctx, raft.RPC{Command: &nothingLeft, Reader: strings.NewReader("")})
}
