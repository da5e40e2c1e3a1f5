package etcdapi

import (
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// maxTxnWrites bounds the work of looking for overlaps. Only nesting gets near it.
const maxTxnWrites = 2048

// writes is what a branch of a transaction may put and delete.
type writes struct {
	puts    map[string]bool
	deletes []*etcdserverpb.DeleteRangeRequest
}

// checkWrites refuses a transaction that could write a key twice, exactly when etcd does.
func checkWrites(txn *etcdserverpb.TxnRequest) error {
	_, err := writesOfEither(txn)
	return err
}

// writesOfEither lets both branches put one key, since only one of them runs.
func writesOfEither(txn *etcdserverpb.TxnRequest) (writes, error) {
	then, err := writesOf(txn.GetSuccess())
	if err != nil {
		return writes{}, err
	}
	otherwise, err := writesOf(txn.GetFailure())
	maps.Copy(then.puts, otherwise.puts)
	then.deletes = append(then.deletes, otherwise.deletes...)
	return then, err
}

func writesOf(branch []*etcdserverpb.RequestOp) (writes, error) {
	w := writes{puts: map[string]bool{}}
	var own []string
	for _, op := range branch {
		if request := op.GetRequestDeleteRange(); request != nil {
			w.deletes = append(w.deletes, request)
		} else if request := op.GetRequestPut(); request != nil {
			own = append(own, string(request.Key))
		}
	}
	for _, op := range branch {
		if op.GetRequestTxn() == nil {
			continue
		}
		nested, err := writesOfEither(op.GetRequestTxn())
		if err == nil {
			err = w.put(slices.Collect(maps.Keys(nested.puts)))
		}
		if err != nil {
			return w, err
		}
		w.deletes = append(w.deletes, nested.deletes...)
	}
	return w, w.put(own)
}

func (w *writes) put(keys []string) error {
	if len(w.puts)+len(w.deletes)+len(keys) > maxTxnWrites {
		return rpctypes.ErrGRPCTooManyOps
	}
	for _, key := range keys {
		deleted := slices.ContainsFunc(w.deletes, func(d *etcdserverpb.DeleteRangeRequest) bool {
			if len(d.RangeEnd) == 0 {
				return string(d.Key) == key
			}
			return string(d.Key) <= key && key < string(d.RangeEnd) // As in etcd, a range with no end holds nothing here.
		})
		if deleted || w.puts[key] {
			return rpctypes.ErrGRPCDuplicateKey
		}
		w.puts[key] = true
	}
	return nil
}
