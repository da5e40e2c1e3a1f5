package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// opKinds names each pb.Op_Kind.
var opKinds = []api.OpKind{pb.Op_PUT: api.OpPut, pb.Op_DELETE: api.OpDelete, pb.Op_GET: api.OpGet}

var (
	errBadCondition = api.ErrInvalid.Errorf(
		`a condition is a "key" with one of "revision", "value" and "exists", or an "entity_type" and "entity_id" with a "fencing_token" above 0`)
	errBadOp = api.ErrInvalid.Errorf(`"op" must be "put", "delete" or "get"`)
)

func txn(ctx context.Context, c *call) error {
	request, err := decode[api.Txn](c.body)
	if err != nil {
		return err
	}
	parsed, err := parseTxn(request)
	if err != nil {
		return err
	}
	result, err := c.write(ctx, txnCommand(parsed))
	if err != nil {
		return err
	}
	answer, err := txnResult(parsed, result)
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

// parseTxn converts a transaction from JSON, and checks it.
func parseTxn(txn api.Txn) (*pb.Txn, error) {
	conditions, ifErr := parseEach("if", txn.If, parseCondition)
	then, thenErr := parseEach("then", txn.Then, parseOp)
	otherwise, elseErr := parseEach("else", txn.Else, parseOp)
	parsed := &pb.Txn{Conditions: conditions, Then: then, Otherwise: otherwise, HasOtherwise: txn.Else != nil}
	return parsed, cmp.Or(ifErr, thenErr, elseErr, checkTxn(parsed))
}

func parseEach[In, Out any](list string, in []In, parse func(In) (Out, error)) (out []Out, err error) {
	out = make([]Out, len(in))
	for i, v := range in {
		if out[i], err = parse(v); err != nil {
			return nil, placed(list, i, err)
		}
	}
	return out, nil
}

// placed has an error name its place in one of a transaction's lists.
func placed(list string, i int, err error) error {
	e := asError(err)
	return e.Code.Errorf("%s[%d]: %s", list, i, e.Message)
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
		return nil, errBadCondition
	}
	return parsed, nil
}

func parseOp(op api.Op) (*pb.Op, error) {
	kind := slices.Index(opKinds, op.Kind)
	switch {
	case kind < 0:
		return nil, errBadOp
	case op.Kind == api.OpPut && op.Value == nil:
		return nil, api.ErrInvalid.Errorf(`the put of %.100q has no "value"; for an empty one, give ""`, op.Key)
	}
	return &pb.Op{Kind: pb.Op_Kind(kind), Key: op.Key, Value: op.Value, Lease: op.Lease}, nil
}

// checkTxn holds a transaction to the limits, and gives its keys their leading slash.
func checkTxn(txn *pb.Txn) error {
	if ops := len(txn.Then) + len(txn.Otherwise); max(ops, len(txn.Conditions)) > api.MaxTxnOps {
		return api.ErrTooLarge.Errorf("the transaction has %d operations and %d conditions; the limit is %d of each, so split it",
			ops, len(txn.Conditions), api.MaxTxnOps)
	}
	return cmp.Or(checkEach("if", txn.Conditions, checkCondition), checkEach("then", txn.Then, checkOp), checkEach("else", txn.Otherwise, checkOp))
}

func checkEach[T any](list string, all []T, check func(T) error) error {
	for i, v := range all {
		if err := check(v); err != nil {
			return placed(list, i, err)
		}
	}
	return nil
}

func checkCondition(c *pb.Condition) (err error) {
	switch fence := c.GetFence(); {
	case fence.GetToken() != 0 && c.Key == "":
		return names.CheckEntity(fence.Entity.API())
	case fence != nil || c.Test == nil || c.Key == "":
		return errBadCondition
	}
	c.Key, err = api.ParseKey(c.Key)
	return err
}

func checkOp(op *pb.Op) (err error) {
	switch {
	case op.Kind < 0 || int(op.Kind) >= len(opKinds):
		return errBadOp
	case op.Key == "":
		return api.ErrInvalid.Errorf(`the operation has no "key"`)
	case op.Kind != pb.Op_PUT && (op.Value != nil || op.Lease != ""):
		return api.ErrInvalid.Errorf(`only a put takes a "value" or a "lease"`)
	}
	if op.Key, err = api.ParseKey(op.Key); err != nil {
		return err
	}
	return api.CheckValue(op.Key, op.Value)
}
