package holder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

// maxListenerGrace is how long a handover waits for listeners to hear of it.
// A short lease waits a third of its TTL.
const maxListenerGrace = time.Second

// activity is the code that may still be acting on revoked grants.
// Nothing can join it, because nothing starts on a revoked grant.
type activity struct {
	calls         []chan struct{} // closed when an OwnerFunc has returned
	toldListeners []chan struct{} // closed when a listener has been told
	grace         time.Duration
}

// activityOn returns the activity on entities whose grants have been revoked. The caller holds h.mu.
func (h *Holder) activityOn(ids ...api.EntityID) activity {
	a := activity{grace: min(maxListenerGrace, h.ttl()/3)}
	for _, id := range ids {
		if t := h.tasks[id]; t != nil && t.call != nil {
			a.calls = append(a.calls, t.call.returned)
		}
		if g := h.grants[id]; g != nil {
			a.toldListeners = slices.AppendSeq(a.toldListeners, maps.Values(g.toldListeners))
		}
	}
	return a
}

// wait waits for the listeners until their grace is over, and for the calls until ctx is.
func (a activity) wait(ctx context.Context) error {
	grace, cancel := context.WithTimeout(ctx, a.grace)
	defer cancel()
	for _, told := range a.toldListeners {
		if await(grace, told) != nil {
			break
		}
	}
	for _, returned := range a.calls {
		if err := await(ctx, returned); err != nil {
			return fmt.Errorf("an owner's function has not returned: %w", err)
		}
	}
	return nil
}

// awaitIdle waits for all activity, once the holder has ended.
func (h *Holder) awaitIdle(ctx context.Context) error {
	h.mu.Lock()
	a := h.activityOn(slices.AppendSeq(slices.Collect(maps.Keys(h.grants)), maps.Keys(h.tasks))...)
	h.mu.Unlock()
	return a.wait(ctx)
}

// handOver revokes a grant that the cluster has asked for, and confirms once
// nothing acts on it. Left unconfirmed, it moves after a TTL. The caller holds h.mu.
func (h *Holder) handOver(g *grant, reason api.Reason) {
	if g.releasing {
		return
	}
	g.releasing = true
	h.revoke(g, reason)
	a := h.activityOn(g.EntityID)
	h.spawn(func() {
		if a.wait(h.live) != nil {
			return
		}
		err := h.write(func(ctx context.Context) error {
			return h.backend.Release(ctx, g.EntityID, api.Release{Lease: h.lease.ID, FencingToken: g.FencingToken})
		})
		if refused(err) {
			h.log.Debug("the handover needed no confirmation", "entity", g.EntityID, "error", err)
		}
	})
}

// write repeats a background write until the cluster answers it or the holder ends.
func (h *Holder) write(call func(context.Context) error) error {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-h.live.Done():
		return context.Cause(h.live)
	}
	ctx := new(PendingWrite).Attach(h.live)
	return retry(ctx, func() error { return call(ctx) })
}
