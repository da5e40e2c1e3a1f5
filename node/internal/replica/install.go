package replica

import (
	"cmp"
	"context"
	"errors"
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
	received atomic.Pointer[receivedSnapshot]
}

type receivedSnapshot struct {
	sink raft.SnapshotSink // written, and not yet closed
	node *raft.Raft
}

var errOvertaken = errors.New("the node has applied all that the snapshot holds")

// Create returns the snapshot that has been received, if one is being installed.
func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	received, err := s.received.Swap(nil), context.Cause(s.ctx) // After that ends, creating says nothing.
	switch {
	case received == nil && err == nil:
		return s.SnapshotStore.Create(version, index, term, configuration, configurationIndex, transport)
	case received == nil:
		return nil, err
	case err == nil && received.node.AppliedIndex() < index: // Raft's main loop is calling, so this holds still.
		return received.sink, nil
	}
	_ = received.sink.Cancel()
	return nil, cmp.Or(err, errOvertaken)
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
	t.snapshots.received.Store(&receivedSnapshot{sink, node})
	defer func() {
		if t.snapshots.received.Swap(nil) != nil { // Raft has not taken it.
			_ = sink.Cancel()
		}
	}()
	nothingLeft := *req
	nothingLeft.Size = 0
	response := t.callSelf(t.ctx, raft.RPC{Command: &nothingLeft, Reader: strings.NewReader("")})
	// Another transfer or an append may have overtaken this one, which would have taken the state back.
	if response.Error != nil && node.AppliedIndex() >= req.LastLogIndex && node.CurrentTerm() == req.Term {
		return raft.RPCResponse{Response: &raft.InstallSnapshotResponse{Term: req.Term, Success: true}}
	}
	return response
}
