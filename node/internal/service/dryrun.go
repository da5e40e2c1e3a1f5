package service

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// DryRun returns what Write would, for a transaction or a delete, and changes nothing.
// The result's revision is that of the state that it was tried on.
func (r *Request) DryRun(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	if _, err := r.prepare(ctx, cmd); err != nil {
		return nil, err
	}
	view, err := r.Read(ctx, Query{anyToken, scan}, Linearizable)
	if err != nil {
		return nil, err
	}
	var result *pb.Result
	switch op := cmd.Op.(type) {
	case *pb.Command_Txn:
		if err := r.service.rules.Check(view.Rules(), op.Txn); err != nil {
			return nil, err
		}
		result = view.Evaluate(op.Txn)
	case *pb.Command_DeletePrefix:
		result = wouldDelete(view, "", op.DeletePrefix.Prefix)
	case *pb.Command_Forget:
		result = wouldDelete(view, op.Forget.Key, op.Forget.Prefix)
	default:
		return nil, api.ErrInvalid.Errorf("the command %q has no dry run", operationName(cmd))
	}
	if err := result.Refusal.Err(); err != nil {
		return nil, err
	}
	return result, r.Reserve(ctx, expectedReplyBytes(view, []*pb.Command{cmd}))
}

func wouldDelete(view *fsm.View, key, prefix string) *pb.Result {
	result := &pb.Result{Revision: view.Revision()}
	if key == "" {
		for range view.Items(prefix, "") {
			result.Changed++
		}
	} else if _, exists := view.Item(key); exists {
		result.Changed = 1
	}
	return result
}
