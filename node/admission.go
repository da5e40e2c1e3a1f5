package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/version"
	"github.com/tenure/tenure/node/internal/datadir"
	"github.com/tenure/tenure/node/internal/replica"
	"github.com/tenure/tenure/ownership"
)

const (
	joinPause   = 50 * time.Millisecond
	joinTimeout = 5 * time.Second // of one attempt
	pingTimeout = time.Second
	// sameNameTimeout is ample for a dead member of the same name to be found unreachable, and for its lease to end.
	sameNameTimeout = 30 * time.Second
)

// join asks the leader to admit this incarnation, and returns the member's lease.
func (n *Node) join(ctx context.Context) (api.Lease, error) {
	select {
	case <-n.consensus.started:
	case <-ctx.Done():
		return api.Lease{}, ctx.Err()
	}
	request := &pb.JoinMember{
		Name: n.config.Name, Id: n.dir.ID(), Lease: rand.Text(), Ttl: int64(memberTTL),
		Version: version.String(), Format: fsm.Format, Endpoint: n.endpoint, Strategies: ownership.StrategyNames(n.config.Strategies),
	}
	var refusedSince time.Time
	for {
		err := within(ctx, joinTimeout, func(ctx context.Context) error { return n.askAdmission(ctx, request) })
		switch {
		case err == nil:
			return api.Lease{Name: request.Name, ID: request.Lease, TTL: api.Duration(memberTTL)}, nil
		case errors.Is(err, api.ErrForbidden):
			return api.Lease{}, errRemoved
		case errors.Is(err, datadir.ErrDamaged):
			return api.Lease{}, err
		case errors.Is(err, api.ErrConflict) && refusedSince.IsZero():
			refusedSince = time.Now()
		case errors.Is(err, api.ErrConflict) && time.Since(refusedSince) > sameNameTimeout, errors.Is(err, api.ErrInvalid):
			return api.Lease{}, fmt.Errorf("cannot join the cluster: %w", err)
		}
		n.member.waitFor(fmt.Sprintf("waiting to be admitted to the cluster (%v)", err))
		if !ctxtime.Sleep(ctx, joinPause) {
			return api.Lease{}, ctx.Err()
		}
	}
}

func (n *Node) askAdmission(ctx context.Context, request *pb.JoinMember) error {
	leader, err := n.findLeader(ctx)
	if err != nil {
		return err
	}
	// Should this request arrive after the process has died, the revision keeps it from ousting the next.
	request = proto.CloneOf(request)
	request.Seen = new(n.machine.View().Revision())
	if leader != n.dir.ID() {
		answer, err := n.ping(ctx, leader)
		if err != nil {
			return err
		}
		request.Seen = &answer.Revision
	}
	call := &pb.Call{Request: &pb.Call_Admit{Admit: request}}
	if known, _ := n.consensus.Leader(); known != "" {
		_, err = n.relay.CallOnce(ctx, call)
	} else {
		_, err = n.consensus.Call(ctx, leader, call)
	}
	if errors.Is(err, api.ErrInvalid) && leader != n.dir.ID() { // The refusal is final, and may be one to remember.
		if _, cause := n.ping(ctx, leader); isFinal(cause) {
			return cause
		}
	}
	return err
}

// isFinal reports whether the error of a ping means that this node cannot stay in the cluster.
func isFinal(err error) bool {
	return errors.Is(err, api.ErrForbidden) || errors.Is(err, datadir.ErrDamaged)
}

// checkStillMember asks why a node hears from no leader: it may have been removed, or found rolled back.
func (n *Node) checkStillMember(ctx context.Context) error {
	if id, _ := n.consensus.Leader(); id != "" {
		return nil
	}
	leader, err := n.findLeader(ctx)
	if err == nil && leader != n.dir.ID() {
		_, err = n.ping(ctx, leader)
	}
	if isFinal(err) {
		return err
	}
	return nil
}

// findLeader returns the leader's id. A node that hears from none asks its peers.
func (n *Node) findLeader(ctx context.Context) (string, error) {
	if id, _ := n.consensus.Leader(); id != "" {
		return id, nil
	}
	peers, _ := n.gossip.Peers()
	for _, p := range peers {
		if p.ID == n.dir.ID() || p.Status != api.Alive {
			continue
		}
		answer, err := n.ping(ctx, p.ID)
		if isFinal(err) || answer.GetLeader() != "" {
			return answer.GetLeader(), err
		}
	}
	return "", api.ErrNoLeader.Errorf("no node knows of a leader")
}

func (n *Node) ping(ctx context.Context, id string) (*pb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	answer, err := n.consensus.Call(ctx, id, &pb.Call{Request: &pb.Call_Ping{Ping: n.dir.ID()}})
	if answer.GetRolledBack() {
		return nil, n.dir.MarkRolledBack()
	}
	// Only this answer says that the cluster no longer needs the node's vote.
	if n.config.Rejoin && errors.Is(err, api.ErrForbidden) {
		if err := n.dir.Discard(); err != nil {
			return nil, err
		}
		n.config.Logger.Warn("this node was removed; at its next start it deletes its data, and joins as a new member")
	}
	return answer, err
}

// answerPing tells a removed node so only once it is out of Raft. Until then
// the cluster may need its vote, to elect the leader that will take it out.
func (n *Node) answerPing(from string) (*pb.Answer, error) {
	view := n.machine.View()
	inRaft := slices.ContainsFunc(n.consensus.replica.Servers(), func(server replica.Server) bool { return server.ID == from })
	if view.Ownership().Retired(from) && !inRaft {
		return nil, errRemoved
	}
	leader, _ := n.consensus.Leader()
	return &pb.Answer{Leader: leader, Revision: view.Revision(), RolledBack: n.consensus.replica.RolledBack(from)}, nil
}
