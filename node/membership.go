package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/pb"
)

const (
	memberTTL = 3 * time.Second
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
			if err = n.checkStillMember(ctx); err == nil {
				continue
			}
		}
		n.member.leaving.Lock() // If this is the node's own leave, let that say how it ended.
		defer n.member.leaving.Unlock()
		return err
	}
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
