package check

import (
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// sticky holds if an owner loses an entity only when it is no longer alive or no
// longer a candidate, or for a reason that the run gave it.
func sticky(h *history.History) (moves int, _ error) {
	s, intents := newState(), excuses(h.Intents)
	for events := range changeLog(h.End.Changes).revisions() {
		var takings []api.Event // with Owner set to the one who loses
		for _, e := range events {
			if e.Type == api.EventDrainStarted && !intents.use(api.ReasonDrained, e.Name, api.EntityID{}, e.Revision) {
				return 0, fmt.Errorf("nobody asked for the drain in %s", spell(e))
			}
			held := s.entities[e.Entity()]
			s.apply(e)
			if (e.Type == api.EventOwnerChanged || e.Type == api.EventOwnerReleasing) && held.owner != "" && !held.releasing {
				e.Owner = held.owner
				takings = append(takings, e)
			}
		}
		ended := make(map[string]bool)
		for _, e := range takings {
			healthy := s.statuses[e.Owner] == api.Alive && s.stands(e.Owner, e.Entity())
			if healthy && !s.asked(e, &intents, ended) {
				return 0, fmt.Errorf("revision %d takes %v from %s as %q, though it is healthy and nobody asked", e.Revision, e.Entity(), e.Owner, e.Reason)
			}
			moves++
		}
	}
	return moves, nil
}

// asked reports whether the run asked for a healthy owner's loss, and uses up the
// intent. ended holds the names whose leases this revision was already asked to end.
func (s *state) asked(e api.Event, intents *excuses, ended map[string]bool) bool {
	switch e.Reason {
	case api.ReasonWithdrawn: // One who has withdrawn is no candidate, and so is not healthy.
		return false
	case api.ReasonDrained:
		return s.placement.drained[e.Owner]
	case api.ReasonRebalanced: // One rebalance makes many moves, until it is seen to have ended.
		return intents.find(e.Reason, e.Owner, e.Entity(), e.Revision) >= 0
	case api.ReasonTransferred:
		return intents.use(e.Reason, e.Owner, e.Entity(), e.Revision)
	}
	// A run has so few entities that the end of a lease takes them all in one revision.
	ended[e.Owner] = ended[e.Owner] || intents.use(e.Reason, e.Owner, e.Entity(), e.Revision)
	return ended[e.Owner]
}
