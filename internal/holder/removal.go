package holder

import (
	"context"
	"errors"
	"slices"

	"github.com/tenure/tenure/api"
)

// placeState is what a holder knows of its place in a queue or a pool, which an
// operator can remove at any time. Code that waits on a removed place would wait
// for ever, so it is ended. Holder.mu guards it.
//
// An event may be about an earlier registration, and a broken watch misses
// events, so both only make a place suspect. A read then decides.
type placeState struct {
	committed, suspect, removed bool
}

// suspect has checkPlaces read the place, once it has been committed. The caller holds h.mu.
func (h *Holder) suspect(place *placeState) {
	place.suspect = true
	h.suspicions.raise()
}

func (h *Holder) suspectAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.candidacies {
		h.suspect(&c.place)
	}
	for _, p := range h.pools {
		h.suspect(&p.place)
	}
}

func (h *Holder) markCommitted(place *placeState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if place.committed = true; place.suspect {
		h.suspicions.raise()
	}
}

// take reports whether the place is due for a read, and counts it as read.
func (p *placeState) take() bool {
	due := p.committed && p.suspect
	p.suspect = p.suspect && !due
	return due
}

// checkPlaces ends the code whose places have been removed, for as long as the holder lives.
func (h *Holder) checkPlaces() {
	for await(h.live, h.suspicions) == nil && h.live.Err() == nil {
		candidacies, pools := h.takeSuspects()
		candidacies = slices.DeleteFunc(candidacies, func(c *candidacy) bool {
			return !h.isGone(func() (bool, error) { return h.IsCandidateRegistered(h.live, c.id) })
		})
		pools = slices.DeleteFunc(pools, func(p *pool) bool {
			return !h.isGone(func() (bool, error) {
				pool, err := h.backend.Pool(h.live, p.entry.Type)
				return slices.ContainsFunc(pool.Candidates, func(c api.PoolCandidate) bool { return c.Name == h.name }), err
			})
		})
		// Places also go with the lease, and then the callers must hear of that.
		if len(candidacies)+len(pools) > 0 && h.leaseIsCurrent() {
			h.endRemoved(candidacies, pools)
		}
	}
}

func (h *Holder) takeSuspects() (candidacies []*candidacy, pools []*pool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.candidacies {
		if c.withdrawn == nil && c.place.take() {
			candidacies = append(candidacies, c)
		}
	}
	for _, p := range h.pools {
		if p.ctx.Err() == nil && p.place.take() {
			pools = append(pools, p)
		}
	}
	return candidacies, pools
}

func (h *Holder) isGone(read func() (present bool, err error)) bool {
	var present bool
	err := retry(h.live, func() (err error) {
		present, err = read()
		return err
	})
	return err == nil && !present || errors.Is(err, api.ErrNotFound)
}

func (h *Holder) leaseIsCurrent() bool {
	h.mu.Lock()
	request := api.RenewRequest{Lease: h.lease.ID, Seen: h.seen, Incremental: true}
	h.mu.Unlock()
	return nil == retry(h.live, func() error {
		ctx, cancel := context.WithTimeout(h.live, h.ttl())
		defer cancel()
		_, err := h.backend.RenewLease(ctx, h.name, request)
		return err
	})
}

func (h *Holder) endRemoved(candidacies []*candidacy, pools []*pool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range candidacies {
		if c.withdrawn != nil {
			continue
		}
		c.place.removed = true
		err := api.ErrNotFound.Errorf("%s is no longer a candidate for %s: somebody else withdrew it, or deleted the entity", h.name, c.id)
		if t := h.tasks[c.id]; t != nil && t.end != nil {
			t.end(err)
		} else {
			h.log.Warn("a candidacy was removed", "error", err)
		}
	}
	for _, p := range pools {
		p.end(api.ErrNotFound.Errorf("%s is no longer in the pool of %q: somebody else took it out", h.name, p.entry.Type))
	}
}
