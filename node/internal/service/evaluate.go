package service

import (
	"context"
	"errors"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// MaxReplyBytes bounds a reply that has no pages.
const MaxReplyBytes = 64 << 20

// Evaluate answers a transaction that writes nothing, without the log.
func (r *Request) Evaluate(ctx context.Context, txn *pb.Txn, consistency Consistency) (*pb.Result, error) {
	if err := checkTxn(txn); err != nil {
		return nil, err
	}
	q := Query{runTxn(txn), lookup}
	if txn.Scans() {
		q.cost = scan
	}
	view, err := r.Read(ctx, q, consistency)
	if err != nil {
		return nil, err
	}
	unreserved := 0
	result := view.EvaluateWithin(txn, func(bytes int) error {
		if unreserved += bytes; unreserved <= uncountedBytes {
			return nil
		}
		bytes, unreserved = unreserved, 0
		return r.reserveAll(ctx, bytes)
	})
	if err = result.Refusal.Err(); consistency == Stale && errors.Is(err, api.ErrPreconditionFailed) {
		return r.Evaluate(ctx, txn, Linearizable) // It names a revision that another node has shown the caller already.
	}
	return result, err
}

// reserveAll is Reserve for a reply that has no pages.
func (r *Request) reserveAll(ctx context.Context, bytes int) error {
	if r.replyBytes+bytes > MaxReplyBytes {
		return api.ErrTooLarge.Errorf("the reply would hold more than %d MiB; give a limit, and read it in pages", MaxReplyBytes>>20)
	}
	return r.Reserve(ctx, bytes)
}
