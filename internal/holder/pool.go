package holder

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
)

// A pool's function that fails is called again after a pause, which doubles between these.
const (
	minRestartPause = 100 * time.Millisecond
	maxRestartPause = 30 * time.Second
)

// pool is a wish to run code on whichever entities of a type are granted. Each
// gets a task, with a goroutine, for as long as it is held.
type pool struct {
	ctx   context.Context
	end   context.CancelCauseFunc
	place placeState
	work  api.PoolFunc
	tasks sync.WaitGroup // only added to under Holder.mu, while ctx is live
	entry api.PoolCandidacy
	join  PendingWrite // about the request that took the pool entry
}

// RunPool joins the type's pool, and calls work on a goroutine of its own for
// each entity of the type that this holder may act on, unless RunWhileOwner has it.
// Once ctx or the holder ends, or somebody else takes it out of the pool, it
// waits for the calls, leaves the pool and returns the cause.
func (h *Holder) RunPool(ctx context.Context, entityType string, share api.Share, work api.PoolFunc) error {
	if work == nil {
		return api.ErrInvalid.Errorf("the function to run for the pool of %q is nil", entityType)
	}
	ctx, cancel := h.bind(ctx)
	defer cancel()
	if err := await(ctx, h.ready); err != nil {
		return fmt.Errorf("joining the pool of %q: waiting for the lease of %s: %w", entityType, h.name, err)
	}
	entry := api.PoolCandidacy{Type: entityType, Name: h.name, Share: share, Lease: h.lease.ID, Ephemeral: true}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	p := &pool{ctx: ctx, end: end, work: work, entry: entry}
	if err := h.addPool(entityType, p); err != nil {
		return err
	}

	err := retry(ctx, func() error { return h.joinPool(ctx, p) })
	if refused(err) {
		cancel()
		h.removePool(entityType)
		p.tasks.Wait()
		return fmt.Errorf("joining the pool of %q: %w", entityType, err)
	}
	h.markCommitted(&p.place)
	<-ctx.Done()
	h.leavePool(p)
	p.tasks.Wait()
	return context.Cause(ctx)
}

func (h *Holder) joinPool(ctx context.Context, p *pool) error {
	return h.backend.JoinPool(p.join.Attach(ctx), p.entry)
}

func (h *Holder) addPool(entityType string, p *pool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pools[entityType] != nil {
		return api.ErrAlreadyRegistered.Errorf("%s already runs a function for the pool of %q; end that RunPool first", h.name, entityType)
	}
	h.pools[entityType] = p
	for id := range h.grants {
		h.startPoolTask(id)
	}
	return nil
}

func (h *Holder) removePool(entityType string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.pools, entityType)
}

// leavePool has the cluster ask for the pool's entities, each of which is
// confirmed as its call returns. It waits for at most a TTL, and then goes on in
// the background: a pool entry that stayed would be given entities on which nothing acts.
func (h *Holder) leavePool(p *pool) {
	left := make(chan struct{})
	h.mu.Lock()
	h.spawn(func() {
		defer close(left)
		defer h.removePool(p.entry.Type)
		if p.join.RequestID != "" { // whatever the answer, no copy can then overtake the leave
			_ = h.write(func(ctx context.Context) error { return h.joinPool(ctx, p) })
		}
		err := h.write(func(ctx context.Context) error { return h.backend.LeavePool(ctx, p.entry) })
		if refused(err) && !errors.Is(err, api.ErrLeaseLost) && !errors.Is(err, api.ErrNotFound) {
			h.log.Warn("could not leave the pool", "type", p.entry.Type, "error", err)
		}
	})
	h.mu.Unlock()
	patience, cancel := context.WithTimeout(h.live, h.ttl())
	defer cancel()
	_ = await(patience, left)
}

// startPoolTask gives a held entity a task of its type's pool, unless it has a task. The caller holds h.mu.
func (h *Holder) startPoolTask(id api.EntityID) {
	p := h.pools[id.Type]
	if p == nil || p.ctx.Err() != nil || h.tasks[id] != nil || h.held(id) == nil {
		return
	}
	t := &task{wake: newSignal()}
	h.tasks[id] = t
	p.tasks.Go(func() {
		defer h.removeTask(id)
		h.serve(p, id, t)
	})
}

// serve runs the pool's function under one grant, until that or the pool ends.
func (h *Holder) serve(p *pool, id api.EntityID, t *task) {
	g := h.heldNow(id)
	work := func(ctx context.Context, token uint64) error { return p.work(ctx, id, token) }
	var (
		restarts = backoff.Backoff{Min: minRestartPause, Max: maxRestartPause}
		resting  <-chan time.Time // non-nil during a pause
		finished bool
	)
	for g != nil && h.heldNow(id) == g && p.ctx.Err() == nil {
		var c *call
		if !finished && resting == nil {
			c = h.beginCall(p.ctx, id, t)
		}
		if c == nil {
			select {
			case <-t.wake:
			case <-resting:
				resting = nil
			case <-p.ctx.Done():
			}
			continue
		}
		g = c.grant
		began := time.Now()
		interrupted, err := h.runCall(t, c, work)
		if !interrupted && errors.Is(err, api.ErrDecline) {
			h.log.Info("an owner's function declined its entity", "entity", id, "error", err)
			err = h.decline(p.ctx, g)
		}
		switch {
		case interrupted || p.ctx.Err() != nil:
		case err == nil:
			finished = true
		default:
			if time.Since(began) > maxRestartPause {
				restarts.Reset()
			}
			pause := restarts.Next()
			resting = time.After(pause)
			h.log.Warn("an owner's function failed, and will be called again", "entity", id, "after", pause, "error", err)
		}
	}
}

// decline has the cluster ask for the entity, which is then confirmed as in any handover.
func (h *Holder) decline(ctx context.Context, g *grant) error {
	err := retry(ctx, func() error {
		return h.backend.Decline(ctx, g.EntityID, api.Release{Lease: h.lease.ID, FencingToken: g.FencingToken})
	})
	if err == nil || errors.Is(err, api.ErrPreconditionFailed) { // or it has gone already
		return nil
	}
	return fmt.Errorf("it could not be passed on: %w", err)
}

func (h *Holder) heldNow(id api.EntityID) *grant {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.held(id)
}
