package client

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// sharedWrite returns a Put or a Delete as a transaction, or nil if it must go by its own route.
func sharedWrite(op *pb.Op, scope writeScope, opts []WriteOption) *pb.Txn {
	key, err := api.ParseKey(op.Key)
	if err != nil || len(op.Value) > maxSharedValueBytes {
		return nil
	}
	op.Key, op.Value = key, bytes.Clone(op.Value) // The batch may outlast the call.
	txn := &pb.Txn{Then: []*pb.Op{op}}
	for _, opt := range opts {
		if opt.inTxn == nil || opt.needs > scope {
			return nil
		}
		opt.inTxn(txn)
	}
	return txn
}

// sharedRead is sharedWrite for a Get.
func sharedRead(key string, opts []ReadOption) *pb.Txn {
	key, err := api.ParseKey(key)
	if err != nil || len(opts) > 0 {
		return nil
	}
	return &pb.Txn{Then: []*pb.Op{{Kind: pb.Op_GET, Key: key}}}
}

// sendBatch records in each call what came of it. It takes at most half of the
// time that any of them has left, so that each can still go on alone.
func (c *Client) sendBatch(q *coalescer, calls []*sharedCall) {
	ctx := context.Background()
	soonest := slices.MinFunc(calls, func(a, b *sharedCall) int { return a.deadline.Compare(b.deadline) })
	deadline := soonest.deadline.Add(-time.Until(soonest.deadline) / 2)
	if q.write && c.refreshRevision(ctx, deadline) != nil {
		return
	}
	seen := c.seen.get()
	if calls = q.seal(calls, seen); len(calls) == 0 {
		return
	}
	batch := &pb.Batch{Requests: make([]*pb.Batch_Request, len(calls))}
	for i, call := range calls {
		batch.Requests[i] = call.request
	}
	r := newRead(http.MethodPost, "/v1/batch")
	if r.write = q.write; r.write {
		r.inCluster(seen.cluster)
	}
	r.header.Set("Content-Type", pb.BatchContentType)
	if r.body, r.err = proto.Marshal(batch); r.err != nil {
		return
	}

	var answer pb.BatchReply
	rep, err := c.failover(ctx, r, deadline)
	if err != nil || proto.Unmarshal(rep.body, &answer) != nil || len(answer.Results) != len(calls) {
		for _, call := range calls {
			call.maybeApplied = err == nil || errors.Is(err, api.ErrOutcomeUnknown)
		}
		return
	}
	for i, result := range answer.Results {
		switch code := api.Code(result.Refusal.GetCode()); {
		case result.Refusal == nil && len(result.Ops) == len(calls[i].request.Txn.GetThen()), recorded(code):
			calls[i].result = result
		default:
			calls[i].maybeApplied = rep.maybeApplied || result.Refusal == nil || code == api.ErrOutcomeUnknown
		}
	}
}
