package fsm

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// maxKeysVisited bounds the keys that the intervals of one transaction in the
// log may hold, since all other writes wait for it. It is part of the format.
const maxKeysVisited = 1_000_000

// evaluation works out what a transaction of either protocol would do. It changes nothing.
//
// Conditions, nested ones too, see the store as it was before the transaction.
// Each operation sees those before it.
type evaluation struct {
	*contents
	// scopedAuthor is the token whose leases alone may be used, or "".
	scopedAuthor string
	// reserve is told of the bytes that the result gains, and may refuse them.
	// Without it the evaluation is held to the limits of a transaction in the log.
	reserve            func(bytes int) error
	bytesRead, visited int

	changes []change
	leases  []*pb.KeyLease // to be granted for the puts with a TTL
	// latest has the last version of each key in the first indexed changes, or nil for a deleted one.
	latest  btree.Map[string, *version]
	indexed int
}

func (s *state) txn(txn *pb.Txn, result *pb.Result) error {
	e := evaluation{contents: &s.contents, scopedAuthor: s.scopedAuthor()}
	if err := e.stage(txn, result); err != nil {
		return err
	}
	for _, lease := range e.leases {
		s.keyLeases.add(lease)
	}
	s.commit(e.changes)
	return nil
}

// Evaluate returns the result that a transaction would have, and changes nothing.
func (v *View) Evaluate(txn *pb.Txn) *pb.Result { return v.EvaluateWithin(txn, nil) }

// EvaluateWithin is Evaluate with the caller's own bound on the result: reserve
// is told of the bytes that it gains, and an error from it ends the evaluation.
func (v *View) EvaluateWithin(txn *pb.Txn, reserve func(bytes int) error) *pb.Result {
	result := &pb.Result{Revision: v.revision}
	e := evaluation{contents: &v.contents, reserve: reserve}
	if err := e.stage(txn, result); err != nil {
		return v.refuse(err)
	}
	return result
}

// stage gathers a transaction's changes, and fails unless all of them can be made.
func (e *evaluation) stage(txn *pb.Txn, result *pb.Result) (err error) {
	if result.Otherwise, result.Ops, err = e.run(txn); err != nil {
		return err
	}
	if len(e.changes) > api.MaxRevisionEvents {
		return errTooManyChanges()
	}
	return e.checkChanges(e.changes)
}

func errTooManyChanges() error {
	return api.ErrTooLarge.Errorf("the request changes more than %d keys, which is all that one revision holds; change fewer at a time", api.MaxRevisionEvents)
}

func (e *evaluation) run(txn *pb.Txn) (otherwise bool, results []*pb.OpResult, err error) {
	ops := txn.GetThen()
	for _, condition := range txn.GetConditions() {
		holds, err := e.holds(condition)
		if err != nil {
			return false, nil, err
		}
		if holds {
			continue
		}
		if !txn.HasOtherwise {
			return false, nil, api.ErrPreconditionFailed.Errorf("%s, so nothing was written", e.whyNot(condition))
		}
		ops, otherwise = txn.Otherwise, true
		break
	}
	results = make([]*pb.OpResult, len(ops))
	for i, op := range ops {
		results[i] = new(pb.OpResult)
		if err := e.do(op, results[i]); err != nil {
			return false, nil, err
		}
	}
	return otherwise, results, nil
}

func (e *evaluation) do(op *pb.Op, out *pb.OpResult) (err error) {
	switch op.Kind {
	case pb.Op_PUT:
		return e.put(op, out)
	case pb.Op_RANGE:
		return e.readRange(op.Range, out)
	case pb.Op_DELETE_RANGE:
		return e.deleteRange(op, out)
	case pb.Op_TXN:
		out.Otherwise, out.Ops, err = e.run(op.Txn)
		return err
	}
	current := e.current(op.Key)
	switch out.Found = current != nil; {
	case current == nil:
	case op.Kind == pb.Op_DELETE:
		e.changes = append(e.changes, change{before: current})
	case op.Kind == pb.Op_GET:
		out.Value, out.Revision = current.value, current.revision
		return e.countRead(len(current.value))
	}
	return nil
}

func (e *evaluation) put(op *pb.Op, out *pb.OpResult) error {
	if err := e.checkLease(op); err != nil {
		return err
	}
	current := e.current(op.Key)
	if current != nil && current.spelling != op.Spelling && current.spelling != pb.Spelling_EITHER && op.Spelling != pb.Spelling_EITHER {
		return api.ErrConflict.Errorf("%q cannot be written while %q exists, because they are one key in Tenure; use that spelling, or delete it first",
			spell(op.Key, op.Spelling), spell(op.Key, current.spelling))
	}
	if current == nil && (op.KeepValue || op.KeepLease) {
		return api.ErrNotFound.Errorf("the key %q does not exist", spell(op.Key, op.Spelling))
	}
	wanted := version{key: op.Key, value: op.Value, lease: op.Lease, spelling: op.Spelling}
	if op.KeepValue {
		wanted.value = current.value
	}
	if op.KeepLease {
		wanted.lease = current.lease
	}
	if op.Ttl > 0 {
		lease := e.newKeyLease(0, op.Ttl, e.scopedAuthor, len(e.leases))
		lease.Implicit = true
		e.leases, wanted.lease = append(e.leases, lease), pb.KeyLeaseName(lease.Id)
	}
	written := e.next(current, wanted)
	e.changes = append(e.changes, change{current, written})
	out.Found, out.Revision = current != nil, written.revision
	if op.WantPrevious && current != nil {
		return e.report(out, []spelled{{spell(op.Key, op.Spelling), current}}, true)
	}
	return nil
}

func (e *evaluation) checkLease(put *pb.Op) error {
	if lease := e.keyLeases.named(put.Lease); lease != nil {
		return CheckLeaseOwner(lease, e.scopedAuthor)
	}
	if put.Lease != "" && !e.leaseRuns(put.Lease) {
		return api.ErrLeaseLost.Errorf("the lease for %q is not running; renew it, or open a new one", put.Key)
	}
	return nil
}

// current returns a key as the operations so far have left it, or nil.
func (e *evaluation) current(key string) *version {
	const searchedInTurn = 8
	if len(e.changes)-e.indexed > searchedInTurn {
		e.indexChanges()
	}
	for _, step := range slices.Backward(e.changes[e.indexed:]) {
		if step.key() == key {
			return step.after
		}
	}
	if v, ok := e.latest.Get(key); ok {
		return v
	}
	return e.get(key)
}

func (e *evaluation) indexChanges() {
	for _, step := range e.changes[e.indexed:] {
		e.latest.Set(step.key(), step.after)
	}
	e.indexed = len(e.changes)
}

// revisionSoFar returns the revision that the store would have if the transaction ended here.
func (e *evaluation) revisionSoFar() uint64 { return e.revision + uint64(min(len(e.changes), 1)) }

func (e *evaluation) countRead(bytes int) error {
	if e.reserve != nil {
		return e.reserve(bytes)
	}
	if e.bytesRead += bytes; e.bytesRead > api.MaxTxnBytes {
		return api.ErrTooLarge.Errorf("the transaction reads more than %d bytes; read fewer keys at a time", api.MaxTxnBytes)
	}
	return nil
}
