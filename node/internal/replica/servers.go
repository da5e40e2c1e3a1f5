package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/ctxtime"
)

// A Server is a node in the Raft configuration.
type Server struct {
	ID    string
	Voter bool
}

// Servers returns the latest configuration, which may not have committed yet.
func (r *Replica) Servers() []Server {
	var servers []Server
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		servers = append(servers, Server{ID: string(server.ID), Voter: server.Suffrage == raft.Voter})
	}
	return servers
}

func (r *Replica) otherVoters() (ids []string) {
	for _, server := range r.Servers() {
		if server.Voter && server.ID != r.id {
			ids = append(ids, server.ID)
		}
	}
	return ids
}

func inConfiguration(node *raft.Raft, id string) bool {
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

// Promote makes a voter of a non-voter, whether or not it has caught up.
func (r *Replica) Promote(ctx context.Context, id string) error {
	if r.leads() && !inConfiguration(r.raft, id) {
		return fmt.Errorf("node %s is not in the configuration, so it cannot be promoted", id)
	}
	return r.submit(ctx, func() raft.Future {
		return r.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout)
	})
}

// Remove takes a node out of the configuration, whether or not the rest can form a quorum.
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

// RolledBack reports whether this node, as leader, has seen another lack committed
// entries that it had acknowledged. Such a node runs on an old copy of its disk, and
// may have forgotten votes too. It is sent nothing more, and counts in no majority.
func (r *Replica) RolledBack(id string) bool { return r.transport.followers.isRolledBack(id) }

// AwaitCaughtUp returns once another node has shown, during the call, that it holds
// all that was committed before. It fails with ErrNotLeader, ErrRolledBack or ctx's error.
func (r *Replica) AwaitCaughtUp(ctx context.Context, id string) error {
	term, commit := r.Term(), r.CommitIndex()
	for {
		if err := r.transport.mayCall(id, term); err != nil && !errors.Is(err, errMuted) {
			return err
		}
		// The match may be that of the node's last process. The probe finds out.
		if r.transport.followers.progress(id, term).Match >= commit && r.transport.probe(ctx, id, term) {
			r.transport.announceAgain(id, term)
			return nil
		}
		if !ctxtime.Sleep(ctx, returnPoll) {
			return ctx.Err()
		}
	}
}

// AnnounceCommit tells idle followers of the newest commit at once, for one that waits for it.
func (r *Replica) AnnounceCommit() { r.transport.announce() }
