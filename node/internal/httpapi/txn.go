package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

func txn(ctx context.Context, c *call) error {
	request, err := decode[api.Txn](c.body)
	if err != nil {
		return err
	}
	checked, err := checkTxn(request)
	if err != nil {
		return err
	}
	result, err := c.write(ctx, &pb.Command{Op: &pb.Command_Txn{Txn: checked}})
	if err != nil {
		return err
	}
	asked, ops := request.Then, checked.Then
	if result.Otherwise {
		asked, ops = request.Else, checked.Otherwise
	}
	if len(result.Ops) != len(ops) {
		return api.ErrConflict.Errorf("this %s was used for a different request; give each request its own", api.HeaderRequestID)
	}
	results := make([]api.OpResult, len(ops))
	for i, r := range result.Ops {
		results[i] = api.OpResult{Kind: asked[i].Kind, Key: ops[i].Key, Found: r.Found, Value: r.Value, Revision: r.Revision}
	}
	return reply(c, api.TxnResult{Succeeded: !result.Otherwise, Revision: result.Revision, Results: results})
}

func checkTxn(txn api.Txn) (*pb.Txn, error) {
	if ops := len(txn.Then) + len(txn.Else); max(ops, len(txn.If)) > api.MaxTxnOps {
		return nil, api.ErrTooLarge.Errorf("the transaction has %d operations and %d conditions; the limit is %d of each, so split it",
			ops, len(txn.If), api.MaxTxnOps)
	}
	conditions, ifErr := checkEach("if", txn.If, checkCondition)
	then, thenErr := checkEach("then", txn.Then, checkOp)
	otherwise, elseErr := checkEach("else", txn.Else, checkOp)
	return &pb.Txn{Conditions: conditions, Then: then, Otherwise: otherwise, HasOtherwise: txn.Else != nil}, cmp.Or(ifErr, thenErr, elseErr)
}

// checkEach checks one list of a transaction. An error names its place there.
func checkEach[In, Out any](list string, in []In, check func(In) (Out, error)) (out []Out, err error) {
	out = make([]Out, len(in))
	for i, v := range in {
		if out[i], err = check(v); err != nil {
			e := asError(err)
			return nil, e.Code.Errorf("%s[%d]: %s", list, i, e.Message)
		}
	}
	return out, nil
}

func checkCondition(c api.Condition) (checked *pb.Condition, err error) {
	checked = new(pb.Condition)
	tests := 0
	if c.Revision != nil {
		checked.Test, tests = &pb.Condition_Revision{Revision: *c.Revision}, tests+1
	}
	if c.Value != nil {
		checked.Test, tests = &pb.Condition_Value{Value: c.Value}, tests+1
	}
	if c.Exists != nil {
		checked.Test, tests = &pb.Condition_Exists{Exists: *c.Exists}, tests+1
	}
	entity := api.EntityID{Type: c.EntityType, ID: c.EntityID}
	fenced := entity != api.EntityID{} || c.FencingToken != 0
	switch {
	case !fenced && c.Key != "" && tests == 1:
		checked.Key, err = api.ParseKey(c.Key)
		return checked, err
	case fenced && c.Key == "" && tests == 0 && c.FencingToken != 0:
		checked.Test = &pb.Condition_Fence{Fence: &pb.Fence{Entity: pb.NewEntityRef(entity), Token: c.FencingToken}}
		return checked, ownership.CheckEntity(entity)
	}
	return nil, api.ErrInvalid.Errorf(
		`a condition is a "key" with one of "revision", "value" and "exists", or an "entity_type" and "entity_id" with a "fencing_token" above 0`)
}

func checkOp(op api.Op) (*pb.Op, error) {
	if op.Key == "" {
		return nil, api.ErrInvalid.Errorf(`the operation has no "key"`)
	}
	key, err := api.ParseKey(op.Key)
	if err != nil {
		return nil, err
	}
	checked := &pb.Op{Key: key, Value: op.Value, Lease: op.Lease}
	switch op.Kind {
	case api.OpPut:
		if op.Value == nil {
			return nil, api.ErrInvalid.Errorf(`the put of %q has no "value"; for an empty one, give ""`, key)
		}
		return checked, api.CheckValue(key, op.Value)
	case api.OpDelete:
		checked.Kind = pb.Op_DELETE
	case api.OpGet:
		checked.Kind = pb.Op_GET
	default:
		return nil, api.ErrInvalid.Errorf(`"op" is %.100q; it must be "put", "delete" or "get"`, op.Kind)
	}
	if op.Value != nil || op.Lease != "" {
		return nil, api.ErrInvalid.Errorf(`only a put takes a "value" or a "lease"`)
	}
	return checked, nil
}
