package api

import "context"

// MaxDeclared is how many entities one request may declare.
const MaxDeclared = 1000

// Declaration is the ids of entities that are to exist whether or not they have candidates of their own.
type Declaration struct {
	IDs []string `json:"ids"`
}

// Share says how much of a type a candidate in its pool takes.
type Share struct {
	// Weight is its part of an even load: with 2 it takes twice as much as with 1, the default.
	Weight int `json:"weight,omitempty"`
	// Capacity is the most entities of the type that it is given. The default is no limit.
	Capacity int `json:"capacity,omitempty"`
}

// PoolCandidacy names a candidate for every entity of a type, in a request to join or leave its pool.
type PoolCandidacy struct {
	Type string
	// Name is a member or a worker.
	Name string
	Share
	// Lease is set by a holder that speaks for itself.
	Lease string
	// Ephemeral ends the candidacy when its holder comes back as a new incarnation.
	Ephemeral bool
}

// Pool is the candidates for every entity of a type, in the order in which they joined.
type Pool struct {
	Revision uint64 `json:"revision"`
	Type     string `json:"type"`
	// Entities counts the entities of the type, and Unowned those of them that nobody holds.
	Entities   int             `json:"entities"`
	Unowned    int             `json:"unowned"`
	Candidates []PoolCandidate `json:"candidates"`
}

// PoolCandidate is a place in a pool.
type PoolCandidate struct {
	Name   string   `json:"name"`
	Status Liveness `json:"status"`
	Share
	// Owned counts the entities of the type that it owns, and is not handing over.
	Owned   int  `json:"owned"`
	Drained bool `json:"drained,omitempty"`
}

// PoolFunc is an [OwnerFunc] for whichever entities of a pool are granted.
type PoolFunc func(ctx context.Context, entity EntityID, token uint64) error

// ErrDecline is what a [PoolFunc] returns to pass the entity on to another candidate.
// It is not offered to this one again until no other can take it, and 10s have passed.
const ErrDecline Code = "decline"

// Transfer asks for an entity to be handed over to one of its candidates.
type Transfer struct {
	To string `json:"to"`
}

// DrainRequest asks that a member or a worker hand over what it owns, and be given nothing more.
type DrainRequest struct {
	// MaxMoves bounds the handovers that are under way at once. The default is 100.
	MaxMoves int `json:"max_moves,omitempty"`
}

// DrainState says how far a drain has come.
type DrainState string

// The states of a drain. It stays in force in all of them.
const (
	Draining DrainState = "draining"
	// DrainStuck means that whatever is left has nowhere to go. It moves once it has.
	DrainStuck DrainState = "stuck"
	Drained    DrainState = "drained"
)

// Drain is the progress of a drain.
type Drain struct {
	Name  string     `json:"name"`
	State DrainState `json:"state"`
	// Moved counts the entities that the drain has moved. With Remaining, that is all that it has to.
	Moved int `json:"moved"`
	// Remaining counts the entities that the name still holds.
	Remaining int `json:"remaining"`
	Stranded
	// Why says in words why the first of the stuck entities has nowhere to go.
	Why string `json:"why,omitempty"`
}

// Stranded is the entities that a drain cannot move, because no other candidate can take them.
type Stranded struct {
	// Stuck is the first 1,000 of them.
	Stuck      []EntityID `json:"stuck,omitempty"`
	StuckCount int        `json:"stuck_count,omitempty"`
}

// DrainList is the drains in force, in the order of their names.
type DrainList struct {
	Revision uint64  `json:"revision"`
	Drains   []Drain `json:"drains"`
}

// RebalanceRequest asks for the load of one type to be evened out.
type RebalanceRequest struct {
	Type string `json:"type"`
	// MaxMoves bounds the handovers that are under way at once. The default is 100.
	MaxMoves int `json:"max_moves,omitempty"`
}

// Rebalance is the progress of a type's latest rebalance.
type Rebalance struct {
	Type    string `json:"type"`
	Running bool   `json:"running"`
	// Moved counts its handovers that have ended, and Moving those that are under way.
	Moved  int `json:"moved"`
	Moving int `json:"moving"`
}

// Plan is what a transfer, a drain or a rebalance would do, if nothing else changed meanwhile.
type Plan struct {
	Revision uint64 `json:"revision"`
	// Moves is the first 100,000 of the moves, and MoveCount counts them all.
	Moves     []Move `json:"moves"`
	MoveCount int    `json:"move_count"`
	Stranded
}

// Move is one handover in a Plan.
type Move struct {
	EntityID
	From string `json:"from"`
	To   string `json:"to"`
}
