package node

import (
	"context"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/relay"
	"github.com/tenure/tenure/ownership"
)

// probeTimeout bounds the question that a status or a readiness check puts to the leader.
const probeTimeout = time.Second

// backend is the node as the service sees it.
type backend struct {
	*relay.Relay
	node *Node
}

func (b backend) View() *fsm.View { return b.node.machine.View() }

func (b backend) Members(view *fsm.View) []ownership.Member { return b.node.members(view) }

func (b backend) HasLeader() bool {
	id, _ := b.node.consensus.Leader()
	return id != ""
}

func (b backend) Ready(ctx context.Context) error {
	switch waiting := b.node.member.waitingFor(); {
	case b.node.stopping.Err() != nil:
		return api.ErrNoLeader.Errorf("this node is stopping")
	case waiting != "":
		return api.ErrNoLeader.Errorf("this node is not ready: %s", waiting)
	case !b.HasLeader():
		return api.ErrNoLeader.Errorf(noLeader)
	}
	return within(ctx, probeTimeout, func(ctx context.Context) error {
		_, err := b.Read(ctx)
		return err
	})
}

func (b backend) WriteAll(ctx context.Context, commands []*pb.Command) []*pb.Result {
	began := time.Now()
	results := b.Relay.WriteAll(ctx, commands)
	b.node.metrics.Wrote(results, time.Since(began))
	return results
}

func (b backend) Status(ctx context.Context) api.Status { return b.node.status(ctx) }

func (b backend) Leave(ctx context.Context, name string) (uint64, error) {
	return b.node.askToLeave(ctx, name)
}
