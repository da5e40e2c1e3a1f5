package fsm

import (
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// planRollback returns the changes that make the scope as it was at a revision, with the old versions
// as their after sides.
func (c *contents) planRollback(scope Scope, revision uint64) (changes []change, err error) {
	err = c.compare(scope.span(), c.revision, revision, func(undo change) bool {
		changes = append(changes, c.planUndo(undo.before, undo.after)...)
		return true
	})
	if err != nil {
		return nil, err
	}
	if c.format == 1 && len(changes) > api.MaxRevisionEvents {
		return nil, api.ErrTooLarge.Errorf("the rollback changes %d keys, and one revision holds %d; roll back longer prefixes, one at a time",
			len(changes), api.MaxRevisionEvents)
	}
	if err := c.checkChanges(changes); err != nil {
		return nil, err
	}
	return changes, nil
}

// planUndo returns the changes that take one key back. Either side may be nil.
func (c *contents) planUndo(now, was *version) []change {
	// Only its holder may create or remove a lock or a registration, or two would hold one lock.
	sameHold := now != nil && was != nil && now.lease == was.lease && now.created == was.created
	if !sameHold && c.hasClientsLease(now) && (was == nil || was.lease != "") || now == nil && c.hasClientsLease(was) {
		return nil
	}
	if was != nil && was != now && was.lease != "" && !c.leaseRuns(was.lease) {
		was = nil
	}
	undo, both := change{now, was}, now != nil && was != nil
	switch {
	case both && now.spelling != was.spelling: // Only a new key takes a spelling.
		return []change{{before: now}, {after: was}}
	case !undo.keepsValue(), both && now.lease != was.lease && c.format > 1:
		return []change{undo}
	}
	return nil
}

// hasClientsLease says whether a version is on a running lease of the etcd API.
func (c *contents) hasClientsLease(v *version) bool {
	if v == nil {
		return false
	}
	lease := c.keyLeases.named(v.lease)
	return lease != nil && !lease.Implicit
}

// PlanRollback returns how many keys a rollback to the revision would change, and the first of those changes.
func (v *View) PlanRollback(scope Scope, revision uint64, most int) (changed int, first []api.Change, err error) {
	changes, err := v.planRollback(scope, revision)
	for _, c := range v.rewrite(changes[:min(len(changes), most)]) {
		first = append(first, c.describe())
	}
	return len(changes), first, err
}

// rewrite has a plan's changes write their old versions anew, in the next revision.
func (c *contents) rewrite(plan []change) []change {
	changes := slices.Clone(plan)
	for i, undo := range changes {
		if undo.after != nil {
			changes[i].after = c.next(undo.before, *undo.after)
		}
	}
	return changes
}

// rollback takes as many revisions as its changes need.
func (s *state) rollback(cmd *pb.Rollback) (changed uint64, err error) {
	plan, err := s.planRollback(Scope{Key: cmd.Key, Prefix: cmd.Prefix}, cmd.Revision)
	for part := range slices.Chunk(plan, api.MaxRevisionEvents) {
		s.commit(s.rewrite(part))
	}
	return uint64(len(plan)), err
}
