package node

import (
	"context"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const removalTimeout = 5 * time.Second

// leave hands over the node's entities, has it removed from the cluster, and
// stops it. It asks first, so that a leave that would cost the quorum changes nothing.
func (n *Node) leave(ctx context.Context) (revision uint64, err error) {
	n.member.leaving.Lock()
	defer n.member.leaving.Unlock()
	if n.member.left.Load() {
		return n.machine.View().Revision(), nil
	}
	err = within(ctx, removalTimeout, func(ctx context.Context) error {
		_, err := n.relay.Call(ctx, &pb.Call{Request: &pb.Call_CanRemove{CanRemove: n.dir.ID()}})
		return err
	})
	if err != nil {
		return 0, err
	}

	// From here on the node has no lease, so it stops however the removal ends, and whoever asked for it.
	if err := within(n.running, handOverTimeout, n.holder.Stop); err != nil {
		n.config.Logger.Warn("the node's entities will move when its lease runs out", "error", err)
	}
	removal := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveMember{RemoveMember: &pb.RemoveMember{Name: n.config.Name, Id: n.dir.ID()}}}
	err = within(n.running, removalTimeout, func(ctx context.Context) error {
		result, err := n.relay.Write(ctx, removal.Command())
		revision = result.GetRevision()
		return err
	})
	// Even if the leader has not heard, gossip will tell it.
	n.member.left.Store(true)
	n.stop(errLeft)
	if err != nil {
		return 0, api.ErrOutcomeUnknown.Errorf("%q has stopped and announced that it leaves, but its removal is not confirmed (%v); see tenure member list", n.config.Name, err)
	}
	n.config.Logger.Info("left the cluster")
	return revision, nil
}

// askToLeave passes the request to the member that it names.
func (n *Node) askToLeave(ctx context.Context, name string) (revision uint64, err error) {
	view, err := n.relay.Read(ctx)
	if err != nil {
		return 0, err
	}
	for _, member := range view.Ownership().Members() {
		switch {
		case member.Name != name:
			continue
		case member.Status == api.Removed:
			return view.Revision(), nil
		case member.ID == n.dir.ID():
			return n.leave(ctx)
		case !member.Reachable:
			return 0, api.ErrConflict.Errorf("%q is unreachable, so it cannot be asked to leave; remove it instead", name)
		}
		answer, err := n.consensus.Call(ctx, member.ID, &pb.Call{Request: &pb.Call_Leave{Leave: true}})
		return answer.GetRevision(), err
	}
	return 0, api.ErrNotFound.Errorf("no member is named %.100q", name)
}
