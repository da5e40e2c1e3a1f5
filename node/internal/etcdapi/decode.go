package etcdapi

import (
	"bytes"
	"cmp"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// maxTxnOps is etcd's default. A nested transaction has what its parent's longest list leaves.
const maxTxnOps = 128

// interval converts a key and a range's end: none for one key, and a zero byte for no end.
func interval(key, end []byte) *pb.Interval {
	switch {
	case len(end) == 0:
		return &pb.Interval{From: key, To: append(key[:len(key):len(key)], 0)}
	case len(end) == 1 && end[0] == 0:
		return &pb.Interval{From: key}
	}
	return &pb.Interval{From: key, To: end}
}

// folder returns the interval of the keys under a name and a slash.
func folder(name []byte) *pb.Interval {
	name = name[:len(name):len(name)]
	return &pb.Interval{From: append(name, '/'), To: append(name, '/'+1)}
}

// readable is interval for a read. Clients list a prefix without its closing
// slash, and a token that may read that folder gets the folder.
func (c *call) readable(key, end []byte) *pb.Interval {
	last := len(key) - 1
	if last >= 0 && len(end) == len(key) && bytes.HasPrefix(end, key[:last]) && end[last] == key[last]+1 {
		prefix, _ := api.ParseKey(string(key))
		if scope := c.request.Caller().Scope(); !scope.Reads(prefix) && scope.Reads(prefix+"/") {
			return folder(key)
		}
	}
	return interval(key, end)
}

var sortFields = map[etcdserverpb.RangeRequest_SortTarget]pb.Field{
	etcdserverpb.RangeRequest_KEY:     pb.Field_KEY,
	etcdserverpb.RangeRequest_VERSION: pb.Field_VERSION,
	etcdserverpb.RangeRequest_CREATE:  pb.Field_CREATE_REVISION,
	etcdserverpb.RangeRequest_MOD:     pb.Field_MOD_REVISION,
	etcdserverpb.RangeRequest_VALUE:   pb.Field_VALUE,
}

func (c *call) decodeRange(r *etcdserverpb.RangeRequest) (*pb.Op, error) {
	sortBy, known := sortFields[r.GetSortTarget()]
	switch {
	case len(r.GetKey()) == 0:
		return nil, rpctypes.ErrGRPCEmptyKey
	case !known || r.SortOrder < etcdserverpb.RangeRequest_NONE || r.SortOrder > etcdserverpb.RangeRequest_DESCEND:
		return nil, rpctypes.ErrGRPCInvalidSortOption
	}
	keys := c.readable(r.Key, r.RangeEnd)
	return rangeOp(&pb.Range{
		Keys: keys, Revision: uint64(max(r.Revision, 0)), Limit: uint64(max(r.Limit, 0)),
		SortBy: sortBy, Order: pb.Range_Order(r.SortOrder), KeysOnly: r.KeysOnly, CountOnly: r.CountOnly,
		MinModRevision: r.MinModRevision, MaxModRevision: r.MaxModRevision,
		MinCreateRevision: r.MinCreateRevision, MaxCreateRevision: r.MaxCreateRevision,
	}), c.config.Mirror.checkHolds(keys)
}

func rangeOp(r *pb.Range) *pb.Op { return &pb.Op{Kind: pb.Op_RANGE, Range: r} }

func decodePut(r *etcdserverpb.PutRequest) (*pb.Op, error) {
	switch {
	case len(r.GetKey()) == 0:
		return nil, rpctypes.ErrGRPCEmptyKey
	case r.IgnoreValue && len(r.Value) > 0:
		return nil, rpctypes.ErrGRPCValueProvided
	case r.IgnoreLease && r.Lease != 0:
		return nil, rpctypes.ErrGRPCLeaseProvided
	}
	op := putOp(r.Key, r.Value, r.Lease)
	op.WantPrevious, op.KeepValue, op.KeepLease = r.PrevKv, r.IgnoreValue, r.IgnoreLease
	return op, nil
}

func putOp(key, value []byte, lease int64) *pb.Op {
	op := &pb.Op{Kind: pb.Op_PUT, Key: string(key), Value: value, Lease: pb.KeyLeaseName(lease), Spelling: pb.Spelling_BARE}
	if bytes.HasPrefix(key, []byte("/")) {
		op.Spelling = pb.Spelling_SLASH
	}
	return op
}

func decodeDelete(r *etcdserverpb.DeleteRangeRequest) (*pb.Op, error) {
	if len(r.GetKey()) == 0 {
		return nil, rpctypes.ErrGRPCEmptyKey
	}
	return &pb.Op{Kind: pb.Op_DELETE_RANGE, Range: &pb.Range{Keys: interval(r.Key, r.RangeEnd)}, WantPrevious: r.PrevKv}, nil
}

func (s *Server) decodeCompare(c *etcdserverpb.Compare) (*pb.Condition, error) {
	if len(c.GetKey()) == 0 {
		return nil, rpctypes.ErrGRPCEmptyKey
	}
	compare := &pb.Compare{Keys: interval(c.Key, c.RangeEnd), Relation: pb.Compare_Relation(c.Result)}
	switch c.Target {
	case etcdserverpb.Compare_VERSION:
		compare.Field, compare.Number = pb.Field_VERSION, c.GetVersion()
	case etcdserverpb.Compare_CREATE:
		compare.Field, compare.Number = pb.Field_CREATE_REVISION, c.GetCreateRevision()
	case etcdserverpb.Compare_MOD:
		compare.Field, compare.Number = pb.Field_MOD_REVISION, c.GetModRevision()
	case etcdserverpb.Compare_VALUE:
		compare.Field, compare.Value = pb.Field_VALUE, c.GetValue()
	case etcdserverpb.Compare_LEASE:
		compare.Field, compare.Number = pb.Field_LEASE, c.GetLease()
	}
	return &pb.Condition{Test: &pb.Condition_Compare{Compare: compare}}, s.config.Mirror.checkHolds(compare.Keys)
}

func (c *call) decodeTxn(r *etcdserverpb.TxnRequest, maxOps int) (*pb.Txn, error) {
	longest := max(len(r.GetCompare()), len(r.GetSuccess()), len(r.GetFailure()))
	if longest > maxOps {
		return nil, rpctypes.ErrGRPCTooManyOps
	}
	decodeOp := func(op *etcdserverpb.RequestOp) (*pb.Op, error) {
		switch request := op.GetRequest().(type) {
		case *etcdserverpb.RequestOp_RequestRange:
			return c.decodeRange(request.RequestRange)
		case *etcdserverpb.RequestOp_RequestPut:
			return decodePut(request.RequestPut)
		case *etcdserverpb.RequestOp_RequestDeleteRange:
			return decodeDelete(request.RequestDeleteRange)
		case *etcdserverpb.RequestOp_RequestTxn:
			nested, err := c.decodeTxn(request.RequestTxn, maxOps-longest)
			return &pb.Op{Kind: pb.Op_TXN, Txn: nested}, err
		}
		return nil, rpctypes.ErrGRPCKeyNotFound // So etcd says of an empty operation.
	}
	conditions, ifErr := decodeEach(r.GetCompare(), c.decodeCompare)
	then, thenErr := decodeEach(r.GetSuccess(), decodeOp)
	otherwise, elseErr := decodeEach(r.GetFailure(), decodeOp)
	return &pb.Txn{Conditions: conditions, Then: then, Otherwise: otherwise, HasOtherwise: true}, cmp.Or(ifErr, thenErr, elseErr)
}

func decodeEach[In, Out any](in []In, decode func(In) (Out, error)) (out []Out, err error) {
	out = make([]Out, len(in))
	for i, v := range in {
		if out[i], err = decode(v); err != nil {
			return nil, err
		}
	}
	return out, nil
}
