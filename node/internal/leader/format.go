package leader

import (
	"context"
	"slices"

	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/node/internal/replica"
)

// raiseFormat moves the cluster to this version's format, once every node reads it.
// It must not overlap an admission, which compares a newcomer's format with the cluster's.
func (m *members) raiseFormat(ctx context.Context) error {
	view := m.Machine.View()
	if view.Format() >= fsm.Format || len(view.MembersBelow(fsm.Format)) > 0 {
		return nil
	}
	if peers, _ := m.Gossip.Peers(); !allAnnounce(fsm.Format, m.Replica.Servers(), peers) {
		return nil
	}
	if _, err := m.log.decide(ctx, fsm.RaiseFormat()); err != nil {
		return err
	}
	m.Logger.Info("the cluster has moved to a new format, which older versions do not read", "format", fsm.Format)
	return nil
}

// allAnnounce reports whether gossip has heard a format from every server. The
// members' records are not enough: a founder has none yet, and a member that has
// gone back to an older version keeps its record until it has caught up.
func allAnnounce(format uint8, servers []replica.Server, peers []gossip.Peer) bool {
	for _, server := range servers {
		if !slices.ContainsFunc(peers, func(p gossip.Peer) bool { return p.ID == server.ID && p.Format >= format }) {
			return false
		}
	}
	return true
}
