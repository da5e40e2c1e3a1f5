package fsm

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// txn stages a transaction's changes, and commits them only if all of it can be done.
func (s *state) txn(txn *pb.Txn, result *pb.Result) error {
	ops := txn.Then
	for _, condition := range txn.Conditions {
		objection := s.objection(condition)
		if objection == "" {
			continue
		}
		if !txn.HasOtherwise {
			return api.ErrPreconditionFailed.Errorf("%s, so nothing was written", objection)
		}
		ops, result.Otherwise = txn.Otherwise, true
		break
	}

	var staged []change
	bytesRead := 0
	result.Ops = make([]*pb.OpResult, len(ops))
	for i, op := range ops {
		current := s.getStaged(staged, op.Key)
		out := &pb.OpResult{Found: current != nil}
		result.Ops[i] = out
		switch {
		case op.Kind == pb.Op_PUT:
			if op.Lease != "" && !s.leaseRuns(op.Lease) {
				return api.ErrLeaseLost.Errorf("the lease for %q is not running; renew it, or open a new one", op.Key)
			}
			written := s.next(op.Key, op.Value, op.Lease)
			staged = append(staged, change{current, written})
			out.Revision = written.revision
		case current == nil:
		case op.Kind == pb.Op_DELETE:
			staged = append(staged, change{before: current})
		case op.Kind == pb.Op_GET:
			if bytesRead += len(current.value); bytesRead > api.MaxTxnBytes {
				return api.ErrTooLarge.Errorf("the transaction reads more than %d bytes; read fewer keys at a time", api.MaxTxnBytes)
			}
			out.Value, out.Revision = current.value, current.revision
		}
	}
	s.commit(staged)
	return nil
}

func (s *state) getStaged(staged []change, key string) *version {
	for _, c := range slices.Backward(staged) {
		if c.key() == key {
			return c.after
		}
	}
	return s.get(key)
}

// objection says why a condition does not hold, or returns "" if it does.
func (s *state) objection(c *pb.Condition) string {
	current := s.get(c.Key)
	holds := false
	switch test := c.Test.(type) {
	case *pb.Condition_Fence:
		entity := test.Fence.Entity.API()
		if s.table.HasToken(entity, test.Fence.Token) {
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
		return fmt.Sprintf("the condition on %q failed: the key does not exist", c.Key)
	}
	return fmt.Sprintf("the condition on %q failed: the key was last written at revision %d", c.Key, current.revision)
}
