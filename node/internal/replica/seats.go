package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// A Seat is a node's place in the Raft configuration.
type Seat struct {
	ID    string
	Voter bool
}

// Seats returns the latest configuration, which may not have committed yet.
func (r *Replica) Seats() []Seat {
	var seats []Seat
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		seats = append(seats, Seat{ID: string(server.ID), Voter: server.Suffrage == raft.Voter})
	}
	return seats
}

func (r *Replica) otherVoters() (ids []string) {
	for _, seat := range r.Seats() {
		if seat.Voter && seat.ID != r.id {
			ids = append(ids, seat.ID)
		}
	}
	return ids
}

func seated(node *raft.Raft, id string) bool {
	servers := node.GetConfiguration().Configuration().Servers
	return slices.ContainsFunc(servers, func(s raft.Server) bool { return string(s.ID) == id })
}

// AddNonvoter starts replicating to a node. A voter stays one. Like Promote
// and Remove, it returns once the change has committed, with Apply's errors.
func (r *Replica) AddNonvoter(ctx context.Context, id string) error {
	return r.submit(ctx, func() raft.Future {
		return r.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout)
	})
}

// Promote makes a voter of a node that has a seat, whether or not it has caught up.
func (r *Replica) Promote(ctx context.Context, id string) error {
	if r.leads() && !seated(r.raft, id) {
		return fmt.Errorf("node %s has no seat to promote", id)
	}
	return r.submit(ctx, func() raft.Future {
		return r.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout)
	})
}

// Remove drops a node's seat, whether or not the rest can form a quorum.
func (r *Replica) Remove(ctx context.Context, id string) error {
	return r.submit(ctx, func() raft.Future { return r.raft.RemoveServer(raft.ServerID(id), 0, enqueueTimeout) })
}

// Progress is what a leader has heard from another node in its own term.
type Progress struct {
	// Match is the last index up to which the node is known to have the log.
	Match uint64
	// Answered is when it last answered, or zero.
	Answered time.Time
	// Reachable says that it has answered, and that no heartbeat has failed since.
	Reachable bool

	down bool // unlike !Reachable, false until it has been tried
}

// Progress returns how far another node has got. It means something only on
// the leader.
func (r *Replica) Progress(id string) Progress { return r.transport.followers.progress(id, r.Term()) }
