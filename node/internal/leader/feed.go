package leader

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/kafkaout"
)

// feed runs the publisher for one term, and is its [kafkaout.Source].
type feed struct {
	log       *log
	publisher *kafkaout.Publisher // nil on a node that was given no brokers
}

func (f *feed) run(ctx context.Context) {
	if f.publisher != nil {
		f.publisher.Run(ctx, f)
	}
}

func (f *feed) Confirm(ctx context.Context) (kafkaout.View, error) {
	view, err := f.log.Confirm(ctx)
	if err != nil {
		return nil, err
	}
	return view, nil
}

func (f *feed) Newest() kafkaout.View { return f.log.machine.View() }

func (f *feed) Record(ctx context.Context, checkpoint api.Checkpoint) error {
	_, err := f.log.decide(ctx, &pb.Command{Op: &pb.Command_RecordCheckpoint{RecordCheckpoint: pb.NewCheckpoint(checkpoint)}})
	return err
}

func (f *feed) Overtake(ctx context.Context, checkpoint api.Checkpoint) error {
	_, err := f.log.decide(ctx, &pb.Command{Op: takeoverOf(checkpoint)})
	return err
}

func takeoverOf(checkpoint api.Checkpoint) *pb.Command_Takeover {
	return &pb.Command_Takeover{Takeover: &pb.Takeover{Epoch: checkpoint.Epoch, Revision: checkpoint.Revision}}
}

func (f *feed) status() api.FeedStatus {
	if f.publisher != nil {
		return f.publisher.Status()
	}
	view := f.log.machine.View()
	if view.Feed().Topic == "" {
		return api.FeedStatus{State: api.FeedOff}
	}
	checkpoint, _ := view.Checkpoint()
	return api.FeedStatus{
		State: api.FeedBlocked, PublishedRevision: checkpoint.Revision,
		Error: "the leader was started without --kafka-brokers; restart it with them",
	}
}

// takeOver names the very checkpoint or topics that block the feed, so that the
// leave to take them cannot be used again if somebody else takes them later.
func (f *feed) takeOver(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	if f.publisher != nil {
		if blocker, blocked := f.publisher.Blocker(); blocked {
			return f.log.commitOne(ctx, &pb.Command{
				Request: cmd.Request, IdempotencyKey: cmd.IdempotencyKey, Author: cmd.Author, Message: cmd.Message, Op: takeoverOf(blocker),
			})
		}
		view, err := f.log.Confirm(ctx)
		if err != nil {
			return nil, err
		}
		if f.publisher.TakeOverTopics() {
			return &pb.Result{Revision: view.Revision()}, nil
		}
	}
	return nil, api.ErrConflict.Errorf("the feed is %s, and not blocked by somebody else's topics, so there is nothing to take over", f.status().State)
}
