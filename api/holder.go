package api

import "context"

// ErrAlreadyRegistered means that this process already stands as a candidate
// for the entity. Only the Go API reports it: over HTTP, registering is idempotent.
const ErrAlreadyRegistered Code = "already_registered"

// ReasonRevoked means that a member or worker learned that it must stop before
// it learned why. Only its own listeners hear it.
const ReasonRevoked Reason = "revoked"

// Ownership is the state of an entity as one member or worker sees it.
type Ownership struct {
	Entity EntityID
	// IsOwner says that this process holds the grant. It is false for a grant
	// that has since ended, or that went to another incarnation of the same
	// name, so do not compare names instead.
	IsOwner bool
	// HasOwner says that Owner is not "".
	HasOwner bool
	// InJeopardy is set, with IsOwner, while the lease has run out on this
	// process's clock. Somebody else may own the entity by now.
	InJeopardy bool
	// Owner is the owner's name.
	Owner string
	// Token is the fencing token of Owner's grant, or 0 if there is no owner.
	Token uint64
	// Reason says why the entity last changed hands.
	Reason Reason
}

// MayAct reports whether this process may act as the entity's owner.
func (o Ownership) MayAct() bool { return o.IsOwner && !o.InJeopardy }

// OwnershipChange is what a listener hears.
type OwnershipChange struct {
	Ownership
	// WasOwner is IsOwner of the last change that this listener heard for the entity.
	WasOwner bool
}

// OwnerFunc is the work of an entity's owner. It must return soon after ctx
// ends, and should send token along with whatever it writes.
type OwnerFunc func(ctx context.Context, token uint64) error

// CandidateRegistration is this process's place in the queue of one entity.
type CandidateRegistration interface {
	// Withdraw gives up the place. If this process owns the entity, it first
	// ends the entity's OwnerFunc, waits for it and tells the listeners, so
	// that a successor can be granted at once. It waits for at most a TTL, and
	// then leaves the entity to a handover, unless the process is in its pool too.
	//
	// It returns after the commit. If ctx ends first, the withdrawal carries on
	// in the background. It may be called more than once.
	Withdraw(ctx context.Context) error
}

// ListenerRegistration is a listener that is being told of changes.
type ListenerRegistration interface {
	// Close ends the calls to the listener. It does not wait for one that is
	// under way, so a listener may close itself.
	Close()
}
