package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/replica"
	"github.com/tenure/tenure/ownership"
)

const (
	reconcileInterval = time.Second
	// gossipGrace is how long a new term waits to hear of a member before it calls it unreachable.
	gossipGrace = 3 * time.Second
	// catchUpWait is how long one request for admission waits for the node's log.
	catchUpWait = 2 * time.Second
)

// members keeps three things in step: the members in the state, the servers in
// Raft's configuration, and what gossip sees. The state is changed first and Raft follows,
// so a later term can finish whatever this one began.
type members struct {
	Parts
	log   *log
	began time.Time
	// turn is held across each change, so that its checks still hold when it is made.
	turn chan struct{}
}

func newMembers(log *log, parts Parts) *members {
	return &members{Parts: parts, log: log, began: time.Now(), turn: make(chan struct{}, 1)}
}

func (m *members) inTurn(ctx context.Context, change func() error) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
		return change()
	case <-ctx.Done():
		return api.ErrNoLeader.Errorf("another change of membership is still under way")
	}
}

func (m *members) run(ctx context.Context) {
	tick := time.NewTicker(reconcileInterval)
	defer tick.Stop()
	for {
		_, changed := m.Gossip.Peers()
		if err := m.inTurn(ctx, func() error { return m.reconcile(ctx) }); err != nil {
			m.Logger.Debug("the membership is not in step yet", "error", err)
		}
		select {
		case <-changed:
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// reconcile commits gossip's verdicts, and takes those that were removed out of Raft.
func (m *members) reconcile(ctx context.Context) error {
	for _, member := range m.Machine.View().Ownership().Members() {
		if member.Status == api.Removed {
			continue
		}
		seen, known := m.gossiped(member.ID)
		if !known && time.Since(m.began) < gossipGrace {
			continue
		}
		if seen.Status == api.Removed && m.checkQuorumWithout(ctx, member.ID) == nil {
			if _, err := m.log.decide(ctx, removal(member).Command()); err != nil {
				return err
			}
			m.Logger.Info("a member has left", "member", member.Name)
			continue
		}
		server, _ := m.server(member.ID)
		// Gossip may see a node return before Raft has heard whether it still has its log.
		heard := member.Reachable || member.ID == m.ID || m.Replica.Progress(member.ID).Reachable
		reachable := seen.Status == api.Alive && heard && !m.Replica.RolledBack(member.ID)
		if err := m.observe(ctx, member, reachable, server.Voter); err != nil {
			return err
		}
	}
	if err := m.dropRemovedServers(ctx); err != nil {
		return err
	}
	return m.raiseFormat(ctx)
}

func (m *members) observe(ctx context.Context, member ownership.Member, reachable, voter bool) error {
	if member.Reachable == reachable && member.Voter == voter {
		return nil
	}
	observed := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ObserveMember{
		ObserveMember: &pb.ObserveMember{Id: member.ID, Reachable: reachable, Voter: voter},
	}}
	if _, err := m.log.decide(ctx, observed.Command()); err != nil {
		return err
	}
	m.Logger.Info("a member has changed", "member", member.Name, "reachable", reachable, "voter", voter)
	return nil
}

func (m *members) dropRemovedServers(ctx context.Context) error {
	for _, server := range m.Replica.Servers() {
		if m.Machine.View().Ownership().Retired(server.ID) {
			if err := m.Replica.Remove(ctx, server.ID); err != nil {
				return api.ErrOutcomeUnknown.Errorf("the member is removed, but is still in Raft's configuration: %v", err)
			}
		}
	}
	return nil
}

// awaitCaughtUp keeps a node that has come back from counting as alive before it has the log.
func (m *members) awaitCaughtUp(ctx context.Context, id string) error {
	if _, inRaft := m.server(id); !inRaft || id == m.ID {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	switch err := m.Replica.AwaitCaughtUp(ctx, id); {
	case errors.Is(err, replica.ErrRolledBack):
		return api.ErrInvalid.Errorf("this node lacks writes that it has acknowledged, so its data directory is an old copy; " +
			"empty the data directory, and start it again with --join")
	case err != nil:
		return api.ErrNoLeader.Errorf("this node has not caught up with the leader's log yet; if that lasts, check --raft-advertise")
	}
	return nil
}

// admit starts a member's new incarnation. A newcomer joins Raft without a vote.
func (m *members) admit(ctx context.Context, request *pb.JoinMember) error {
	if err := m.awaitCaughtUp(ctx, request.Id); err != nil {
		return err
	}
	return m.inTurn(ctx, func() error {
		if seen, _ := m.gossiped(request.Id); seen.Status != api.Alive {
			return api.ErrNoLeader.Errorf("the leader does not see this node in gossip; check --gossip-advertise, for TCP and UDP")
		}
		if format := m.Machine.View().Format(); request.Format < format {
			return api.ErrInvalid.Errorf("the cluster writes format %d, and this node reads only up to %d; upgrade it", format, request.Format)
		}
		// A removed node stops when it is refused, so it must be out of Raft by then.
		if err := m.dropRemovedServers(ctx); err != nil {
			return err
		}
		if !m.Machine.View().Ownership().Retired(request.Id) {
			if err := m.replaceSameName(ctx, request); err != nil {
				return err
			}
		}
		server, inRaft := m.server(request.Id)
		join := proto.CloneOf(request)
		join.Voter = server.Voter
		cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinMember{JoinMember: join}}
		if _, err := m.log.decide(ctx, cmd.Command()); err != nil || inRaft {
			return err
		}
		return m.Replica.AddNonvoter(ctx, request.Id)
	})
}

// replaceSameName removes the member whose name a wiped node has come back under, once that is safe.
func (m *members) replaceSameName(ctx context.Context, request *pb.JoinMember) error {
	old, found := m.named(request.Name)
	if !found {
		return m.dropLostFounder(ctx, request)
	}
	if old.ID == request.Id || old.Status == api.Removed {
		return nil
	}
	// This refusal is final. A duplicate that kept asking would replace the member at its first outage.
	if old.Reachable && m.answers(ctx, old.ID) {
		return api.ErrInvalid.Errorf("the name %q belongs to a member that is still running; stop that one, or choose another --name and --data-dir", old.Name)
	}
	if old.Reachable || old.LeaseRunning {
		return api.ErrConflict.Errorf("the name %q belongs to a member that may still be running; it is free once that one is unreachable", old.Name)
	}
	if err := m.checkQuorumWithout(ctx, old.ID); err != nil {
		return err
	}
	if _, err := m.log.decide(ctx, removal(old).Command()); err != nil {
		return err
	}
	m.Logger.Warn("a member has come back without its data, and replaces its former self", "member", old.Name)
	return m.dropRemovedServers(ctx)
}

// dropLostFounder takes out of Raft a node of the same name that helped to form the cluster, and was lost before it became a member.
func (m *members) dropLostFounder(ctx context.Context, request *pb.JoinMember) error {
	for _, server := range m.Replica.Servers() {
		if seen, _ := m.gossiped(server.ID); seen.Name == request.Name && seen.Status != api.Alive {
			if err := m.checkQuorumWithout(ctx, server.ID); err != nil {
				return err
			}
			return m.Replica.Remove(ctx, server.ID)
		}
	}
	return nil
}

// promote gives a vote to a member that says it has caught up.
func (m *members) promote(ctx context.Context, id string) error {
	return m.inTurn(ctx, func() error {
		server, inRaft := m.server(id)
		if !inRaft || m.Machine.View().Ownership().Retired(id) {
			return api.ErrForbidden.Errorf("this node is not a member of the cluster")
		}
		if !server.Voter {
			if err := m.Replica.Promote(ctx, id); err != nil {
				return err
			}
		}
		return m.reconcile(ctx)
	})
}

// remove carries out a caller's RemoveMember, which names the member and may leave its id open.
func (m *members) remove(ctx context.Context, cmd *pb.Command) (result *pb.Result, err error) {
	request := cmd.GetOwnership().GetRemoveMember()
	err = m.inTurn(ctx, func() error {
		member, found := m.named(request.Name)
		switch {
		case !found:
			return api.ErrNotFound.Errorf("no member is named %q", request.Name)
		case member.Status == api.Removed, request.Id != "" && request.Id != member.ID:
			result = &pb.Result{Revision: m.Machine.View().Revision()}
			return m.dropRemovedServers(ctx)
		}
		if err := m.checkQuorumWithout(ctx, member.ID); err != nil {
			return err
		}
		if member.ID == m.ID {
			// The caller tries again, with the successor.
			if err := m.Replica.StepDown(ctx); err != nil {
				return api.ErrNoLeader.Errorf("%q leads, and could not hand that over: %v", member.Name, err)
			}
			return errNotLeader
		}
		decided := removal(member).Command()
		decided.Request, decided.IdempotencyKey, decided.Term = cmd.Request, cmd.IdempotencyKey, m.log.term
		decided.Author, decided.Message = cmd.Author, cmd.Message
		if result, err = m.log.commitOne(ctx, decided); err != nil {
			return err
		}
		return m.dropRemovedServers(ctx)
	})
	return result, err
}

func removal(member ownership.Member) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveMember{RemoveMember: &pb.RemoveMember{Name: member.Name, Id: member.ID}}}
}

func (m *members) named(name string) (ownership.Member, bool) {
	return find(m.Machine.View().Ownership().Members(), func(member ownership.Member) bool { return member.Name == name })
}

func (m *members) server(id string) (replica.Server, bool) {
	return find(m.Replica.Servers(), func(server replica.Server) bool { return server.ID == id })
}

func (m *members) gossiped(id string) (gossip.Peer, bool) {
	peers, _ := m.Gossip.Peers()
	return find(peers, func(p gossip.Peer) bool { return p.ID == id })
}

func find[T any](list []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return found, false
}
