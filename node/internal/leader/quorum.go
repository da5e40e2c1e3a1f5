package leader

import (
	"context"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const pingTimeout = time.Second

// checkQuorumWithout returns an error unless a majority of the voters that would
// remain without one node answers now. Gossip's verdicts are seconds old, so it asks them.
func (m *members) checkQuorumWithout(ctx context.Context, id string) error {
	var remaining []string
	for _, server := range m.Replica.Servers() {
		if server.Voter && server.ID != id && !m.Machine.View().Ownership().Retired(server.ID) {
			remaining = append(remaining, server.ID)
		}
	}
	if len(remaining) == 0 {
		return api.ErrConflict.Errorf("this is the cluster's only voter, and removing it would leave no quorum; add another node first")
	}

	ctx, cancel := context.WithCancel(ctx)
	answers := make(chan bool, len(remaining))
	for _, voter := range remaining {
		go func() { answers <- m.answers(ctx, voter) }()
	}
	answered, majority := 0, len(remaining)/2+1
	for range remaining {
		if <-answers {
			answered++
		}
		if answered == majority {
			cancel()
		}
	}
	cancel()
	if answered < majority {
		return api.ErrConflict.Errorf("the removal would cost the quorum: %d voters would remain and %d of them answered; bring the others back, or remove them first",
			len(remaining), answered)
	}
	return nil
}

// answers reports whether a node answers now.
func (m *members) answers(ctx context.Context, id string) bool {
	if id == m.ID {
		return true
	}
	if m.Replica.RolledBack(id) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := m.Peers.Call(ctx, id, &pb.Call{Request: &pb.Call_Ping{Ping: m.ID}})
	return err == nil
}
