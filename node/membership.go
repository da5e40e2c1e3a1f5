package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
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
	memberTTL = 3 * time.Second

	joinPause   = 50 * time.Millisecond
	joinTimeout = 5 * time.Second // of one attempt
	pingTimeout = time.Second
	// namesakePatience is ample for a dead namesake to be found unreachable, and for its lease to end.
	namesakePatience = 30 * time.Second
	// reportInterval is how often a node that cannot become ready says why.
	reportInterval = 5 * time.Second
)

var errRemoved = api.ErrForbidden.Errorf("this node was removed from the cluster, or replaced; to join as a new member, empty its data directory")

// membership is how far this node has got in joining its cluster, or in leaving it.
type membership struct {
	agreed  []string // the founders that it last proposed; only discovery uses it
	waiting atomic.Pointer[string]
	ready   chan struct{}

	leaving sync.Mutex // held for the whole of a leave
	left    atomic.Bool
}

func newMembership() *membership {
	m := &membership{ready: make(chan struct{})}
	m.waitFor("starting")
	return m
}

func (m *membership) waitFor(what string) { m.waiting.Store(&what) }

// waitingFor says what keeps the node from being ready, or returns "" if nothing does.
func (m *membership) waitingFor() string { return *m.waiting.Load() }

// belong takes the node into its cluster, and returns an error if it cannot stay there.
func (n *Node) belong(ctx context.Context) error {
	if !n.consensus.isStarted() {
		if err := n.discover(ctx); err != nil {
			return err
		}
	}
	n.loops.Go(func() { n.becomeReady(ctx) })
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-n.holder.Done():
			if err = n.holder.Err(); errors.Is(err, api.ErrLeaseLost) {
				err = errRemoved
			}
		case <-tick.C:
			// A node that has lost its seat hears no more from the leader, so it must ask.
			if _, err = n.findLeader(ctx); !errors.Is(err, api.ErrForbidden) {
				continue
			}
		}
		n.member.leaving.Lock() // If this is the node's own leave, let that say how it ended.
		defer n.member.leaving.Unlock()
		return err
	}
}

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
		if p.ID == n.dir.ID() || p.Verdict != api.Alive {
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

// becomeReady waits for the node to be admitted and to catch up, and then asks for its vote.
func (n *Node) becomeReady(ctx context.Context) {
	select {
	case <-n.holder.Ready():
	case <-ctx.Done():
		return
	}
	n.member.waitFor("catching up with the leader")
	for {
		_, err := n.relay.Read(ctx)
		if err == nil && !n.config.NonVoter {
			_, err = n.relay.Call(ctx, &pb.Call{Request: &pb.Call_Promote{Promote: n.dir.ID()}})
		}
		if err == nil {
			break
		}
		if !ctxtime.Sleep(ctx, joinPause) {
			return
		}
	}
	n.member.waitFor("")
	// The changes before this are a replay of the log.
	caughtUp := n.machine.View().Revision()
	n.loops.Go(func() { n.metrics.CountOwnerChanges(ctx, caughtUp, n.machine.View) })
	close(n.member.ready)
	view := n.machine.View()
	n.config.Logger.Info("ready", "cluster", view.Cluster(), "revision", view.Revision())
	for _, problem := range n.disagreements(view) {
		n.config.Logger.Warn(problem)
	}
}

// reportDelay logs what keeps the node from being ready, each time that it is something new.
func (n *Node) reportDelay(ctx context.Context) {
	for reported := ""; ctxtime.Sleep(ctx, reportInterval) && n.member.waitingFor() != ""; {
		if waiting := n.member.waitingFor(); waiting != reported {
			n.config.Logger.Warn("not ready yet", "reason", waiting)
			reported = waiting
		}
	}
}
