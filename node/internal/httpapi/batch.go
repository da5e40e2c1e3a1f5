package httpapi

import (
	"context"
	"encoding/json"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	// These bound a batch's work and its reply. A write's gets are counted
	// beforehand, since once it has committed it is too late to refuse it.
	maxBatchOps       = 10_000
	maxBatchWriteGets = api.MaxTxnBytes / api.MaxValueBytes
)

var errBatchTooLarge = api.ErrTooLarge.Errorf("a batch holds at most %d requests, %d operations and conditions, and %d gets in requests that also write; split it",
	api.MaxBatchRequests, maxBatchOps, maxBatchWriteGets)

// batched is one request of a batch: a command to run, or the reason why it cannot be.
type batched struct {
	cmd *pb.Command
	err error
}

func batch(ctx context.Context, c *call) error {
	if c.r.Header.Get(api.HeaderIdempotencyKey) != "" || c.r.Header.Get(api.HeaderRequestID) != "" {
		return api.ErrInvalid.Errorf(`a batch is not applied as a whole; give each of its requests an "idempotency_key" or a "request_id"`)
	}
	if c.r.Header.Get("Content-Type") == pb.BatchContentType {
		return binaryBatch(ctx, c)
	}
	body, err := decode[api.Batch](c.body)
	if err != nil {
		return err
	}
	requests := make([]batched, len(body.Requests))
	for i, request := range body.Requests {
		requests[i].cmd, requests[i].err = parseBatchRequest(request)
	}
	results, err := c.runBatch(ctx, requests)
	if err != nil {
		return err
	}
	answers := make([]api.BatchResult, len(results))
	for i, result := range results {
		if answers[i].TxnResult, err = txnResult(requests[i].cmd.GetTxn(), result); err != nil {
			answers[i].Error = asError(err)
		}
	}
	return reply(c, api.BatchReply{Results: answers})
}

func parseBatchRequest(request api.BatchRequest) (*pb.Command, error) {
	txn, err := parseTxn(request.Txn)
	if err != nil {
		return nil, err
	}
	cmd := txnCommand(txn)
	if cmd.Request, err = parseRequestID(request.RequestID); err != nil || request.IdempotencyKey == "" {
		return cmd, err
	}
	content, err := json.Marshal(request.Txn)
	if err == nil {
		cmd.IdempotencyKey, err = idempotencyKey(request.IdempotencyKey, "batch", content)
	}
	return cmd, err
}

func binaryBatch(ctx context.Context, c *call) error {
	// Decoded, an empty operation takes fifty times its two bytes, so they are counted first.
	if pb.BatchParts(c.body) > 8*api.MaxBatchRequests+maxBatchOps {
		return errBatchTooLarge
	}
	var body pb.Batch
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(c.body, &body); err != nil {
		return api.ErrInvalid.Errorf("the body is not the protobuf that its Content-Type names: %v", err)
	}
	requests := make([]batched, len(body.Requests))
	for i, request := range body.Requests {
		if requests[i] = c.parseBinary(request); requests[i].cmd == nil || request.Id != nil && len(request.Id.Id) != requestIDBytes {
			return api.ErrInvalid.Errorf("request %d does not hold exactly one operation, or has a malformed id", i)
		}
		requests[i].cmd.Request = request.Id
	}
	results, err := c.runBatch(ctx, requests)
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(&pb.BatchReply{Results: results})
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", pb.BatchContentType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(encoded)))
	_, _ = c.w.Write(encoded) // It fails only if the caller has gone.
	return nil
}

// parseBinary returns no command unless the request holds exactly one operation.
func (c *call) parseBinary(r *pb.Batch_Request) (parsed batched) {
	operations := 0
	if r.Txn != nil {
		parsed, operations = batched{txnCommand(r.Txn), checkTxn(r.Txn)}, operations+1
	}
	if r.Register != nil {
		parsed, operations = c.batchedCandidacy(r.Register, registration), operations+1
	}
	if r.Withdraw != nil {
		parsed, operations = c.batchedCandidacy(r.Withdraw, withdrawal), operations+1
	}
	if r.Release != nil {
		parsed, operations = c.batchedRelease(r.Release), operations+1
	}
	if operations != 1 {
		return batched{}
	}
	return parsed
}

// runBatch commits the writes in one entry, and then answers the reads from one view.
func (c *call) runBatch(ctx context.Context, requests []batched) ([]*pb.Result, error) {
	results := make([]*pb.Result, len(requests))
	var writes []*pb.Command
	var writeAt, readAt []int
	ops, writeGets := 0, 0
	for i, request := range requests {
		txn := request.cmd.GetTxn()
		ops += len(txn.GetConditions()) + len(txn.GetThen()) + len(txn.GetOtherwise())
		if request.err == nil {
			request.err = c.mayRun(request.cmd)
		}
		switch {
		case request.err != nil:
			results[i] = refusal(request.err)
		case txn != nil && txn.ReadOnly():
			readAt = append(readAt, i)
		default:
			c.sign(request.cmd)
			writes, writeAt = append(writes, request.cmd), append(writeAt, i)
			writeGets += txn.Gets()
		}
	}
	if len(requests) > api.MaxBatchRequests || ops > maxBatchOps || writeGets > maxBatchWriteGets {
		return nil, errBatchTooLarge
	}
	if err := checkQueues(c.backend.View(), writes); err != nil {
		return nil, err
	}
	if len(writes) > 0 {
		for j, result := range c.backend.WriteAll(ctx, writes) {
			results[writeAt[j]] = result
		}
		if revision := results[writeAt[len(writeAt)-1]].Revision; revision > 0 {
			c.setRevision(revision)
		}
	}
	if len(readAt) == 0 {
		return results, nil
	}
	view, err := c.read(ctx)
	bytesRead := 0
	for _, i := range readAt {
		if err != nil {
			results[i] = refusal(err)
			continue
		}
		results[i] = view.Evaluate(requests[i].cmd.GetTxn())
		for _, op := range results[i].Ops {
			bytesRead += len(op.Value)
		}
		if bytesRead >= maxPageBytes {
			err = api.ErrTooLarge.Errorf("the reads before this one have filled the reply; send it again")
		}
	}
	return results, nil
}

func refusal(err error) *pb.Result { return &pb.Result{Refusal: pb.NewRefusal(err)} }
