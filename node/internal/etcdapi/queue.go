package etcdapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

// sessionTTL is that of the lease which is granted to a caller that brings none, in seconds.
const sessionTTL = 60

var errSessionExpired = errors.New("mutex: session is expired")

// A place is a caller's key in the queue for a lock or an election. The queue is
// the keys in the folder of that name, oldest first, as etcd's clients keep it.
type place struct {
	name, key []byte
	lease     int64
	created   uint64
}

func (p place) keys() *pb.Interval { return interval(p.key, nil) }

// ifHeld returns a transaction that does something only while the place is the caller's.
func (p place) ifHeld(then *pb.Op) *pb.Txn {
	held := &pb.Compare{Keys: p.keys(), Field: pb.Field_CREATE_REVISION, Number: int64(p.created)}
	return &pb.Txn{Conditions: []*pb.Condition{{Test: &pb.Condition_Compare{Compare: held}}}, Then: []*pb.Op{then}, HasOtherwise: true}
}

func (p place) leave() *pb.Txn {
	return p.ifHeld(&pb.Op{Kind: pb.Op_DELETE_RANGE, Range: &pb.Range{Keys: p.keys()}})
}

// enqueue takes a place, or finds the one that the lease has, with its value.
func (c *call) enqueue(name []byte, lease int64, value []byte) (p place, had *pb.KeyValue, err error) {
	if lease == 0 {
		granted, err := grantLease(c, &etcdserverpb.LeaseGrantRequest{TTL: sessionTTL})
		if err != nil {
			return p, nil, err
		}
		lease = granted.ID
	}
	p = place{name: name, key: fmt.Appendf(nil, "%s/%x", name, lease), lease: lease}
	join := p.ifHeld(putOp(p.key, value, lease)) // A key that does not exist was created at 0.
	join.Otherwise = []*pb.Op{rangeOp(&pb.Range{Keys: p.keys()})}
	result, err := c.transact(join, service.Linearizable)
	if errors.Is(err, api.ErrLeaseLost) {
		return p, nil, rpctypes.ErrLeaseNotFound // etcd passes on its own client's error, which has no code.
	} else if err != nil {
		return p, nil, err
	}
	if p.created = result.Revision; result.Otherwise {
		had = firstKey(result.Ops[0])
		p.created = had.CreateRevision
	}
	return p, had, nil
}

// awaitTurn returns a revision at which the place was the first. A caller that
// gives up loses its place. One whose node fails keeps it, to wait on another.
func (c *call) awaitTurn(p place) (revision uint64, err error) {
	defer func() {
		if cause := context.Cause(c.ctx); err != nil && (errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded)) {
			after := *c
			after.ctx = c.streams
			_, _ = after.transact(p.leave(), service.Linearizable) // Otherwise the place ends with its lease.
		}
	}()
	for {
		look := p.ifHeld(rangeOp(&pb.Range{
			Keys: folder(p.name), MaxCreateRevision: int64(p.created), SortBy: pb.Field_CREATE_REVISION, Order: pb.Range_DESCEND, Limit: 2, KeysOnly: true,
		}))
		result, err := c.transact(look, service.Linearizable)
		switch {
		case err != nil:
			return 0, err
		case result.Otherwise:
			return 0, errSessionExpired
		case len(result.Ops[0].Keys) < 2:
			return result.Revision, nil
		}
		ahead := interval([]byte(result.Ops[0].Keys[1].Key), nil)
		if _, err := c.awaitChange(append(ahead.Spans(), p.keys().Spans()...), result.Revision); err != nil {
			return 0, err
		}
	}
}

// awaitChange returns the first revision after the given one that changes a key
// in the spans, or the present one if the change log no longer says.
func (c *call) awaitChange(spans []pb.Span, after uint64) (revision uint64, err error) {
	c.request.Release()
	wake := make(chan struct{}, 1)
	subscription, _, err := c.request.Subscribe(c.ctx, service.SelectSpans(spans), service.Stale, &after, wake)
	if err != nil {
		return 0, err
	}
	defer subscription.Close()
	for {
		view, after, err := subscription.Next()
		if err != nil {
			return 0, err
		}
		if revision, found := firstChange(view, spans, after); found {
			return revision, nil
		}
		select {
		case <-wake:
		case <-time.After(checkInterval):
		case <-c.ctx.Done():
			return 0, rpctypes.ErrGRPCCanceled
		}
	}
}

func firstChange(view *fsm.View, spans []pb.Span, after uint64) (revision uint64, found bool) {
	changes, err := view.KeyChanges(spans, after)
	if err != nil {
		return view.Revision(), true
	}
	for change := range changes {
		return change.Revision, true
	}
	return 0, false
}
