package replica

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/ctxtime"
)

// A Confirmer proves that this node still leads in one term, without writing to
// the log (Ongaro's thesis, 6.4). It uses no clock. It is safe because:
//
//   - A node saves a new term before it votes or campaigns in it. So one that is
//     seen in this term after a read began had not helped to elect a later leader
//     by then. If that holds for a majority of the voters, there was no later leader.
//   - Only the answer to a heartbeat that was sent after the read began counts.
//     Raft's VerifyLeader also takes older answers, and those of non-voters.
//   - Each count uses one configuration, the latest. A later leader has every
//     committed entry, so it was elected under that one or the one before. They
//     differ by one voter, so their majorities overlap.
//   - With no later leader, whatever any node has applied is within this node's
//     commit index. That includes earlier terms, since a Barrier has passed in this one.
//
// The heartbeats are ordinary ones, which every version of Tenure answers alike.
type Confirmer struct {
	replica *Replica
	term    uint64
	barrier uint64 // The FSM has applied all up to this index.
}

// NewConfirmer returns once the FSM has applied all that earlier terms committed.
func (r *Replica) NewConfirmer(ctx context.Context, term uint64) (*Confirmer, error) {
	var future raft.Future
	err := r.submit(ctx, func() raft.Future {
		future = r.barrier()
		return future
	})
	if err != nil {
		return nil, err
	}
	if !r.transport.leads(term) {
		return nil, ErrNotLeader
	}
	return &Confirmer{replica: r, term: term, barrier: future.(raft.IndexFuture).Index()}, nil
}

// Confirm returns the index of a command. Once the FSM has applied that, it holds
// all that any node had applied before the call. It returns 0 if the FSM does already.
func (c *Confirmer) Confirm(ctx context.Context) (uint64, error) {
	commit := c.replica.CommitIndex()
	if err := c.hearMajority(ctx); err != nil {
		return 0, err
	}
	return c.lastCommand(commit)
}

// ConfirmWith is Confirm for the reads of a follower, which was in the given term
// after they began. It sends nothing, and fails unless the two nodes are a majority.
func (c *Confirmer) ConfirmWith(follower string, term uint64) (index uint64, ok bool) {
	commit := c.replica.CommitIndex()
	others, needed := c.voters()
	if term != c.term || needed > 1 || !slices.Contains(others, follower) || c.replica.transport.mayCall(follower, term) != nil {
		return 0, false
	}
	index, err := c.lastCommand(commit)
	return index, err == nil
}

// voters returns the other voters, and how many of them make a majority with this node.
func (c *Confirmer) voters() (others []string, needed int) {
	own := 0
	for _, server := range c.replica.Servers() {
		switch {
		case !server.Voter:
		case server.ID == c.replica.id:
			own = 1
		default:
			others = append(others, server.ID)
		}
	}
	return others, (len(others)+own)/2 + 1 - own
}

func (c *Confirmer) hearMajority(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	others, needed := c.voters()
	answers := make(chan error, len(others))
	for _, id := range others {
		go func() { answers <- c.hear(ctx, id) }()
	}
	for range needed {
		select {
		case err := <-answers:
			if err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// hear asks a voter until it answers in this term, or the term or ctx ends.
func (c *Confirmer) hear(ctx context.Context, id string) error {
	for t := c.replica.transport; !t.probe(ctx, id, c.term); {
		if !ctxtime.Sleep(ctx, returnPoll) {
			return ctx.Err()
		}
		if !t.leads(c.term) {
			return ErrNotLeader
		}
	}
	return nil
}

// lastCommand steps back over the entries that change no state. It also checks
// that this node, which counts towards the majority, has led until now.
func (c *Confirmer) lastCommand(commit uint64) (index uint64, _ error) {
	for at := commit; at > c.barrier && index == 0; at-- {
		var entry raft.Log
		switch err := c.replica.store.Log.GetLog(at, &entry); {
		case errors.Is(err, raft.ErrLogNotFound):
			at = c.barrier + 1 // A snapshot of the FSM covers the rest.
		case err != nil:
			return 0, err
		case entry.Type == raft.LogCommand:
			index = at
		}
	}
	if c.replica.ctx.Err() != nil || !c.replica.transport.leads(c.term) {
		return 0, ErrNotLeader
	}
	return index, nil
}

// probe sends a heartbeat now, and reports whether the node answered it in the term.
// A node has one probe under way at most, so that a frozen one collects no more.
func (t *transport) probe(ctx context.Context, id string, term uint64) bool {
	var slot chan struct{}
	t.followers.update(id, term, func(f *follower) {
		if !f.down { // Raft's own heartbeats notice its return.
			slot = f.probing
		}
	})
	if slot == nil {
		return false
	}
	select {
	case slot <- struct{}{}:
		defer func() { <-slot }()
	case <-ctx.Done():
		return false
	}
	var resp raft.AppendEntriesResponse
	err := t.heartbeat(id, &raft.AppendEntriesRequest{RPCHeader: t.header(), Term: term}, &resp)
	return err == nil && resp.Success && resp.Term == term
}
