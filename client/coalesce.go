package client

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	// With two batches under way, the cluster works on one while the other fills.
	maxBatches    = 2
	maxBatchBytes = 1 << 20
	maxWaiting    = 16 // batches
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
	senders int
	waiting []*sharedBatch // the last one is filling
}

// sharedBatch is calls that go together.
type sharedBatch struct {
	calls []*sharedCall
	size  int
	done  chan struct{}
}

// sharedCall is a call that waits for a batch.
type sharedCall struct {
	request  *pb.Batch_Request
	deadline time.Time

	// These are guarded by coalescer.mu, as is request.Id.
	sent, withdrawn bool
	cluster         string // that the id is for

	// The batch sets the rest before it closes done.
	maybeApplied bool
	result       *pb.Result // nil unless it settles the call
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
	call := &sharedCall{request: request, deadline: before.deadline}
	switch batch, lone := q.add(call, size); {
	case lone:
		defer q.endLone()
	case batch == nil:
	case !batch.await(ctx):
		before.id, before.cluster, before.maybeApplied = q.withdraw(call)
	case call.result == nil:
		before.id, before.cluster, before.maybeApplied = request.Id, call.cluster, call.maybeApplied
	case call.result.Refusal == nil:
		return shared(call.result)
	default:
		var none T
		return none, call.result.Refusal.Err()
	}
	return alone(before)
}

// add returns the call's batch, or nil if it must go alone.
func (q *coalescer) add(call *sharedCall, size int) (_ *sharedBatch, lone bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.lone && q.senders == 0 {
		q.lone = true
		return nil, true
	}
	if n := len(q.waiting); n == 0 || q.waiting[n-1].full() {
		if n == maxWaiting {
			return nil, false
		}
		q.waiting = append(q.waiting, &sharedBatch{done: make(chan struct{})})
	}
	batch := q.waiting[len(q.waiting)-1]
	batch.calls, batch.size = append(batch.calls, call), batch.size+size
	if q.senders < maxBatches {
		q.senders++
		go q.drain()
	}
	return batch, false
}

func (b *sharedBatch) full() bool {
	return len(b.calls) == api.MaxBatchRequests || b.size >= maxBatchBytes
}

func (q *coalescer) endLone() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lone = false
}

// await returns false if ctx ended first. The client's own timeout needs no timer:
// a batch ends before the deadline of any of its calls, and so does each ahead of it.
func (b *sharedBatch) await(ctx context.Context) bool {
	select {
	case <-b.done:
		return true
	case <-ctx.Done():
		return false
	}
}

// withdraw keeps a call out of later batches, and says whether one has it already, and under which id.
func (q *coalescer) withdraw(call *sharedCall) (id *pb.RequestID, cluster string, sent bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	call.withdrawn = true
	return call.request.Id, call.cluster, call.sent
}

// seal returns the calls that have not been withdrawn, and gives each write its
// id. So a call that gives up either is never sent, or knows the id that is in doubt.
func (q *coalescer) seal(calls []*sharedCall, seen position) []*sharedCall {
	q.mu.Lock()
	defer q.mu.Unlock()
	calls = slices.DeleteFunc(calls, func(call *sharedCall) bool { return call.withdrawn })
	var ids []pb.RequestID
	if q.write {
		ids = newRequestIDs(len(calls), seen.revision)
	}
	for i, call := range calls {
		if call.sent = true; q.write {
			call.request.Id, call.cluster = &ids[i], seen.cluster
		}
	}
	return calls
}

// drain sends batches for as long as calls wait.
func (q *coalescer) drain() {
	for {
		runtime.Gosched() // Callers that have just been answered may have another call to add.
		batch := q.take()
		if batch == nil {
			return
		}
		if len(batch.calls) > 0 {
			q.client.sendBatch(q, batch.calls)
		}
		close(batch.done)
	}
}

// take returns the next batch. If there is none, its drain must end.
func (q *coalescer) take() *sharedBatch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.senders--
		return nil
	}
	batch := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	// The deadline of a call that has given up must not hurry the rest.
	batch.calls = slices.DeleteFunc(batch.calls, func(call *sharedCall) bool { return call.withdrawn })
	return batch
}
