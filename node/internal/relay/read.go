package relay

import (
	"context"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// Read returns a view that holds every write acknowledged before the call. A
// follower asks the leader how far that is, and waits until it has applied as much.
func (r *Relay) Read(ctx context.Context) (*fsm.View, error) {
	var index uint64
	err := r.persist(ctx, func() (err error) {
		if term := r.term.Load(); term != nil {
			_, err = term.Confirm(ctx)
		} else {
			index, err = r.reads.Do(ctx)
		}
		return err
	})
	if err != nil {
		return nil, unanswered(err)
	}
	for {
		view := r.machine.View()
		if view.Index() >= index {
			r.loaded.Store(true)
			return view, nil
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
			return nil, api.ErrNoLeader.Errorf("this node has not caught up with the leader yet; try another")
		}
	}
}

// ReadStale returns this node's newest view, with no word from the leader. It fails
// until the node has caught up once since it started. Raft does not store how much of
// its log is committed, so until then the view lacks all since the last snapshot.
func (r *Relay) ReadStale() (*fsm.View, error) {
	if !r.loaded.Load() {
		return nil, errNotLoaded
	}
	return r.machine.View(), nil
}

var errNotLoaded = api.ErrNoLeader.Errorf("this node has not loaded its data since it started, which takes a leader; " +
	"try another node, bring a majority back, or see tenure recover")

// readIndexTimeout bounds a call that all of a follower's reads wait behind.
const readIndexTimeout = 2 * time.Second

func (r *Relay) askReadIndex(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, readIndexTimeout)
	defer cancel()
	answer, err := r.CallOnce(ctx, &pb.Call{Request: &pb.Call_ReadIndex{ReadIndex: true}, Follower: r.self, FollowerTerm: r.cluster.Term()})
	return answer.GetIndex(), err
}
