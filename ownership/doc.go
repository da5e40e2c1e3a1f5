// Package ownership holds the rules that decide who owns which entity: members
// and workers with their leases, queues of candidates, strategies, fencing
// tokens and handovers, and pools, drains and rebalances.
//
// A [Table] is a function of the commands applied to it. It has no clock, no
// I/O and no goroutines: time arrives in a [Stamp], and whatever must happen
// later is a [Timer] for the Raft leader to run.
//
// An entity is in one of four phases:
//
//	gathering  waiting out its type's selection delay, or the pause after all have declined it
//	vacant     none of its candidates can take it
//	owned      granted to a running lease, whose name is in its queue or its pool
//	releasing  its holder was asked to stop, and may still be acting
//
// One owner at a time rests on one rule: an entity leaves a lease only when the
// holder has confirmed with that lease, or when a TTL has passed in which the
// holder cannot have counted a renewal without learning of the loss. A handover
// is therefore never called off. A holder that is chosen again gets a new token.
//
// No command moves more than a bounded number of entities. What it leaves undone
// is in the table, as a backlog with a timer, and until that is worked off an
// entity may still be vacant or owned although the phases above say otherwise.
//
// It is a part of package node. A program needs it only for a [Strategy] of its own.
// It imports api, internal/names and internal/pb, and nothing else of Tenure.
package ownership
