package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// oneOwner holds if an entity's tokens rise, if a worker acted only under a grant
// of its own and only after every act under an earlier grant had ended, and if no
// fenced write was applied under a token that no longer held.
func oneOwner(h *history.History) (successions int, _ error) {
	grantees, err := checkTokens(h)
	if err != nil {
		return 0, err
	}
	acts := slices.SortedFunc(slices.Values(h.Acts), func(a, b history.Act) int {
		return cmp.Or(cmp.Compare(a.FencingToken, b.FencingToken), cmp.Compare(a.From, b.From))
	})
	latest := make(map[api.EntityID]history.Act)
	for _, act := range acts {
		if grantees[act.Grant] != act.Worker {
			return 0, fmt.Errorf("%s acted on %v under the token %d, which it was never granted", act.Worker, act.EntityID, act.FencingToken)
		}
		before, followed := latest[act.EntityID]
		if followed && before.To > act.From {
			return 0, fmt.Errorf("%s acted on %v under the token %d until %v, and %s under %d from %v",
				before.Worker, act.EntityID, before.FencingToken, before.To, act.Worker, act.FencingToken, act.From)
		}
		if latest[act.EntityID] = act; followed && before.Worker != act.Worker {
			successions++
		}
	}
	return successions, nil
}

// checkTokens returns to whom each grant went.
func checkTokens(h *history.History) (map[api.Grant]string, error) {
	fences := make(map[string]api.Grant) // by the value that was written
	for _, op := range h.Ops {
		if op.Fence != nil {
			fences[op.Then[0].Value] = *op.Fence
		}
	}
	s, highest, grantees := newState(), make(map[api.EntityID]uint64), make(map[api.Grant]string)
	for _, e := range h.End.Changes {
		if fence, fenced := fences[string(e.Value)]; fenced && s.entities[fence.EntityID].token != fence.FencingToken {
			return nil, fmt.Errorf("%s was written under the token %d of %v, which did not hold", spell(e), fence.FencingToken, fence.EntityID)
		}
		if e.Type == api.EventOwnerChanged && e.Owner != "" {
			if e.FencingToken <= highest[e.Entity()] {
				return nil, fmt.Errorf("%s follows the token %d", spell(e), highest[e.Entity()])
			}
			highest[e.Entity()] = e.FencingToken
			grantees[api.Grant{EntityID: e.Entity(), FencingToken: e.FencingToken}] = e.Owner
		}
		s.apply(e)
	}
	return grantees, nil
}

// unreachableIsNotRemoved holds if nobody is removed, or loses a place in a queue,
// unless the run asked for it; if only candidates who are alive are granted
// anything; and if a removal leaves no candidacy behind. It counts the candidacies
// that came through a spell of being unreachable.
func unreachableIsNotRemoved(h *history.History) (kept int, _ error) {
	log, s, intents := changeLog(h.End.Changes), newState(), excuses(h.Intents)
	for events := range log.revisions() {
		for _, e := range events {
			if e.Status == api.Alive && s.statuses[e.Name] == api.Unreachable {
				kept += s.candidacies(e.Name)
			}
			s.apply(e)
		}
		for _, e := range events {
			switch {
			case e.Status == api.Removed && !intents.use(api.ReasonRemoved, e.Name, api.EntityID{}, e.Revision):
				return 0, fmt.Errorf("nobody asked for the removal in %s", spell(e))
			case e.Status == api.Removed && s.candidacies(e.Name) > 0:
				return 0, fmt.Errorf("candidacies outlive %s", spell(e))
			case (e.Type == api.EventCandidateRemoved || e.Type == api.EventPoolLeft) && s.statuses[e.Candidate] != api.Removed &&
				!intents.use(api.ReasonWithdrawn, e.Candidate, e.Entity(), e.Revision):
				return 0, fmt.Errorf("nobody asked for the withdrawal in %s", spell(e))
			case e.Type == api.EventOwnerChanged && e.Owner != "" &&
				(s.statuses[e.Owner] != api.Alive || !s.stands(e.Owner, e.Entity()) || s.placement.drained[e.Owner]):
				return 0, fmt.Errorf("%s is a grant to one who is no candidate, or is not alive or is drained", spell(e))
			}
		}
	}

	listed := newState()
	for _, e := range h.End.Entities.Entities {
		n := entity{owner: e.Owner, token: e.FencingToken, releasing: e.State == api.Releasing}
		for _, c := range e.Candidates {
			n.queue = append(n.queue, c.Name)
		}
		listed.entities[e.EntityID] = n
	}
	logged := log.where(func(e api.Event) bool { return e.Key == "" }).at(h.End.Entities.Revision)
	if err := listed.differsFrom(logged); err != nil {
		return 0, fmt.Errorf("the final entities are not what the change log leads to: %w", err)
	}
	return kept, nil
}

func (s *state) candidacies(name string) (count int) {
	for _, n := range s.entities {
		if slices.Contains(n.queue, name) {
			count++
		}
	}
	return count
}
