package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// handoverTimeout bounds StepDown, and so how long it holds back writes.
	handoverTimeout = 4 * electionTimeout
	handoverPoll    = 2 * time.Millisecond
)

// Leader returns the id of the leader, or "" if this node knows of none, and a
// channel that closes when that may have changed.
func (r *Replica) Leader() (id string, changed <-chan struct{}) {
	changed = r.leaderChanged.next()
	return r.leader(), changed
}

func (r *Replica) leader() string {
	if r.ctx.Err() != nil {
		return ""
	}
	_, id := r.raft.LeaderWithID()
	return string(id)
}

func (r *Replica) leads() bool { return r.leader() == r.id }

// A leadership is a term with its leader. The zero leadership has none.
type leadership struct {
	Leader string
	Term   uint64
}

// leadership relies on raft forgetting the leader before it changes the term.
func (r *Replica) leadership() leadership {
	for {
		term, leader := r.Term(), r.leader()
		if leader == "" {
			return leadership{}
		}
		if term == r.Term() {
			return leadership{leader, term}
		}
	}
}

// eachLeadership runs work once for every leadership, one at a time and with a context
// that ends with the leadership, until ctx ends.
func (r *Replica) eachLeadership(ctx context.Context, work func(context.Context, leadership)) {
	for ctx.Err() == nil {
		current := r.leadership()
		during, end := context.WithCancel(ctx)
		var working sync.WaitGroup
		if current.Leader != "" {
			working.Go(func() { work(during, current) })
		}
		r.awaitEnd(ctx, current)
		end()
		working.Wait()
	}
}

// awaitEnd waits until the leadership or ctx has ended.
func (r *Replica) awaitEnd(ctx context.Context, current leadership) {
	for changed := r.leaderChanged.next(); r.leadership() == current; changed = r.leaderChanged.next() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Lead runs work once for every term in which this node leads, one at a time,
// and returns when ctx has ended and work has returned. The term's context ends
// only after the term has, and the FSM may lag at its start: work that needs
// either to be certain uses a [Confirmer].
func (r *Replica) Lead(ctx context.Context, work func(term context.Context, number uint64)) {
	r.eachLeadership(ctx, func(term context.Context, current leadership) {
		if current.Leader == r.id {
			work(term, current.Term)
		}
	})
}

// StepDown hands the leadership to a voter that has the whole log, and returns
// once another node leads. Writes wait meanwhile. It returns nil at once if
// this node does not lead, or is the only voter.
//
// It does not use raft's own transfer, which can leave a node refusing writes
// for good if it is interrupted (hashicorp/raft#696).
func (r *Replica) StepDown(ctx context.Context) error {
	if !r.leads() || len(r.otherVoters()) == 0 {
		return nil
	}
	if _, err := r.chooseSuccessor(""); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	if done := make(chan struct{}); r.handover.CompareAndSwap(nil, &done) {
		defer close(done)
		defer r.handover.Store(nil)
	}
	// An entry that reached the log after the successor was chosen could cost it the
	// election. If this fails, the loop finds out why.
	_ = r.submitNow(ctx, r.barrier)

	var successor string
	var askedAt time.Time
	for r.ctx.Err() == nil {
		switch leader := r.leader(); {
		case leader != "" && leader != r.id:
			return nil
		case leader == r.id && time.Since(askedAt) > electionTimeout:
			next, err := r.chooseSuccessor(successor)
			if err != nil {
				return err
			}
			if next != "" {
				successor, askedAt = next, time.Now()
				r.transport.askToCampaign(next)
			}
		}
		select {
		case <-time.After(handoverPoll):
		case <-ctx.Done():
			return fmt.Errorf("no other voter has taken over: %w", ctx.Err())
		}
	}
	return nil
}

// chooseSuccessor returns a reachable voter that has the whole log, or "" if all
// that are reachable lag. It returns the one that was tried last only if it must.
func (r *Replica) chooseSuccessor(tried string) (successor string, err error) {
	err = errors.New("no other voter is reachable")
	for _, id := range r.otherVoters() {
		if p := r.Progress(id); !p.down {
			err = nil
			if p.Match >= r.raft.LastIndex() && (successor == "" || successor == tried) {
				successor = id
			}
		}
	}
	return successor, err
}

// askToCampaign tells a voter to start an election now. If the call is lost,
// nothing happens, so nobody waits for it.
func (t *transport) askToCampaign(id string) {
	request := &raft.TimeoutNowRequest{RPCHeader: t.header()}
	go func() {
		_ = t.call(func() error {
			return t.TimeoutNow(raft.ServerID(id), raft.ServerAddress(id), request, new(raft.TimeoutNowResponse))
		})
	}()
}
