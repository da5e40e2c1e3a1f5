package kafkaout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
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
	if s.client, err = s.connector.Connect(ctx, s.tune...); err != nil {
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
	// The other cluster has gone on publishing since the operator spoke, and its consumers never go back.
	if found.takeover() && found.last.Revision >= found.view.Revision() {
		if err := s.src.Overtake(ctx, *found.last); err != nil {
			return fmt.Errorf("lift the revision past the other cluster's: %w", err)
		}
		if found.view, err = s.confirm(ctx); err != nil {
			return err
		}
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
}

// takeover reports whether an operator has said to take over from this very checkpoint's epoch.
func (s sighting) takeover() bool { return s.last != nil && s.last.Epoch == s.view.Takeover() }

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
	blocker, _ := s.status.blocker()
	if objection := objectionTo(found.last, found.view, blocker.Epoch); objection != "" && !found.takeover() {
		s.status.block(found.last)
		return found, blocked("the topics of %s %s; to publish this cluster's state over them, run `tenure kafka takeover`", main, objection)
	}
	s.status.block(nil)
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
	if err := s.endHanging(ctx, history); err != nil {
		return err
	}
	if p := kafka.CheckpointPartition(s.routing.main); s.layout.at(p).end != found.stable {
		return fmt.Errorf("%s has changed since its last checkpoint was read", p)
	}
	gaps, err := history.gaps(s.routing, s.layout, s.holdsRecords)
	if err != nil {
		return err
	}
	if found.last != nil {
		topics, err := s.undone(found.last)
		if err != nil {
			return err
		}
		gaps.add(undone, topics...)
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

// holdsRecords is a probe. It asks about all partitions at once, as it is on the path of every failover.
func (s *session) holdsRecords(topic string, from []int64) (bool, error) {
	var cursors []*kafka.Cursor
	for p, log := range s.layout.partitions(topic) {
		cursors = append(cursors, kafka.NewCursor(p, max(from[p.Index], log.start)))
	}
	for {
		for _, cursor := range cursors {
			if _, held := cursor.Take(s.layout.at(cursor.Partition).end); held {
				return true, nil
			}
		}
		cursors = slices.DeleteFunc(cursors, func(c *kafka.Cursor) bool { return !c.Starved(s.layout.at(c.Partition).end) })
		if len(cursors) == 0 {
			return false, nil
		}
		if err := s.client.Advance(cursors...); err != nil {
			return false, err
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
