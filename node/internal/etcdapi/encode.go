package etcdapi

import (
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/tenure/tenure/internal/pb"
)

func encodeKey(kv *pb.KeyValue) *mvccpb.KeyValue {
	if kv == nil {
		return nil
	}
	return &mvccpb.KeyValue{
		Key: []byte(kv.Key), Value: kv.Value, Lease: kv.Lease,
		CreateRevision: int64(kv.CreateRevision), ModRevision: int64(kv.ModRevision), Version: int64(kv.Version),
	}
}

func encodeKeys(kvs []*pb.KeyValue) []*mvccpb.KeyValue {
	encoded := make([]*mvccpb.KeyValue, len(kvs))
	for i, kv := range kvs {
		encoded[i] = encodeKey(kv)
	}
	return encoded
}

// firstKey returns nil if the operation gave no key.
func firstKey(result *pb.OpResult) *pb.KeyValue {
	if len(result.Keys) == 0 {
		return nil
	}
	return result.Keys[0]
}

func encodeRange(header *etcdserverpb.ResponseHeader, result *pb.OpResult) *etcdserverpb.RangeResponse {
	return &etcdserverpb.RangeResponse{Header: header, Kvs: encodeKeys(result.Keys), More: result.More, Count: int64(result.Count)}
}

func encodePut(header *etcdserverpb.ResponseHeader, result *pb.OpResult) *etcdserverpb.PutResponse {
	return &etcdserverpb.PutResponse{Header: header, PrevKv: encodeKey(firstKey(result))}
}

func encodeDelete(header *etcdserverpb.ResponseHeader, result *pb.OpResult) *etcdserverpb.DeleteRangeResponse {
	return &etcdserverpb.DeleteRangeResponse{Header: header, Deleted: int64(result.Count), PrevKvs: encodeKeys(result.Keys)}
}

func encodeTxn(header *etcdserverpb.ResponseHeader, txn *pb.Txn, otherwise bool, results []*pb.OpResult) *etcdserverpb.TxnResponse {
	ops := txn.Then
	if otherwise {
		ops = txn.Otherwise
	}
	response := &etcdserverpb.TxnResponse{Header: header, Succeeded: !otherwise, Responses: make([]*etcdserverpb.ResponseOp, len(ops))}
	for i, op := range ops {
		result, out := results[i], new(etcdserverpb.ResponseOp)
		inner := &etcdserverpb.ResponseHeader{Revision: int64(result.Revision)}
		switch op.Kind {
		case pb.Op_RANGE:
			out.Response = &etcdserverpb.ResponseOp_ResponseRange{ResponseRange: encodeRange(inner, result)}
		case pb.Op_PUT:
			out.Response = &etcdserverpb.ResponseOp_ResponsePut{ResponsePut: encodePut(inner, result)}
		case pb.Op_DELETE_RANGE:
			out.Response = &etcdserverpb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: encodeDelete(inner, result)}
		default:
			out.Response = &etcdserverpb.ResponseOp_ResponseTxn{ResponseTxn: encodeTxn(inner, op.Txn, result.Otherwise, result.Ops)}
		}
		response.Responses[i] = out
	}
	return response
}
