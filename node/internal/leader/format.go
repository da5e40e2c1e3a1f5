package leader

import (
	"context"
	"slices"

	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/ownership"
)

// raiseFormat moves the cluster to this version's format, once every node reads it.
// It must not overlap an admission, which compares a newcomer's format with the cluster's.
func (m *members) raiseFormat(ctx context.Context) error {
	view := m.Machine.View()
	if view.Format() >= fsm.Format || len(view.MembersBelow(fsm.Format)) > 0 {
		return nil
	}
	for _, seat := range m.Replica.Seats() {
		// Gossip speaks for a founder, which has a seat before it is a member. It
		// is also the first to tell of a member that has gone back to an older version.
		isMember := slices.ContainsFunc(view.Ownership().Members(), func(member ownership.Member) bool { return member.ID == seat.ID })
		if seen, known := m.gossiped(seat.ID); seen.Format < fsm.Format && (known || !isMember) {
			return nil
		}
	}
	if _, err := m.log.decide(ctx, fsm.RaiseFormat()); err != nil {
		return err
	}
	m.Logger.Info("the cluster has moved to a new format, which older versions do not read", "format", fsm.Format)
	return nil
}
