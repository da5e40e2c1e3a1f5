package etcdapi

import (
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func getRange(c *call, request *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	op, err := c.decodeRange(request)
	if err != nil {
		return nil, err
	}
	result, err := c.transact(only(op), service.Consistency(request.Serializable))
	if err != nil {
		return nil, err
	}
	return encodeRange(c.header(result.Revision), result.Ops[0]), nil
}

func put(c *call, request *etcdserverpb.PutRequest) (*etcdserverpb.PutResponse, error) {
	op, err := decodePut(request)
	if err != nil {
		return nil, err
	}
	result, err := c.transact(only(op), service.Linearizable)
	if err != nil {
		return nil, err
	}
	return encodePut(c.header(result.Revision), result.Ops[0]), nil
}

func deleteRange(c *call, request *etcdserverpb.DeleteRangeRequest) (*etcdserverpb.DeleteRangeResponse, error) {
	op, err := decodeDelete(request)
	if err != nil {
		return nil, err
	}
	result, err := c.transact(only(op), service.Linearizable)
	if err != nil {
		return nil, err
	}
	return encodeDelete(c.header(result.Revision), result.Ops[0]), nil
}

func txn(c *call, request *etcdserverpb.TxnRequest) (*etcdserverpb.TxnResponse, error) {
	decoded, err := c.decodeTxn(request, maxTxnOps)
	if err != nil {
		return nil, err
	}
	if err := checkWrites(request); err != nil {
		return nil, err
	}
	result, err := c.transact(decoded, service.Consistency(serializable(request)))
	if err != nil {
		return nil, err
	}
	return encodeTxn(c.header(result.Revision), decoded, result.Otherwise, result.Ops), nil
}

func serializable(txn *etcdserverpb.TxnRequest) bool {
	for _, branch := range [...][]*etcdserverpb.RequestOp{txn.Success, txn.Failure} {
		for _, op := range branch {
			if !op.GetRequestRange().GetSerializable() {
				return false
			}
		}
	}
	return len(txn.Success)+len(txn.Failure) > 0
}

func compact(c *call, request *etcdserverpb.CompactionRequest) (*etcdserverpb.CompactionResponse, error) {
	if request.Revision < 0 {
		return nil, rpctypes.ErrGRPCCompacted
	}
	result, err := c.write(&pb.Command{Op: &pb.Command_Compact{Compact: uint64(request.Revision)}})
	if err != nil {
		return nil, err
	}
	return &etcdserverpb.CompactionResponse{Header: c.header(result.Revision)}, nil
}

func only(op *pb.Op) *pb.Txn { return &pb.Txn{Then: []*pb.Op{op}} }

// transact runs a transaction. The consistency matters only if it writes nothing.
func (c *call) transact(txn *pb.Txn, consistency service.Consistency) (*pb.Result, error) {
	if !txn.ReadOnly() {
		return c.write(&pb.Command{Op: &pb.Command_Txn{Txn: txn}})
	}
	ctx, cancel := c.timed()
	defer cancel()
	return c.request.Evaluate(ctx, txn, consistency)
}

func (c *call) write(cmd *pb.Command) (*pb.Result, error) {
	ctx, cancel := c.timed()
	defer cancel()
	return c.request.Write(ctx, cmd)
}
