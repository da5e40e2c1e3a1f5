package holder

import (
	"context"
	"errors"

	"github.com/tenure/tenure/api"
)

// The causes with which an OwnerFunc's context ends.
var (
	errRevoked  = errors.New("the ownership has ended")
	errJeopardy = errors.New("in jeopardy: the lease was not renewed in time")
)

// task is a wish to run code on one entity whenever it is owned. Holder.mu guards it.
type task struct {
	wake signal
	call *call                   // nil between calls
	end  context.CancelCauseFunc // ends its RunWhileOwner; nil in a pool
}

// call is one call of an OwnerFunc.
type call struct {
	grant    *grant
	ctx      context.Context
	cancel   context.CancelCauseFunc
	returned chan struct{}
}

// review cancels the call if it may no longer act, and wakes a task that waits.
func (t *task) review(held *grant, inJeopardy bool) {
	switch {
	case t.call == nil:
		t.wake.raise()
	case t.call.grant != held:
		t.call.cancel(errRevoked)
	case inJeopardy:
		t.call.cancel(errJeopardy)
	}
}

// RunWhileOwner calls work each time that this holder may act as the entity's
// owner, one call at a time, on the caller's goroutine. Unless RegisterCandidate
// has been called for the entity, it registers, and withdraws when it returns.
//
// It returns the result of a call that ends while its context is live, or the
// cause once ctx or the holder ends, or somebody else has removed the candidacy.
func (h *Holder) RunWhileOwner(ctx context.Context, id api.EntityID, work api.OwnerFunc) error {
	if work == nil {
		return api.ErrInvalid.Errorf("the function to run for %s is nil", id)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	t, err := h.addTask(id, end)
	if err != nil {
		return err
	}
	defer h.removeTask(id)

	registration, err := h.RegisterCandidate(ctx, id)
	switch {
	case err == nil:
		defer h.withdrawAfterRun(ctx, registration)
	case !errors.Is(err, api.ErrAlreadyRegistered):
		return err
	}

	ctx, cancel := h.bind(ctx)
	defer cancel()
	for ctx.Err() == nil {
		c := h.beginCall(ctx, id, t)
		if c == nil {
			_ = await(ctx, t.wake) // the loop's condition sees why it ended
			continue
		}
		interrupted, err := h.runCall(t, c, work)
		if !interrupted {
			return err
		}
		if err != nil && !errors.Is(err, c.ctx.Err()) && !errors.Is(err, context.Cause(c.ctx)) {
			h.log.Warn("an owner's function failed while it was being stopped", "entity", id, "error", err)
		}
	}
	return context.Cause(ctx)
}

// withdrawAfterRun waits for the withdrawal although ctx may have ended, so
// that a program that exits next has handed over. It waits for at most a TTL.
func (h *Holder) withdrawAfterRun(ctx context.Context, registration api.CandidateRegistration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), h.ttl())
	defer cancel()
	if err := registration.Withdraw(ctx); err != nil {
		h.log.Warn("the withdrawal has not committed", "error", err)
	}
}

func (h *Holder) addTask(id api.EntityID, end context.CancelCauseFunc) (*task, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tasks[id] != nil {
		return nil, api.ErrAlreadyRegistered.Errorf("%s already runs a function for %s; end that RunWhileOwner or RunPool first", h.name, id)
	}
	if c := h.candidacies[id]; c != nil && c.place.removed {
		h.suspect(&c.place)
	}
	t := &task{wake: newSignal(), end: end}
	h.tasks[id] = t
	return t, nil
}

func (h *Holder) removeTask(id api.EntityID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.tasks, id)
	h.startPoolTask(id)
}

// beginCall returns nil unless the holder may act on the entity now.
func (h *Holder) beginCall(ctx context.Context, id api.EntityID, t *task) *call {
	h.mu.Lock()
	defer h.mu.Unlock()
	g := h.held(id)
	if g == nil || h.inJeopardy() {
		return nil
	}
	t.call = &call{grant: g, returned: make(chan struct{})}
	t.call.ctx, t.call.cancel = context.WithCancelCause(ctx)
	return t.call
}

// runCall reports whether the call's context had ended when work returned.
func (h *Holder) runCall(t *task, c *call, work api.OwnerFunc) (interrupted bool, err error) {
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.checkClock() // after a freeze, work may fail on its fence before the timer has run
		interrupted = c.ctx.Err() != nil
		c.cancel(nil)
		close(c.returned)
		t.call = nil
	}()
	return false, work(c.ctx, c.grant.FencingToken)
}
