package fsm

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func (s *state) txn(txn *pb.Txn, result *pb.Result) error {
	staged, err := s.stage(txn, result)
	s.commit(staged)
	return err
}

// Evaluate returns the result of a transaction that only gets keys.
func (v *View) Evaluate(txn *pb.Txn) *pb.Result {
	result := &pb.Result{Revision: v.revision}
	if _, err := v.stage(txn, result); err != nil {
		return v.refuse(err)
	}
	return result
}

// stage returns a transaction's changes, or none unless all of it can be done.
func (c *contents) stage(txn *pb.Txn, result *pb.Result) ([]change, error) {
	ops := txn.Then
	for _, condition := range txn.Conditions {
		objection := c.objection(condition)
		if objection == "" {
			continue
		}
		if !txn.HasOtherwise {
			return nil, api.ErrPreconditionFailed.Errorf("%s, so nothing was written", objection)
		}
		ops, result.Otherwise = txn.Otherwise, true
		break
	}

	var staged []change
	bytesRead := 0
	result.Ops = make([]*pb.OpResult, len(ops))
	for i, op := range ops {
		current := c.getStaged(staged, op.Key)
		out := &pb.OpResult{Found: current != nil}
		result.Ops[i] = out
		switch {
		case op.Kind == pb.Op_PUT:
			if op.Lease != "" && !c.leaseRuns(op.Lease) {
				return nil, api.ErrLeaseLost.Errorf("the lease for %q is not running; renew it, or open a new one", op.Key)
			}
			written := c.next(op.Key, op.Value, op.Lease)
			staged = append(staged, change{current, written})
			out.Revision = written.revision
		case current == nil:
		case op.Kind == pb.Op_DELETE:
			staged = append(staged, change{before: current})
		case op.Kind == pb.Op_GET:
			if bytesRead += len(current.value); bytesRead > api.MaxTxnBytes {
				return nil, api.ErrTooLarge.Errorf("the transaction reads more than %d bytes; read fewer keys at a time", api.MaxTxnBytes)
			}
			out.Value, out.Revision = current.value, current.revision
		}
	}
	if err := c.checkChanges(staged); err != nil {
		return nil, err
	}
	return staged, nil
}

func (c *contents) getStaged(staged []change, key string) *version {
	for _, step := range slices.Backward(staged) {
		if step.key() == key {
			return step.after
		}
	}
	return c.get(key)
}

// objection says why a condition does not hold, or returns "" if it does.
func (c *contents) objection(condition *pb.Condition) string {
	current := c.get(condition.Key)
	holds := false
	switch test := condition.Test.(type) {
	case *pb.Condition_Fence:
		entity := test.Fence.Entity.API()
		if c.table.HasToken(entity, test.Fence.Token) {
			return ""
		}
		return fmt.Sprintf("%d is not the current fencing token of %q", test.Fence.Token, entity)
	case *pb.Condition_Exists:
		holds = test.Exists == (current != nil)
	case *pb.Condition_Revision:
		holds = current == nil && test.Revision == 0 || current != nil && current.revision == test.Revision
	case *pb.Condition_Value:
		holds = current != nil && bytes.Equal(current.value, test.Value)
	}
	switch {
	case holds:
		return ""
	case current == nil:
		return fmt.Sprintf("the condition on %q failed: the key does not exist", condition.Key)
	}
	return fmt.Sprintf("the condition on %q failed: the key was last written at revision %d", condition.Key, current.revision)
}
