package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// equalReplicas holds if nodes that had applied the same entries had the same
// state, and if all the final members were compared at one entry.
func equalReplicas(h *history.History) (pairs int, _ error) {
	byIndex := make(map[uint64][]history.Hash)
	for _, hash := range h.Hashes {
		for _, other := range byIndex[hash.Index] {
			if other.StateHash != hash.StateHash {
				return 0, fmt.Errorf("after entry %d, %s has %+v and %s has %+v", hash.Index, other.Node, other.StateHash, hash.Node, hash.StateHash)
			}
			if other.Node != hash.Node {
				pairs++
			}
		}
		byIndex[hash.Index] = append(byIndex[hash.Index], hash)
	}
	for _, hashes := range byIndex {
		missing := func(member string) bool {
			return !slices.ContainsFunc(hashes, func(hash history.Hash) bool { return hash.Node == member })
		}
		if hashes[0].Revision >= h.End.Settled && !slices.ContainsFunc(h.End.Members, missing) {
			return pairs, nil
		}
	}
	if pairs == 0 {
		return 0, nil
	}
	return 0, fmt.Errorf("the members %v were never all compared at the end", h.End.Members)
}

// recovers holds if every wait for the cluster ended within the bound, the one
// after the last fault among them, and if the change log has each move that was waited for.
func recovers(h *history.History) (int, error) {
	for _, r := range h.Recoveries {
		if r.Amiss != "" {
			return 0, fmt.Errorf("from %v, waited %v for %s: %s", r.At, r.Took, r.What, r.Amiss)
		}
		if r.Took > h.Bound {
			return 0, fmt.Errorf("from %v, %s took %v; the bound is %v", r.At, r.What, r.Took, h.Bound)
		}
		moved := func(e api.Event) bool {
			return e.Type == api.EventOwnerChanged && e.Revision > r.After && e.Reason == r.Move && e.Owner != "" && e.Owner != e.PreviousOwner
		}
		if r.Move != "" && !slices.ContainsFunc(h.End.Changes, moved) {
			return 0, fmt.Errorf("the wait for %s ended, but after revision %d nothing went to another owner as %q", r.What, r.After, r.Move)
		}
	}
	if len(h.Faults) == 0 {
		return 0, nil
	}
	if !slices.ContainsFunc(h.Recoveries, func(r history.Recovery) bool { return r.Final }) {
		return 0, errors.New("the run did not reach its end")
	}
	return len(h.Recoveries), nil
}
