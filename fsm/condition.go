package fsm

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tenure/tenure/internal/pb"
)

func (e *evaluation) holds(condition *pb.Condition) (bool, error) {
	switch test := condition.Test.(type) {
	case *pb.Condition_Fence:
		return e.table.HasToken(test.Fence.Entity.API(), test.Fence.Token), nil
	case *pb.Condition_Compare:
		return e.compare(test.Compare)
	}
	current := e.get(condition.Key)
	switch test := condition.Test.(type) {
	case *pb.Condition_Exists:
		return test.Exists == (current != nil), nil
	case *pb.Condition_Revision:
		return current == nil && test.Revision == 0 || current != nil && current.revision == test.Revision, nil
	case *pb.Condition_Value:
		return current != nil && bytes.Equal(current.value, test.Value), nil
	}
	return false, nil
}

// whyNot describes a condition that does not hold.
func (e *evaluation) whyNot(condition *pb.Condition) string {
	if fence := condition.GetFence(); fence != nil {
		return fmt.Sprintf("%d is not the current fencing token of %q", fence.Token, fence.Entity.API())
	}
	if compare := condition.GetCompare(); compare != nil {
		return fmt.Sprintf("the comparison of the keys from %q failed", compare.Keys.GetFrom())
	}
	if current := e.get(condition.Key); current != nil {
		return fmt.Sprintf("the condition on %q failed: the key was last written at revision %d", condition.Key, current.revision)
	}
	return fmt.Sprintf("the condition on %q failed: the key does not exist", condition.Key)
}

func (e *evaluation) compare(c *pb.Compare) (bool, error) {
	found, all := false, true
	err := e.walk(c.Keys, e.revision, func(key spelled) bool {
		found, all = true, relates(c.Relation, key.compareWith(c.Field, c.Number, c.Value))
		return all
	})
	if !found {
		all = c.Field != pb.Field_VALUE && relates(c.Relation, cmp.Compare(0, c.Number))
	}
	return all, err
}

// relates says whether the outcome of a three-way comparison is the relation.
func relates(relation pb.Compare_Relation, order int) bool {
	switch relation {
	case pb.Compare_GREATER:
		return order > 0
	case pb.Compare_LESS:
		return order < 0
	case pb.Compare_NOT_EQUAL:
		return order != 0
	}
	return order == 0
}
