package api

// EntityID names a thing that has at most one owner. The id may hold a slash; the type may not.
type EntityID struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func (e EntityID) String() string { return e.Type + "/" + e.ID }

// EntityState says whether an entity has an owner.
type EntityState string

// The states of an entity.
const (
	Owned EntityState = "owned"
	// Releasing means that the owner has been asked to stop, and has not yet
	// confirmed. It is still named as the owner, and its token still holds.
	Releasing EntityState = "releasing"
	Unowned   EntityState = "unowned"
)

// Reason says why an entity changed hands.
type Reason string

// The reasons for a change of owner.
const (
	// ReasonRegistered means that an ownerless entity gained a candidate.
	ReasonRegistered Reason = "registered"
	// ReasonReturned means that a candidate of an ownerless entity is alive again.
	ReasonReturned Reason = "returned"
	// ReasonWithdrawn means that the owner's candidacy was withdrawn.
	ReasonWithdrawn Reason = "withdrawn"
	// ReasonDeclined means that the owner passed the entity on.
	ReasonDeclined Reason = "declined"
	// ReasonUnreachable means that the owner's lease ran out.
	ReasonUnreachable Reason = "unreachable"
	// ReasonStopped means that the owner ended its lease.
	ReasonStopped Reason = "stopped"
	// ReasonRestarted means that the owner came back as a new incarnation.
	ReasonRestarted Reason = "restarted"
	// ReasonRemoved means that the owner left, or was removed.
	ReasonRemoved Reason = "removed"
	// ReasonDeleted means that the entity was deleted.
	ReasonDeleted Reason = "deleted"
	// ReasonDeclared means that the entity was declared.
	ReasonDeclared Reason = "declared"
	// ReasonRoom means that a candidate of an ownerless entity is no longer at its capacity.
	ReasonRoom Reason = "room"
	// ReasonTransferred means that somebody asked for the entity to move.
	ReasonTransferred Reason = "transferred"
	// ReasonDrained means that the owner was being drained.
	ReasonDrained Reason = "drained"
	// ReasonRebalanced means that the entity moved to even out the load.
	ReasonRebalanced Reason = "rebalanced"
)

// Entity is an entity with its owner and its queue of candidates.
type Entity struct {
	EntityID
	State EntityState `json:"state"`
	// Owner is "" if there is none.
	Owner string `json:"owner"`
	// FencingToken is the revision of the owner's grant, or 0 if there is no owner.
	FencingToken uint64 `json:"fencing_token"`
	// Reason is that of the last change of owner, or of the handover under way.
	Reason     Reason      `json:"reason,omitempty"`
	Candidates []Candidate `json:"candidates"`
	// Successor is whom the handover under way is meant for, if anyone.
	Successor string `json:"successor,omitempty"`
	// Declared says that the entity exists even without candidates of its own.
	Declared bool `json:"declared,omitempty"`
	// Why says in words why the owner has the entity, or why nobody does. A read of
	// one entity has it, and has the type's pool among the Candidates.
	Why string `json:"why,omitempty"`
}

// Candidate is a place in an entity's queue.
type Candidate struct {
	Name   string   `json:"name"`
	Status Liveness `json:"status"`
	// Pool says that it stands only through the type's pool.
	Pool bool `json:"pool,omitempty"`
	// Obstacle, in a read of one entity, is "drained" or "at capacity" for one that is alive and yet cannot take it.
	Obstacle string `json:"obstacle,omitempty"`
}

// Candidacy names a candidate of an entity, in a request to register or withdraw it.
type Candidacy struct {
	Entity EntityID
	// Name is a member or a worker.
	Name string
	// Lease is set by a holder that speaks for itself. A withdrawal that carries
	// it confirms that the holder has stopped acting on the entity.
	Lease string
	// Ephemeral, in a registration, ends the candidacy when its holder comes
	// back as a new incarnation.
	Ephemeral bool
}

// EntityList is a page of entities, in the order of their types and then their ids.
type EntityList struct {
	Revision uint64   `json:"revision"`
	Entities []Entity `json:"entities"`
	More     bool     `json:"more"`
}

// Strategy is a way to choose an owner among the eligible candidates.
type Strategy string

// The strategies that every cluster has.
const (
	// StrategyFirst chooses the candidate that registered first.
	StrategyFirst Strategy = "first"
	// StrategyLeastLoaded chooses the candidate that owns the fewest entities of the type, for its weight.
	StrategyLeastLoaded Strategy = "least-loaded"
)

// Policy says how the owners of one type's entities are chosen.
type Policy struct {
	Type     string   `json:"type,omitempty"`
	Strategy Strategy `json:"strategy"`
	// Delay lets candidates gather before an entity's first owner is chosen.
	Delay Duration `json:"delay"`
	// RebalanceAfter, if set, starts a rebalance once the type's pool has changed and then been stable this long.
	RebalanceAfter Duration `json:"rebalance_after,omitempty"`
}

// PolicyList is the policies that have been set, in the order of their types.
type PolicyList struct {
	Revision uint64   `json:"revision"`
	Policies []Policy `json:"policies"`
}
