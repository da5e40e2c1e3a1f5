package holder

import (
	"context"
	"errors"
	"slices"

	"github.com/tenure/tenure/api"
)

// annotate completes what the cluster says of an entity with what this holder
// knows, and returns the grant too if it is held. The view must not be behind o.
func (h *Holder) annotate(o api.Ownership) (api.Ownership, *grant) {
	g := h.held(o.Entity)
	if g != nil && g.FencingToken != o.Token {
		g = nil
	}
	o.HasOwner, o.IsOwner, o.InJeopardy = o.Owner != "", g != nil, g != nil && h.inJeopardy()
	return o, g
}

// behind returns nil if the view can tell whether o is a grant to this lease.
// Otherwise it prompts a renewal, and returns a channel that says when to ask again.
func (h *Holder) behind(o api.Ownership) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.Owner != h.name || o.Token <= h.seen {
		return nil
	}
	h.prompts.raise()
	return h.advanced
}

// OwnershipState returns the state of an entity, or [api.ErrNotFound] if it has
// no candidates. It asks the cluster, unless this holder is its owner in jeopardy.
func (h *Holder) OwnershipState(ctx context.Context, id api.EntityID) (api.Ownership, error) {
	if o, ok := h.jeopardyState(id); ok {
		return o, nil
	}
	ctx, cancel := h.bind(ctx)
	defer cancel()
	entity, err := h.entity(ctx, id)
	if err != nil {
		return api.Ownership{}, err
	}
	o := api.Ownership{Entity: id, Owner: entity.Owner, Token: entity.FencingToken, Reason: entity.Reason}
	for advanced := h.behind(o); advanced != nil; advanced = h.behind(o) {
		if err := await(ctx, advanced); err != nil {
			return api.Ownership{}, err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if g := h.held(id); g != nil && entity.State == api.Releasing && g.FencingToken == o.Token {
		h.handOver(g, entity.Reason)
	}
	o, _ = h.annotate(o)
	return o, nil
}

func (h *Holder) jeopardyState(id api.EntityID) (api.Ownership, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	g := h.held(id)
	if g == nil {
		return api.Ownership{}, false
	}
	o, _ := h.annotate(api.Ownership{Entity: id, Owner: h.name, Token: g.FencingToken})
	return o, o.InJeopardy
}

// entity reads an entity for a caller whose ctx is bound to the holder.
func (h *Holder) entity(ctx context.Context, id api.EntityID) (api.Entity, error) {
	entity, err := h.backend.Entity(ctx, id)
	if h.live.Err() != nil {
		return api.Entity{}, context.Cause(h.live)
	}
	return entity, err
}

// IsCandidateRegistered asks the cluster whether this holder's name is in the entity's queue.
func (h *Holder) IsCandidateRegistered(ctx context.Context, id api.EntityID) (bool, error) {
	ctx, cancel := h.bind(ctx)
	defer cancel()
	entity, err := h.entity(ctx, id)
	if errors.Is(err, api.ErrNotFound) {
		return false, nil
	}
	return slices.ContainsFunc(entity.Candidates, func(c api.Candidate) bool { return c.Name == h.name }), err
}
