package relay

import (
	"context"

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
			return view, nil
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
			return nil, api.ErrNoLeader.Errorf("this node has not caught up with the leader yet; try another, or ask for consistency=stale")
		}
	}
}

func (r *Relay) askReadIndex(ctx context.Context) (uint64, error) {
	answer, err := r.CallOnce(ctx, &pb.Call{Request: &pb.Call_ReadIndex{ReadIndex: true}})
	return answer.GetIndex(), err
}
