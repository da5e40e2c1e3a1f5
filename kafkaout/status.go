package kafkaout

import (
	"log/slog"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
)

// reminder is how often a failure that goes on is logged again.
const reminder = time.Minute

// status is what a publisher says of itself, to other goroutines and in the log.
type status struct {
	logger *slog.Logger

	mu        sync.Mutex
	current   api.FeedStatus
	blockedBy *api.Checkpoint
	// warned is when the present failure was last logged, or zero if there is none.
	warned time.Time
}

func newStatus(logger *slog.Logger) *status {
	return &status{logger: logger, current: api.FeedStatus{State: api.FeedOff}}
}

func (s *status) feed() api.FeedStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *status) blocker() (api.Checkpoint, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blockedBy == nil {
		return api.Checkpoint{}, false
	}
	return *s.blockedBy, true
}

func (s *status) begin(view View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.State, s.current.Error = api.FeedUnreachable, "the leader is still connecting to Kafka"
	s.current.Topic = view.Feed().Topic
	if recorded, ok := view.Checkpoint(); ok {
		s.current.PublishedRevision = max(s.current.PublishedRevision, recorded.Revision)
	}
}

func (s *status) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.State, s.current.Error = api.FeedUnreachable, "this node no longer leads; the next leader goes on with the feed"
	s.blockedBy, s.warned = nil, time.Time{}
}

// block names the checkpoint that stands in the way, or nil.
func (s *status) block(checkpoint *api.Checkpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blockedBy = checkpoint
}

func (s *status) fail(state api.FeedState, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state != s.current.State || time.Since(s.warned) >= reminder {
		s.logger.Warn("the Kafka feed has stopped", "state", state, "error", message)
		s.warned = time.Now()
	}
	s.current.State, s.current.Error = state, message
}

func (s *status) resyncing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.State, s.current.Error = api.FeedResyncing, ""
}

func (s *status) published(revision uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.State != api.FeedPublishing {
		s.logger.Info("publishing to Kafka", "topic", s.current.Topic, "revision", revision)
	}
	s.current.State, s.current.Error, s.current.PublishedRevision = api.FeedPublishing, "", revision
	s.warned = time.Time{}
}
