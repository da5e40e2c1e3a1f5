package kafkaout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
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

	// held says why topics are left out, and retryAt when to look at them again.
	held    []api.FeedProblem
	retryAt time.Time
	// granted are the foreign topics that the session may take.
	granted []string
	// joining are the topics that the last checkpoint lacks. The feed can do without one that Kafka refuses.
	joining []string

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
		return problemf(api.FeedRefused, "", "%v", err)
	}
	defer s.client.Close()
	defer func() { err = s.explainOutage(err) }()

	// Creating a producer fences whoever has the topics, so first be sure that it should be this node.
	main := s.src.Newest().Feed().Topic
	if _, err := s.findResumePoint(ctx, main); err != nil {
		return err
	}
	if s.producer, err = fence(ctx, s.client, main, &s.pace, s.status); err != nil {
		return err
	}
	// Only now has the checkpoint come to rest. A node that still leads after
	// reading it has fenced no successor, and knows every revision that it covers.
	found, err := s.findResumePoint(ctx, main)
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

// resumePoint is the last committed checkpoint, and a view that was confirmed after it was read.
type resumePoint struct {
	// last is nil if there is no checkpoint.
	last *api.Checkpoint
	// stable is how far the checkpoint topic could be read.
	stable int64
	view   View
}

// takeover reports whether an operator has said to take over from this very checkpoint's epoch.
func (s resumePoint) takeover() bool { return s.last != nil && s.last.Epoch == s.view.Takeover() }

// findResumePoint fails unless this node leads, and may go on from the last checkpoint or take it over.
func (s *session) findResumePoint(ctx context.Context, main string) (found resumePoint, err error) {
	found.last, found.stable, err = s.client.LastCheckpoint(main)
	if errors.Is(err, kafka.ErrNotCheckpoint) {
		return found, problemf(api.FeedRefused, api.CheckpointTopic(main), "%v; if the topic is this feed's, delete it, and the feed makes it again and resyncs", err)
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
		return found, problemf(api.FeedForeignTopic, main, "the topics of %s %s; to publish this cluster's state over them, run `tenure kafka takeover`", main, objection)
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
func (s *session) resume(ctx context.Context, found resumePoint) error {
	history := historyOf(found, s.committed)
	strays, err := s.openTopics(ctx, history)
	if err != nil {
		return err
	}
	gaps := history.gaps(s.routing, s.layout, strays)
	gaps.add(takenOver, slices.DeleteFunc(slices.Clone(s.granted), func(topic string) bool { return !s.layout.has(topic) })...)

	if s.epoch = rand.Text(); found.last != nil {
		topics, err := s.undone(found.last)
		if err != nil {
			return err
		}
		gaps.add(undone, topics...)
		for p, log := range s.layout.partitions(s.routing.topics()...) {
			log.recordEnd = recordEnd(found.last, p)
		}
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

// openTopics makes the layout: of topics that exist, are this feed's, and have
// no open transaction. It returns which of them hold records that no checkpoint covers.
func (s *session) openTopics(ctx context.Context, h history) (strays map[string]bool, err error) {
	if h.last != nil {
		s.joining = without(s.routing.topics(), slices.Collect(maps.Keys(h.last.Offsets)))
	}
	for _, topic := range s.joining {
		if refused := s.refused[topic]; time.Now().Before(refused.until) {
			s.hold(refused)
		}
	}
	s.granted, s.surveyed = s.status.grants(), time.Now()
	if s.layout, err = s.surveyCreating(ctx, h.view.Feed().Partitions, h.topics()); err != nil {
		return nil, err
	}
	open, err := s.openTransactions()
	if err != nil {
		return nil, err
	}
	if strays, err = s.claim(h, open); err != nil {
		return nil, err
	}
	if len(s.held) > 0 { // Otherwise a topic that is only being tried again would seem mended.
		s.status.setHeld(s.held)
	}
	s.status.setWeak(s.weakTopics(s.layout))
	if err := s.endHanging(ctx, h, open); err != nil {
		return nil, err
	}
	if p := kafka.CheckpointPartition(s.routing.main); s.layout.at(p).end != h.stable {
		return nil, fmt.Errorf("%s has changed since its last checkpoint was read", p)
	}
	return strays, nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
