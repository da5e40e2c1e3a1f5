package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// Write commits a command once. If the state machine refuses it, there is a result as well as an error.
func (r *Request) Write(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	// A transaction that only gets keys needs the log only to have its result remembered under a name.
	if txn := cmd.GetTxn(); txn != nil && txn.ReadOnly() && cmd.Request == nil && cmd.IdempotencyKey == nil {
		results, err := r.Batch(ctx, []Batched{{Command: cmd}})
		if err != nil {
			return nil, err
		}
		return results[0], results[0].Refusal.Err()
	}
	op, err := r.prepare(ctx, cmd)
	if err != nil {
		return nil, err
	}
	results, err := r.commit(ctx, op, cmd)
	if err != nil {
		return nil, err
	}
	return results[0], results[0].Refusal.Err()
}

// prepare holds a command to its row of the table, and makes it the caller's.
func (r *Request) prepare(ctx context.Context, cmd *pb.Command) (op operation, err error) {
	name := operationName(cmd)
	op, listed := operations[name]
	if !listed || op.internal {
		return op, api.ErrForbidden.Errorf("no caller may issue the command %q", name)
	}
	if op.needs == nil {
		err = r.authorize(adminOnly)
	}
	if err == nil && op.check != nil {
		err = op.check(cmd) // It comes before a scope's rights, since those are about keys with their slash.
	}
	if err == nil && op.needs != nil {
		err = r.authorize(op.needs(cmd))
	}
	format := uint32(1)
	if err == nil && op.format != nil {
		format = op.format(cmd)
	}
	if cmd.Message != "" {
		err, format = cmp.Or(err, checkMessage(cmd.Message)), max(format, 2)
	}
	if err == nil && format > 1 {
		err = r.confirm(ctx, func(view *fsm.View) error { return view.RequireFormat(format) })
	}
	r.caller.sign(cmd, op)
	return op, err
}

// confirm checks something that stays true once it is. It asks the leader only if this node's view says no.
func (r *Request) confirm(ctx context.Context, check func(*fsm.View) error) error {
	if check(r.service.backend.View()) == nil {
		return nil
	}
	view, err := r.service.backend.Read(ctx)
	if err != nil {
		return err
	}
	return check(view)
}

// commit admits prepared commands, and commits them in one entry. Once that is
// done it is too late to refuse them, so room for their reply is reserved first.
func (r *Request) commit(ctx context.Context, op operation, commands ...*pb.Command) ([]*pb.Result, error) {
	if !op.grows {
		r.prioritize()
	}
	cost := lookup
	if op.scans {
		cost = scan
	}
	if err := r.admit(ctx, cost); err != nil {
		return nil, err
	}
	if err := r.confirm(ctx, func(view *fsm.View) error { return r.checkCluster(view, api.ErrRequestExpired) }); err != nil {
		return nil, err
	}
	if err := r.reserve(ctx, expectedReplyBytes(r.service.backend.View(), commands), replyWait); err != nil {
		return nil, err
	}
	r.wrote = true
	results := r.service.backend.WriteAll(ctx, commands)
	return results, r.Fit(valueBytes(results...))
}

// expectedReplyBytes is the size of the values that the commands would get from a view.
func expectedReplyBytes(view *fsm.View, commands []*pb.Command) (size int) {
	for _, cmd := range commands {
		if txn := cmd.GetTxn(); txn.General() {
			if txn.Reads() {
				size += valueBytes(view.Evaluate(txn))
			}
			continue
		}
		got := 0
		for _, branch := range [...][]*pb.Op{cmd.GetTxn().GetThen(), cmd.GetTxn().GetOtherwise()} {
			for _, op := range branch {
				if got += len(op.Key); op.Kind == pb.Op_GET {
					item, _ := view.Item(op.Key)
					got += len(item.Value)
				}
			}
		}
		size += entryBytes + min(got, api.MaxTxnBytes)
	}
	return size
}

func valueBytes(results ...*pb.Result) (size int) {
	for _, result := range results {
		size += opBytes(result.Ops)
	}
	return size
}

func opBytes(results []*pb.OpResult) (size int) {
	for _, op := range results {
		size += len(op.Value) + opBytes(op.Ops)
		for _, kv := range op.Keys {
			size += entryBytes + len(kv.Key) + len(kv.Value)
		}
	}
	return size
}

