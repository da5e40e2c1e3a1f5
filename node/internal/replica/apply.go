package replica

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/hashicorp/raft"
)

var (
	// ErrNotLeader means that the request has not entered the log, and never will.
	ErrNotLeader = errors.New("this node is not the leader")
	// ErrRolledBack is about another node: see [Replica.RolledBack].
	ErrRolledBack = errors.New("it has lost entries that it acknowledged")
	// ErrClosed means that the replica was closed before the outcome was known.
	ErrClosed = errors.New("the replica is closed")
)

// enqueueTimeout bounds how long a request that its caller has given up on can
// wait for raft to take it.
const enqueueTimeout = 10 * time.Second

// Applied is the outcome of an entry that has committed.
type Applied struct {
	// Response is what the FSM returned for the entry.
	Response any
	Index    uint64
}

// Apply commits an entry, which must not be modified afterwards, and returns
// once this node's FSM has applied it. After any error but ErrNotLeader the
// entry may have committed, or may yet.
func (r *Replica) Apply(ctx context.Context, entry []byte) (Applied, error) {
	var future raft.ApplyFuture
	err := r.submit(ctx, func() raft.Future {
		future = r.raft.Apply(entry, enqueueTimeout)
		return future
	})
	if err != nil {
		return Applied{}, err
	}
	return Applied{Response: future.Response(), Index: future.Index()}, nil
}

func (r *Replica) barrier() raft.Future { return r.raft.Barrier(enqueueTimeout) }

// submit makes a request that appends to the log, and waits for its outcome.
func (r *Replica) submit(ctx context.Context, request func() raft.Future) error {
	if handover := r.handover.Load(); handover != nil {
		select {
		case <-*handover:
		case <-ctx.Done():
		}
	}
	return r.submitNow(ctx, request)
}

// submitNow is submit without waiting for a handover to end.
func (r *Replica) submitNow(ctx context.Context, request func() raft.Future) error {
	if !r.leads() {
		return ErrNotLeader
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	outcome := make(chan error, 1)
	go func() {
		outcome <- await(request(), r.halted)
		r.transport.announceCommit()
	}()
	select {
	case err := <-outcome:
		return r.classify(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Replica) classify(err error) error {
	switch {
	case errors.Is(err, raft.ErrNotLeader):
		// Raft says this only as it takes a request from its queue. For one that
		// it has appended it says ErrLeadershipLost.
		return ErrNotLeader
	case errors.Is(err, raft.ErrEnqueueTimeout):
		return fmt.Errorf("%w, or is stuck: %w", ErrNotLeader, err)
	case errors.Is(err, raft.ErrRaftShutdown):
		return context.Cause(r.ctx)
	default:
		return err
	}
}

// await returns a future's error, or raft.ErrRaftShutdown once halted is
// closed. Raft never answers the futures that are in its queues at shutdown
// (hashicorp/raft#498). Each has a field for this purpose, read only by Error,
// which raft leaves unset and does not offer through the interface.
func await(future raft.Future, halted chan struct{}) error {
	if v := reflect.ValueOf(future); v.Kind() == reflect.Pointer {
		if field := v.Elem().FieldByName("ShutdownCh"); field.CanSet() {
			field.Set(reflect.ValueOf(halted))
		}
	}
	return future.Error()
}
