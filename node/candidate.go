package node

import (
	"context"

	"github.com/tenure/tenure/api"
)

// RegisterCandidate puts this member at the end of the entity's queue, until it
// withdraws or restarts. It returns after the commit, and waits while the
// cluster has no leader. A second registration is [api.ErrAlreadyRegistered].
func (n *Node) RegisterCandidate(ctx context.Context, entity api.EntityID) (api.CandidateRegistration, error) {
	return n.holder.RegisterCandidate(ctx, entity)
}

// RegisterListener calls hear with the present state of each entity of the
// type, and then with every change in order, one call at a time. This member
// need not be a candidate. ctx bounds only the wait for the present state.
//
// A listener that is slow or panics harms neither the node nor other listeners.
// A handover waits up to a second for it to return from hearing of the loss.
func (n *Node) RegisterListener(ctx context.Context, entityType string, hear func(api.OwnershipChange)) (api.ListenerRegistration, error) {
	return n.holder.RegisterListener(ctx, entityType, hear)
}

// OwnershipState returns who owns the entity, or [api.ErrNotFound] if it has no
// candidates. An owner in jeopardy gets its answer without asking the leader.
func (n *Node) OwnershipState(ctx context.Context, entity api.EntityID) (api.Ownership, error) {
	return n.holder.OwnershipState(ctx, entity)
}

// IsCandidateRegistered reports whether this member is in the entity's queue.
func (n *Node) IsCandidateRegistered(ctx context.Context, entity api.EntityID) (bool, error) {
	return n.holder.IsCandidateRegistered(ctx, entity)
}

// RunWhileOwner calls work each time that this member becomes the entity's
// owner, and ends work's context when the entity is lost, asked for or in
// jeopardy. Calls never overlap, and a handover waits for the call to return.
// Unless the process has called RegisterCandidate, it registers, and withdraws at
// the end. That also ends a candidacy that was made for the member in another way.
//
// It returns what work does if that returns while its context is live, and
// otherwise runs until ctx ends or the node stops. If somebody else withdraws the
// candidacy or deletes the entity, it ends the call and returns [api.ErrNotFound].
func (n *Node) RunWhileOwner(ctx context.Context, entity api.EntityID, work api.OwnerFunc) error {
	return n.holder.RunWhileOwner(ctx, entity, work)
}

// RunPool puts this member in the type's pool, and calls work for each entity of the
// type that it owns, each on a goroutine of its own. A call's context ends as in
// RunWhileOwner. A call that fails is repeated after a pause, and one that returns
// nil is not, until the entity is granted anew. [api.ErrDecline] passes the entity on.
//
// It runs until ctx ends or the node stops. Then it ends the calls, leaves the
// pool, and returns the cause once the calls have returned. If somebody else takes
// it out of the pool, the cause is [api.ErrNotFound].
func (n *Node) RunPool(ctx context.Context, entityType string, share api.Share, work api.PoolFunc) error {
	return n.holder.RunPool(ctx, entityType, share, work)
}