// These bound a batch's work and its reply.
const (
	// MaxBatchOps counts operations and conditions.
	MaxBatchOps       = 10_000
	maxBatchWriteGets = api.MaxTxnBytes / api.MaxValueBytes
	// maxBatchCandidates counts the candidates in the queues that the results repeat.
	maxBatchCandidates = 100_000
)

// ErrBatchTooLarge refuses a whole batch.
var ErrBatchTooLarge = api.ErrTooLarge.Errorf(
	"a batch holds at most %d requests, %d operations and conditions, and %d gets in requests that also write, and its results list at most %d candidates; split it",
	api.MaxBatchRequests, MaxBatchOps, maxBatchWriteGets, maxBatchCandidates)

// Batched is one request of a batch: a command, or the reason why it could not be decoded.
type Batched struct {
	Command *pb.Command
	Err     error
}

// Batch commits the writes in one entry, and then answers the transactions that only get keys from one view.
func (r *Request) Batch(ctx context.Context, requests []Batched) ([]*pb.Result, error) {
	if batchTooLarge(r.service.backend.View(), requests) {
		return nil, ErrBatchTooLarge
	}
	results := make([]*pb.Result, len(requests))
	var (
		grows           bool
		writes          []*pb.Command
		writeAt, readAt []int
	)
	for i, request := range requests {
		var op operation
		if request.Command.GetTxn().General() { // The bounds on a batch do not count what such a one reads.
			request.Err = api.ErrInvalid.Errorf("a batch takes only the transactions of Tenure's own API")
		}
		if request.Err == nil {
			op, request.Err = r.prepare(ctx, request.Command)
		}
		switch txn := request.Command.GetTxn(); {
		case request.Err != nil:
			results[i] = refusal(request.Err)
		case txn != nil && txn.ReadOnly():
			readAt = append(readAt, i)
		default:
			writes, writeAt, grows = append(writes, request.Command), append(writeAt, i), grows || op.grows
		}
	}
	if len(writes) > 0 {
		written, err := r.commit(ctx, operation{grows: grows || len(readAt) > 0}, writes...)
		if err != nil {
			return nil, err
		}
		for j, i := range writeAt {
			results[i] = written[j]
		}
	}
	if len(readAt) == 0 {
		return results, nil
	}
	if err := r.evaluate(ctx, requests, readAt, results); err != nil {
		if len(writes) == 0 && pb.AsError(err).Code == api.ErrOverloaded {
			return nil, err
		}
		for _, i := range readAt {
			results[i] = refusal(err)
		}
	}
	return results, nil
}

// evaluate fills in the results of a batch's reads, whose rights have been checked.
func (r *Request) evaluate(ctx context.Context, requests []Batched, readAt []int, results []*pb.Result) error {
	view, err := r.Read(ctx, Query{anyToken, lookup}, Linearizable)
	if err != nil {
		return err
	}
	size := 0
	for _, i := range readAt {
		if size >= PageBytes {
			results[i] = refusal(api.ErrTooLarge.Errorf("the reads before this one have filled the reply; send it again"))
			continue
		}
		results[i] = view.Evaluate(requests[i].Command.GetTxn())
		size += valueBytes(results[i])
	}
	return r.Reserve(ctx, size+entryBytes*len(readAt))
}

func batchTooLarge(view *fsm.View, requests []Batched) bool {
	ops, writeGets, candidates := 0, 0, 0
	return len(requests) > api.MaxBatchRequests || slices.ContainsFunc(requests, func(request Batched) bool {
		txn, own := request.Command.GetTxn(), request.Command.GetOwnership()
		if ops += len(txn.GetConditions()) + len(txn.GetThen()) + len(txn.GetOtherwise()); !txn.ReadOnly() {
			writeGets += txn.Gets()
		}
		if candidacy := cmp.Or(own.GetWithdraw(), own.GetRegister()); candidacy != nil && !own.GetRegister().GetTerse() {
			entity, _ := view.Ownership().Entity(candidacy.Entity.API())
			candidates += len(entity.Candidates)
		}
		return ops > MaxBatchOps || writeGets > maxBatchWriteGets || candidates > maxBatchCandidates
	})
}

func refusal(err error) *pb.Result { return &pb.Result{Refusal: pb.NewRefusal(err)} }
