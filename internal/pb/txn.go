package pb

import (
	"bytes"
	"slices"
)

// eachOp says whether yield is true of every operation of both branches, and of the transactions nested in them.
func (t *Txn) eachOp(yield func(*Op) bool) bool {
	for _, branch := range [...][]*Op{t.GetThen(), t.GetOtherwise()} {
		for _, op := range branch {
			if !yield(op) || op.Txn != nil && !op.Txn.eachOp(yield) {
				return false
			}
		}
	}
	return true
}

// ReadOnly says whether no operation of the transaction writes.
func (t *Txn) ReadOnly() bool {
	return t.eachOp(func(op *Op) bool { return op.Kind == Op_GET || op.Kind == Op_RANGE || op.Kind == Op_TXN })
}

// General says whether the transaction uses what only the etcd API offers: intervals, nesting or previous versions.
func (t *Txn) General() bool {
	return slices.ContainsFunc(t.GetConditions(), func(c *Condition) bool { return c.GetCompare() != nil }) ||
		!t.eachOp(func(op *Op) bool { return op.Kind <= Op_GET && !op.WantPrevious && !op.KeepValue && !op.KeepLease })
}

// Format returns the oldest format that has all that the transaction uses.
func (t *Txn) Format() uint32 {
	if t.General() || !t.eachOp(func(op *Op) bool { return op.Ttl == 0 && op.Spelling == Spelling_EITHER && KeyLeaseID(op.Lease) == 0 }) {
		return 2
	}
	return 1
}

// Scans says whether an interval of the transaction can hold more than one key.
func (t *Txn) Scans() bool {
	compares := func(t *Txn) bool {
		return slices.ContainsFunc(t.GetConditions(), func(c *Condition) bool { return c.GetCompare().GetKeys().wide() })
	}
	return compares(t) || !t.eachOp(func(op *Op) bool { return !op.Range.GetKeys().wide() && !compares(op.Txn) })
}

func (i *Interval) wide() bool {
	return i != nil && (len(i.To) != len(i.From)+1 || i.To[len(i.From)] != 0 || !bytes.HasPrefix(i.To, i.From))
}

// Reads says whether the transaction's result can hold a key or a value.
func (t *Txn) Reads() bool {
	return !t.eachOp(func(op *Op) bool { return op.Kind != Op_GET && op.Kind != Op_RANGE && !op.WantPrevious })
}
