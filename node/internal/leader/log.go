package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/rules"
	"github.com/tenure/tenure/node/internal/batch"
	"github.com/tenure/tenure/node/internal/replica"
)

// WriteLimits bounds a queue of commands, measured by [Size]. With two entries
// in flight, one is synced while the other is applied.
var WriteLimits = batch.Limits{Flushes: 2, FlushSize: 1 << 20, QueueSize: 32 << 20}

// MaxReaders bounds the reads that wait for one confirmation.
const MaxReaders = 1 << 16

// Size is what commands count for in a queue: their bytes, what it costs to hold
// each, and a share of what their gets may return, which bounds a flush's results.
// Each declared entity counts as a command, so that no entry takes long to apply.
func Size(commands []*pb.Command) (size int) {
	const overhead, resultShare = 256, 32
	for _, cmd := range commands {
		size += proto.Size(cmd) + overhead + min(cmd.GetTxn().Gets()*api.MaxValueBytes, api.MaxTxnBytes)/resultShare
		size += overhead * len(cmd.GetOwnership().GetDeclare().GetIds())
	}
	return min(size, WriteLimits.QueueSize/2) // The largest transaction leaves room for other writes.
}

// log is a term's way into the Raft log. Waiting writes share an entry, and waiting reads a round of heartbeats.
type log struct {
	term      uint64
	replica   *replica.Replica
	machine   *fsm.Machine
	confirmer *replica.Confirmer
	rules     rules.Checker

	entries       *batch.Queue[[]*pb.Command, []*pb.Result]
	confirmations batch.Shared[*fsm.View]
}

// newLog returns once the state holds all that earlier terms committed.
func newLog(ctx context.Context, term uint64, r *replica.Replica, machine *fsm.Machine) (*log, error) {
	confirmer, err := r.NewConfirmer(ctx, term)
	if err != nil {
		return nil, err
	}
	l := &log{term: term, replica: r, machine: machine, confirmer: confirmer}
	l.entries = batch.NewGrouped(WriteLimits, l.append)
	l.confirmations = batch.NewShared(MaxReaders, l.confirm)
	return l, nil
}

func (l *log) run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { l.entries.Run(ctx) })
	loops.Go(func() { l.confirmations.Run(ctx) })
	loops.Wait()
}

// Commit returns each command's result. An error with the code api.ErrOutcomeUnknown
// means that they may still commit, and any other that they will not.
func (l *log) Commit(ctx context.Context, commands []*pb.Command) ([]*pb.Result, error) {
	for _, cmd := range commands {
		if err := fsm.Check(cmd); err != nil {
			return nil, err
		}
	}
	return l.commitChecked(ctx, commands)
}

func (l *log) commitOne(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	results, err := l.Commit(ctx, []*pb.Command{cmd})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// decide commits a command that rests on what this term has seen. A refusal is an error.
func (l *log) decide(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	cmd.Term = l.term
	result, err := l.commitOne(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return result, result.Refusal.Err()
}

func (l *log) append(ctx context.Context, commands []*pb.Command) ([]*pb.Result, error) {
	entry, err := fsm.EncodeEntry(&pb.Entry{Time: time.Now().UnixNano(), Commands: commands}, l.machine.View().Format())
	if err != nil {
		return nil, api.ErrInvalid.Errorf("the request cannot be encoded: %v", err)
	}
	applied, err := l.replica.Apply(ctx, entry)
	if errors.Is(err, replica.ErrNotLeader) {
		return nil, errNotLeader
	}
	results, ok := fsm.Results(applied.Response)
	if err != nil || !ok {
		return nil, api.ErrOutcomeUnknown.Errorf("the leader's term ended before a majority confirmed the write")
	}
	return results, nil
}

var errNotLeader = api.ErrNoLeader.Errorf("the node that led no longer does")

// Confirm returns a view that holds every write acknowledged before the call,
// and proves that this term was still running after the call began.
func (l *log) Confirm(ctx context.Context) (*fsm.View, error) { return l.confirmations.Do(ctx) }

func (l *log) confirm(ctx context.Context) (*fsm.View, error) {
	index, err := l.confirmer.Confirm(ctx)
	if err != nil {
		return nil, errNotLeader
	}
	for {
		view := l.machine.View()
		if l.machine.Err() != nil {
			return nil, errNotLeader
		}
		if view.Index() >= index {
			return view, nil
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
			return nil, errNotLeader
		}
	}
}

// readIndex returns the index that a follower must have applied before it reads.
func (l *log) readIndex(ctx context.Context, call *pb.Call) (uint64, error) {
	defer l.replica.AnnounceCommit()
	if index, ok := l.confirmer.ConfirmWith(call.Follower, call.FollowerTerm); ok && l.machine.Err() == nil {
		return max(index, l.machine.View().Index()), nil
	}
	view, err := l.Confirm(ctx)
	if err != nil {
		return 0, err
	}
	return view.Index(), nil
}
