package kafkaout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// session is the life of one producer: from fencing the last one to its first error.
type session struct {
	*Publisher
	src      Source
	recorder *recorder

	client   *kafka.Client
	producer *producer
	routing  routing
	layout   layout
	// surveyed is when the layout was last compared with the brokers' word.
	surveyed time.Time
	// confirmed is the last revision that was proved to be the newest, and when it was.
	confirmed moment

	// epoch and position are those of the last checkpoint.
	epoch    string
	position moment
	// committedAny is set once the session has committed a checkpoint of its own.
	committedAny bool
}

// moment is a revision, and a time at which there was none newer.
type moment struct {
	revision uint64
	time     time.Time
}

// run returns the error that ended the session.
func (s *session) run(ctx context.Context) (err error) {
	if s.client, err = kafka.NewClient(ctx, s.config.Kafka, s.tune...); err != nil {
		return blockedError(err.Error())
	}
	defer s.client.Close()

	// Creating a producer fences whoever has the topics, so first be sure that it should be this node.
	main := s.src.Newest().Feed().Topic
	if _, err := s.look(ctx, main); err != nil {
		return err
	}
	if s.producer, err = fence(ctx, s.client, main); err != nil {
		return err
	}
	// Only now has the checkpoint come to rest. A node that still leads after
	// reading it has fenced no successor, and knows every revision that it covers.
	found, err := s.look(ctx, main)
	if err != nil {
		return err
	}
	s.routing = routingOf(found.view.Feed())
	if err := s.resume(ctx, found); err != nil {
		return err
	}
	return s.follow(ctx)
}

// sighting is the last committed checkpoint, and a view that was confirmed after it was read.
type sighting struct {
	// last is nil if there is no checkpoint.
	last *api.Checkpoint
	// stable is how far the checkpoint topic could be read.
	stable int64
	view   View
	// takeover is set if the checkpoint is not of this cluster's history.
	takeover bool
}

// look fails unless this node leads, and may go on from the last checkpoint or take it over.
func (s *session) look(ctx context.Context, main string) (found sighting, err error) {
	found.last, found.stable, err = s.client.LastCheckpoint(main)
	if errors.Is(err, kafka.ErrNotCheckpoint) {
		return found, blocked("%v; if the topic is this feed's, delete it, and the feed makes it again and resyncs", err)
	}
	if err != nil && !errors.Is(err, kafka.ErrNoTopic) {
		return found, fmt.Errorf("read the last checkpoint: %w", err)
	}
	if found.view, err = s.confirm(ctx); err != nil {
		return found, err
	}
	objection := objectionTo(found.last, found.view, s.status.blocker())
	if found.takeover = objection != ""; found.takeover && found.view.Takeover() != found.last.Epoch {
		s.status.block(found.last.Epoch)
		return found, blocked("the topics of %s %s; to publish this cluster's state over them, run `tenure kafka takeover`", main, objection)
	}
	s.status.block("")
	return found, nil
}

// objectionTo says why the topics that end in a checkpoint are not the view's
// to continue, or returns "". The blocker is the epoch last objected to.
func objectionTo(last *api.Checkpoint, view View, blocker string) string {
	if last == nil {
		return ""
	}
	holder := last.Cluster
	if last.Resync != nil {
		holder = last.Resync.Cluster
	}
	switch {
	case holder != view.Cluster():
		return fmt.Sprintf("belong to the cluster %s, and this is %s", holder, view.Cluster())
	case last.Cluster == holder && (last.Revision > view.Revision() || last.Epoch == blocker):
		// Writes may since have carried this cluster past that revision, but along another history.
		return fmt.Sprintf("hold changes up to revision %d that this cluster never made, as if its data came from an old copy", last.Revision)
	}
	return ""
}

func (s *session) confirm(ctx context.Context) (View, error) {
	asked := time.Now()
	view, err := s.src.Confirm(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnconfirmed, err)
	}
	s.confirmed = moment{view.Revision(), asked}
	return view, nil
}

// resume commits the session's first checkpoint, after a resync if there is a gap.
func (s *session) resume(ctx context.Context, found sighting) (err error) {
	history := historyOf(found, s.committed)
	s.surveyed = time.Now()
	if s.layout, err = s.surveyCreating(ctx, found.view.Feed().Partitions, history.topics()); err != nil {
		return err
	}
	if p := kafka.CheckpointPartition(s.routing.main); s.layout.at(p).end != found.stable {
		return fmt.Errorf("%s cannot be read to its end, because another producer is writing there or has left a transaction open", p)
	}
	gaps, err := history.gaps(s.routing, s.layout, s.holdsRecords)
	if err != nil {
		return err
	}

	if s.epoch = rand.Text(); found.last != nil {
		s.position = moment{found.last.Revision, earlier(found.last.Time, s.confirmed.time)}
		if !gaps.newEpoch {
			s.epoch = found.last.Epoch
		}
	}
	if len(gaps.reasons) > 0 {
		return s.resync(ctx, found, gaps)
	}
	if found.last == nil {
		if err := s.configureAll(s.layout.topics(), routing{}); err != nil {
			return err
		}
	}
	return s.publish(ctx, found.view)
}

// holdsRecords reports whether any committed record lies at or past the offset.
func (s *session) holdsRecords(p kafka.Partition, from int64) (bool, error) {
	log := s.layout.at(p)
	for _, err := range s.client.Records(p, max(from, log.start), log.end) {
		return err == nil, err
	}
	return false, nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
