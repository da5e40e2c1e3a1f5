package httpapi

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func batch(ctx context.Context, c *call) error {
	c.require(!c.named(), `a batch is not applied as a whole; give each of its requests an "idempotency_key" or a "request_id"`)
	if c.r.Header.Get("Content-Type") == pb.BatchContentType {
		return binaryBatch(ctx, c)
	}
	body := decode[api.Batch](c)
	requests := make([]service.Batched, len(body.Requests))
	for i, request := range body.Requests {
		requests[i].Command, requests[i].Err = parseBatchRequest(request)
	}
	results, err := c.runBatch(ctx, requests)
	if err != nil {
		return err
	}
	answers := make([]api.BatchResult, len(results))
	for i, result := range results {
		if answers[i].TxnResult, err = txnResult(requests[i].Command.GetTxn(), result); err != nil {
			answers[i].Error = pb.AsError(err)
		}
	}
	return reply(c, api.BatchReply{Results: answers})
}

func parseBatchRequest(request api.BatchRequest) (*pb.Command, error) {
	cmd, err := parseTxn(request.Txn)
	if err != nil {
		return nil, err
	}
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
	if pb.BatchParts(c.body) > 8*api.MaxBatchRequests+service.MaxBatchOps {
		return service.ErrBatchTooLarge
	}
	var body pb.Batch
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(c.body, &body); err != nil {
		return api.ErrInvalid.Errorf("the body is not the protobuf that its Content-Type names: %v", err)
	}
	requests := make([]service.Batched, len(body.Requests))
	for i, request := range body.Requests {
		commands := commandsOf(request)
		if len(commands) != 1 || request.Id != nil && len(request.Id.Id) != requestIDBytes {
			return api.ErrInvalid.Errorf("request %d does not hold exactly one operation, or has a malformed id", i)
		}
		requests[i].Command, commands[0].Request = commands[0], request.Id
	}
	results, err := c.runBatch(ctx, requests)
	if err != nil {
		return err
	}
	return c.sendBinary(pb.BatchContentType, &pb.BatchReply{Results: results})
}

func commandsOf(r *pb.Batch_Request) (commands []*pb.Command) {
	if r.Txn != nil {
		commands = append(commands, txnCommand(r.Txn))
	}
	if r.Register != nil {
		commands = append(commands, registration(r.Register))
	}
	if r.Withdraw != nil {
		commands = append(commands, withdrawal(r.Withdraw))
	}
	if r.Release != nil {
		commands = append(commands, confirmation(r.Release))
	}
	return commands
}

func (c *call) runBatch(ctx context.Context, requests []service.Batched) ([]*pb.Result, error) {
	message := c.message()
	for _, request := range requests {
		if request.Err == nil {
			request.Command.Message = message
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	results, err := c.request.Batch(ctx, requests)
	var newest uint64
	for _, result := range results {
		newest = max(newest, result.Revision)
	}
	c.noteWritten(newest)
	return results, err
}
