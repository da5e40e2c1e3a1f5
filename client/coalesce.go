package client

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	// With two batches under way, the cluster works on one while the other fills.
	maxBatches    = 2
	maxBatchBytes = 1 << 20
	maxWaiting    = 16 * api.MaxBatchRequests
	// A call goes alone if its value is this large, or its time this short, since it would hold up or hurry the rest.
	maxSharedValueBytes = 16 << 10
	minSharedTime       = 250 * time.Millisecond
)

// coalescer lets concurrent calls share a POST /v1/batch. There is no timer: a
// call that finds no other under way goes at once, by its own route.
//
// A batch is only a first attempt. A call that it does not settle goes on alone,
// under the same request id, and remembers whether the batch left it in doubt.
type coalescer struct {
	client *Client
	write  bool

	mu      sync.Mutex
	lone    bool // a call is under way that found no other
	batches int
	waiting []*sharedCall
}

// sharedCall is a call that waits for a batch.
type sharedCall struct {
	request  *pb.Batch_Request
	size     int
	deadline time.Time

	sent, withdrawn bool // guarded by coalescer.mu, as is request.Id

	// The batch sets the rest before it closes done.
	done   chan struct{}
	result *pb.Result // nil unless it settles the call
	doubt  bool
}

// share makes a call in a batch, as the transaction, or else alone. A nil transaction cannot be shared.
func share[T any](ctx context.Context, q *coalescer, txn *pb.Txn, shared func(*pb.Result) (T, error), alone func(earlier) (T, error)) (T, error) {
	if txn == nil {
		return alone(earlier{})
	}
	op := txn.Then[0]
	return shareRequest(ctx, q, &pb.Batch_Request{Txn: txn}, len(op.Key)+len(op.Value), shared, alone)
}

// shareRequest is share for any request of a batch, of about that many bytes.
func shareRequest[T any](ctx context.Context, q *coalescer, request *pb.Batch_Request, size int, shared func(*pb.Result) (T, error), alone func(earlier) (T, error)) (T, error) {
	before := earlier{deadline: q.client.deadline(ctx)}
	if ctx.Err() != nil || time.Until(before.deadline) < minSharedTime {
		return alone(before)
	}
	call := &sharedCall{request: request, size: size, deadline: before.deadline, done: make(chan struct{})}
	switch queued, lone := q.add(call); {
	case lone:
		defer q.endLone()
	case !queued:
	case !q.await(ctx, call):
		before.id, before.doubt = q.withdraw(call)
	case call.result == nil:
		before.id, before.doubt = request.Id, call.doubt
	case call.result.Refusal == nil:
		return shared(call.result)
	default:
		var none T
		return none, call.result.Refusal.Err()
	}
	return alone(before)
}

func (q *coalescer) add(call *sharedCall) (queued, lone bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.lone && q.batches == 0 {
		q.lone = true
		return false, true
	}
	if len(q.waiting) == maxWaiting {
		return false, false
	}
	q.waiting = append(q.waiting, call)
	if q.batches < maxBatches {
		q.batches++
		go q.drain()
	}
	return true, false
}

func (q *coalescer) endLone() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lone = false
}

// await returns false if the call's time ran out first.
func (q *coalescer) await(ctx context.Context, call *sharedCall) bool {
	expiry := time.NewTimer(time.Until(call.deadline))
	defer expiry.Stop()
	select {
	case <-call.done:
		return true
	case <-ctx.Done():
	case <-expiry.C:
	}
	return false
}

// withdraw keeps a call out of later batches, and says whether one has it already, and under which id.
func (q *coalescer) withdraw(call *sharedCall) (id *pb.RequestID, sent bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	call.withdrawn = true
	return call.request.Id, call.sent
}

// seal returns the calls that have not been withdrawn, and gives each write its
// id. So a call that gives up either is never sent, or knows the id that is in doubt.
func (q *coalescer) seal(calls []*sharedCall, revision uint64) []*sharedCall {
	q.mu.Lock()
	defer q.mu.Unlock()
	sealed := make([]*sharedCall, 0, len(calls))
	for _, call := range calls {
		if call.withdrawn {
			continue
		}
		if call.sent = true; q.write {
			call.request.Id = newRequestID(revision)
		}
		sealed = append(sealed, call)
	}
	return sealed
}

// drain sends batches for as long as calls wait.
func (q *coalescer) drain() {
	for {
		runtime.Gosched() // Callers that have just been answered may have another call to add.
		calls := q.take()
		if calls == nil {
			return
		}
		q.client.sendBatch(q, calls)
		for _, call := range calls {
			close(call.done)
		}
	}
}

// take returns the calls of the next batch. If there are none, its drain must end.
func (q *coalescer) take() (calls []*sharedCall) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for size := 0; len(q.waiting) > 0 && len(calls) < api.MaxBatchRequests && size < maxBatchBytes; {
		call := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		if !call.withdrawn {
			calls = append(calls, call)
			size += call.size
		}
	}
	if calls == nil {
		q.batches--
	}
	return calls
}
