package holder

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tenure/tenure/api"
)

// candidacy is one registration, from before it is sent until its withdrawal has committed.
type candidacy struct {
	h  *Holder
	id api.EntityID
	// withdrawn is nil until a withdrawal starts, and closed when it is over. Holder.mu guards it.
	withdrawn chan struct{}
	err       error // of the withdrawal
	// registration is the request that began the candidacy.
	registration PendingWrite
	place        placeState
}

// RegisterCandidate joins the entity's queue for as long as this lease lasts.
// It returns after the commit, and waits while there is no leader. If it fails,
// a registration that may have committed is withdrawn in the background.
func (h *Holder) RegisterCandidate(ctx context.Context, id api.EntityID) (api.CandidateRegistration, error) {
	ctx, cancel := h.bind(ctx)
	defer cancel()
	if err := await(ctx, h.ready); err != nil {
		return nil, fmt.Errorf("registering for %s: waiting for the lease of %s: %w", id, h.name, err)
	}
	c, err := h.reserve(ctx, id)
	if err != nil {
		return nil, err
	}
	outcomeUnknown := false
	err = retry(ctx, func() error {
		err := c.register(ctx)
		outcomeUnknown = outcomeUnknown || !refused(err) && !errors.Is(err, api.ErrNoLeader)
		return err
	})
	if err == nil {
		h.markCommitted(&c.place)
		return c, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if outcomeUnknown {
		c.startWithdrawal()
	} else {
		delete(h.candidacies, id)
	}
	return nil, fmt.Errorf("registering for %s: %w", id, err)
}

func (c *candidacy) register(ctx context.Context) error {
	request := api.Candidacy{Entity: c.id, Name: c.h.name, Lease: c.h.lease.ID, Ephemeral: true}
	_, err := c.h.backend.AddCandidate(c.registration.Attach(ctx), request)
	return err
}

// reserve makes the entity's one candidacy, after waiting for an earlier one to be withdrawn.
func (h *Holder) reserve(ctx context.Context, id api.EntityID) (*candidacy, error) {
	for ctx.Err() == nil {
		h.mu.Lock()
		c, taken := h.candidacies[id]
		if !taken {
			c = &candidacy{h: h, id: id}
			h.candidacies[id] = c
		}
		withdrawn := c.withdrawn
		h.mu.Unlock()

		switch {
		case !taken:
			return c, nil
		case withdrawn == nil:
			return nil, api.ErrAlreadyRegistered.Errorf("%s is already a candidate for %s; withdraw that registration first", h.name, id)
		}
		_ = await(ctx, withdrawn) // the loop's condition sees why it ended
	}
	return nil, fmt.Errorf("registering for %s: %w", id, context.Cause(ctx))
}

// Withdraw implements [api.CandidateRegistration].
func (c *candidacy) Withdraw(ctx context.Context) error {
	c.h.mu.Lock()
	c.startWithdrawal()
	c.h.mu.Unlock()

	ctx, cancel := c.h.bind(ctx)
	defer cancel()
	err := await(ctx, c.withdrawn)
	if err == nil {
		err = c.err
	}
	if err == nil || c.h.live.Err() != nil { // the candidacy ends with the lease
		return nil
	}
	return fmt.Errorf("withdrawing from %s: %w", c.id, err)
}

// startWithdrawal stops the work on the entity, and withdraws in the background. The caller holds h.mu.
func (c *candidacy) startWithdrawal() {
	if c.withdrawn != nil {
		return
	}
	c.withdrawn = make(chan struct{})
	h := c.h
	h.barred[c.id] = math.MaxUint64
	var token uint64
	if g := h.grants[c.id]; g != nil {
		token = g.FencingToken
		h.revoke(g, api.ReasonWithdrawn)
	}
	a := h.activityOn(c.id)
	h.spawn(func() {
		c.err = c.withdraw(a, token)

		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.candidacies, c.id)
		h.barred[c.id] = h.attempts + 1
		if h.seen < h.listed {
			h.prompts.raise()
		}
		close(c.withdrawn)
	})
}

// withdraw leaves the queue. With the lease, that confirms that the work under
// the token has stopped. Work that ignores its context for a whole TTL cannot be
// vouched for, so then the cluster is left to take the entity by a handover.
//
// In format 1 the cluster begins none if the holder is also in the pool. The grant
// has been revoked here, so the withdrawal is then repeated until it has ended it.
func (c *candidacy) withdraw(a activity, token uint64) error {
	h := c.h
	if c.registration.RequestID != "" {
		_ = h.write(c.register) // whatever the answer, no copy can now overtake the withdrawal
	}
	for {
		request := api.Candidacy{Entity: c.id, Name: h.name}
		patience, cancel := context.WithTimeout(h.live, h.ttl())
		if a.wait(patience) == nil {
			request.Lease = h.lease.ID
		}
		cancel()

		var entity api.Entity
		err := h.write(func(ctx context.Context) (err error) {
			entity, err = h.backend.RemoveCandidate(ctx, request)
			return err
		})
		// A conflict says that it neither owns the entity nor is in its queue.
		if errors.Is(err, api.ErrNotFound) || errors.Is(err, api.ErrLeaseLost) || errors.Is(err, api.ErrConflict) {
			return nil
		}
		if err != nil || request.Lease != "" || entity.State != api.Owned || entity.FencingToken != token {
			return err
		}
	}
}
