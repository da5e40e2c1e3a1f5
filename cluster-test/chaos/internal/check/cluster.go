package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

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

// longestOutage is the "few seconds" for which other nodes may stop a healthy majority.
const longestOutage = 5 * time.Second

// available holds if no write had to wait for long, while a majority was healthy and connected.
func available(h *history.History) (int, error) {
	for _, o := range h.Outages {
		if stalled := h.Stalls.Within(o.At, o.At+o.Took); o.GivenUp || o.Took-stalled > longestOutage+o.Noticing {
			return 0, fmt.Errorf("from %v, the healthy majority %v took no write for %v, and the machine stalled for %v of that; the bound is %v",
				o.At, o.Nodes, o.Took, stalled, longestOutage+o.Noticing)
		}
	}
	return len(h.Outages), nil
}

// noFalseComfort holds if no lease was renewed that had lost a key, and if no
// restarted node passed off less than it had committed as its state.
func noFalseComfort(h *history.History) (int, error) {
	var lease, read error
	if i := slices.IndexFunc(h.Lapses, func(l history.Lapse) bool { return l.Renewed }); i >= 0 {
		lease = fmt.Errorf("the lease of %s was renewed as if all were well, after its key %s had been deleted", h.Lapses[i].Worker, h.Lapses[i].Key)
	}
	if i := slices.IndexFunc(h.StaleReads, func(r history.StaleRead) bool { return !r.Refused && r.After < r.Before }); i >= 0 {
		r := h.StaleReads[i]
		read = fmt.Errorf("%s had %s at revision %d, and after a restart says that it has it at %d (0: not found)", r.Node, r.Key, r.Before, r.After)
	}
	return len(h.Lapses) + len(h.StaleReads), errors.Join(lease, read)
}

// recovers holds if every wait for the cluster ended within its bound, the one
// after the last fault among them, and if the change log has each move that was waited for.
func recovers(h *history.History) (int, error) {
	for _, r := range h.Recoveries {
		if r.Amiss != "" {
			return 0, fmt.Errorf("from %v, waited %v for %s: %s", r.At, r.Took, r.What, r.Amiss)
		}
		if bound, stalled := cmp.Or(r.Limit, h.Bound), h.Stalls.Within(r.At, r.At+r.Took); r.Took-stalled > bound {
			return 0, fmt.Errorf("from %v, waited %v for %s, and the machine stalled for %v of that; the bound is %v", r.At, r.Took, r.What, stalled, bound)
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
