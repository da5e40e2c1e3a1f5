package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

// opKinds names each pb.Op_Kind.
var opKinds = []api.OpKind{pb.Op_PUT: api.OpPut, pb.Op_DELETE: api.OpDelete, pb.Op_GET: api.OpGet}

func txn(ctx context.Context, c *call) error {
	cmd, err := parseTxn(decode[api.Txn](c))
	c.fail(err)
	result, err := c.write(ctx, cmd)
	if err != nil {
		return err
	}
	answer, err := txnResult(cmd.GetTxn(), result)
	if err != nil {
		return err
	}
	return reply(c, answer)
}

func txnCommand(txn *pb.Txn) *pb.Command { return &pb.Command{Op: &pb.Command_Txn{Txn: txn}} }

func txnResult(txn *pb.Txn, result *pb.Result) (*api.TxnResult, error) {
	if err := result.Refusal.Err(); err != nil {
		return nil, err
	}
	ops := txn.Then
	if result.Otherwise {
		ops = txn.Otherwise
	}
	if len(result.Ops) != len(ops) {
		return nil, api.ErrConflict.Errorf("this %s was used for a different request; give each request its own", api.HeaderRequestID)
	}
	results := make([]api.OpResult, len(ops))
	for i, r := range result.Ops {
		results[i] = api.OpResult{Kind: opKinds[ops[i].Kind], Key: ops[i].Key, Found: r.Found, Value: r.Value, Revision: r.Revision}
	}
	return &api.TxnResult{Succeeded: !result.Otherwise, Revision: result.Revision, Results: results}, nil
}

func parseTxn(txn api.Txn) (*pb.Command, error) {
	conditions, ifErr := parseEach("if", txn.If, parseCondition)
	then, thenErr := parseEach("then", txn.Then, parseOp)
	otherwise, elseErr := parseEach("else", txn.Else, parseOp)
	parsed := &pb.Txn{Conditions: conditions, Then: then, Otherwise: otherwise, HasOtherwise: txn.Else != nil}
	return txnCommand(parsed), cmp.Or(ifErr, thenErr, elseErr)
}

func parseEach[In, Out any](list string, in []In, parse func(In) (Out, error)) (out []Out, err error) {
	out = make([]Out, len(in))
	for i, v := range in {
		if out[i], err = parse(v); err != nil {
			return nil, service.InList(list, i, err)
		}
	}
	return out, nil
}

func parseCondition(c api.Condition) (*pb.Condition, error) {
	parsed, tests := &pb.Condition{Key: c.Key}, 0
	if c.Revision != nil {
		parsed.Test, tests = &pb.Condition_Revision{Revision: *c.Revision}, tests+1
	}
	if c.Value != nil {
		parsed.Test, tests = &pb.Condition_Value{Value: c.Value}, tests+1
	}
	if c.Exists != nil {
		parsed.Test, tests = &pb.Condition_Exists{Exists: *c.Exists}, tests+1
	}
	if c.EntityType != "" || c.EntityID != "" || c.FencingToken != 0 {
		fence := &pb.Fence{Entity: &pb.EntityRef{Type: c.EntityType, Id: c.EntityID}, Token: c.FencingToken}
		parsed.Test, tests = &pb.Condition_Fence{Fence: fence}, tests+1
	}
	if tests != 1 {
		parsed.Test = nil // which the service refuses
	}
	return parsed, nil
}

func parseOp(op api.Op) (*pb.Op, error) {
	if op.Kind == api.OpPut && op.Value == nil {
		return nil, api.ErrInvalid.Errorf(`the put of %.100q has no "value"; for an empty one, give ""`, op.Key)
	}
	spelling, known := pb.NewSpelling(op.Spelling)
	if !known {
		spelling = -1 // which the service refuses
	}
	return &pb.Op{Kind: pb.Op_Kind(slices.Index(opKinds, op.Kind)), Key: op.Key, Value: op.Value, Lease: op.Lease, Ttl: int64(op.TTL), Spelling: spelling}, nil
}
