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
	"github.com/tenure/tenure/node/internal/replica"
	"github.com/tenure/tenure/ownership"
)

const (
	joinPause   = 50 * time.Millisecond
	joinTimeout = 5 * time.Second // of one attempt
	pingTimeout = time.Second
	// namesakePatience is ample for a dead namesake to be found unreachable, and for its lease to end.
	namesakePatience = 30 * time.Second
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
		case errors.Is(err, api.ErrConflict) && refusedSince.IsZero():
			refusedSince = time.Now()
		case errors.Is(err, api.ErrConflict) && time.Since(refusedSince) > namesakePatience, errors.Is(err, api.ErrInvalid):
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
	return err
}

// findLeader returns the leader's id. A node that has no seat, or no longer has, asks its peers.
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
		if errors.Is(err, api.ErrForbidden) || answer.GetLeader() != "" {
			return answer.GetLeader(), err
		}
	}
	return "", api.ErrNoLeader.Errorf("no node knows of a leader")
}

func (n *Node) ping(ctx context.Context, id string) (*pb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return n.consensus.Call(ctx, id, &pb.Call{Request: &pb.Call_Ping{Ping: n.dir.ID()}})
}

// answerPing tells a removed node so only once it has lost its seat. Until then
// the cluster may need its vote, to elect the leader that will take the seat.
func (n *Node) answerPing(from string) (*pb.Answer, error) {
	view := n.machine.View()
	seated := slices.ContainsFunc(n.consensus.replica.Seats(), func(seat replica.Seat) bool { return seat.ID == from })
	if view.Ownership().Retired(from) && !seated {
		return nil, errRemoved
	}
	leader, _ := n.consensus.Leader()
	return &pb.Answer{Leader: leader, Revision: view.Revision()}, nil
}
