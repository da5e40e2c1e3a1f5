package kafkaout

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
)

// reminder is how often a problem that goes on is logged again.
const reminder = time.Minute

// status is what a publisher shares with other goroutines, and says of itself in the log.
type status struct {
	logger *slog.Logger

	mu sync.Mutex
	// current is the status without the problems below. Its only problem is what ended the last session.
	current api.FeedStatus
	// warned is when that was last logged, or zero if there is none.
	warned time.Time
	// held are the topics that the feed leaves out, and weak those with too few replicas.
	held, weak []api.FeedProblem
	// quota counts until quotaEnds.
	quota     api.FeedProblem
	quotaEnds time.Time

	blockedBy *api.Checkpoint
	// granted are the foreign topics that an operator has said to take over.
	granted []string
}

func newStatus(logger *slog.Logger) *status {
	return &status{logger: logger, current: api.FeedStatus{State: api.FeedOff}}
}

func (s *status) feed() api.FeedStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	feed := s.current
	var quota []api.FeedProblem
	if time.Now().Before(s.quotaEnds) {
		quota = append(quota, s.quota)
	}
	switch {
	case feed.Error != "":
	case len(s.held) > 0:
		feed.State, feed.Error = api.FeedBlocked, s.held[0].Message
	case len(quota) > 0:
		feed.State, feed.Error = api.FeedThrottled, s.quota.Message
	}
	for _, problem := range slices.Concat(s.held, quota, s.weak) {
		if !slices.ContainsFunc(feed.Problems, sameKind(problem)) {
			feed.Problems = append(slices.Clip(feed.Problems), problem)
		}
	}
	return feed
}

func sameKind(a api.FeedProblem) func(api.FeedProblem) bool {
	return func(b api.FeedProblem) bool { return a.Cause == b.Cause && a.Topic == b.Topic }
}

func (s *status) begin(view View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enter(api.FeedUnreachable, "the leader is still connecting to Kafka")
	s.current.Topic = view.Feed().Topic
	if recorded, ok := view.Checkpoint(); ok {
		s.current.PublishedRevision = max(s.current.PublishedRevision, recorded.Revision)
	}
}

func (s *status) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enter(api.FeedUnreachable, "this node no longer leads; the next leader goes on with the feed")
	s.held, s.weak, s.blockedBy, s.granted = nil, nil, nil, nil
	s.warned, s.quotaEnds = time.Time{}, time.Time{}
}

func (s *status) enter(state api.FeedState, why string) {
	s.current.State, s.current.Error, s.current.Problems = state, why, nil
}

func (s *status) fail(problem api.FeedProblem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := api.FeedBlocked
	if problem.Cause == api.FeedUnavailable {
		state = api.FeedUnreachable
	}
	if state != s.current.State || time.Since(s.warned) >= reminder {
		s.logger.Warn("the Kafka feed has stopped", "state", state, "error", problem.Message)
		s.warned = time.Now()
	}
	s.enter(state, problem.Message)
	s.current.Problems = []api.FeedProblem{problem}
}

func (s *status) resyncing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enter(api.FeedResyncing, "")
}

func (s *status) published(revision uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.State != api.FeedPublishing {
		s.logger.Info("publishing to Kafka", "topic", s.current.Topic, "revision", revision)
	}
	s.enter(api.FeedPublishing, "")
	s.current.PublishedRevision, s.warned = revision, time.Time{}
}

// throttled notes that a broker has told the publisher to wait after a request, for a topic or for "".
func (s *status) throttled(topic string, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	what, quota := "the feed's transactions", "request_percentage"
	if topic != "" {
		what, quota = "the writes to the topic "+topic, "producer_byte_rate"
	}
	s.quota = api.FeedProblem{Cause: api.FeedQuota, Topic: topic, Message: fmt.Sprintf(
		"Kafka has throttled %s, last for %s; raise the quota of Tenure's Kafka user or client id, such as %s, or the feed goes on at that rate", what, wait, quota)}
	if time.Since(s.quotaEnds) > reminder {
		s.logger.Warn("the Kafka feed is throttled", "error", s.quota.Message)
	}
	s.quotaEnds = later(s.quotaEnds, time.Now().Add(wait+2*heartbeat))
	if s.current.State != api.FeedResyncing { // Whatever stopped the feed before, Kafka now takes its records.
		s.enter(api.FeedPublishing, "")
	}
}

func (s *status) setHeld(problems []api.FeedProblem) { s.replace(&s.held, problems) }

func (s *status) setWeak(problems []api.FeedProblem) { s.replace(&s.weak, problems) }

func (s *status) replace(list *[]api.FeedProblem, problems []api.FeedProblem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, problem := range problems {
		if !slices.ContainsFunc(*list, sameKind(problem)) {
			s.logger.Warn("a Kafka topic needs an operator", "error", problem.Message)
		}
	}
	*list = problems
}

// block names the checkpoint that stands in the way, or nil.
func (s *status) block(checkpoint *api.Checkpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blockedBy = checkpoint
}

func (s *status) blocker() (api.Checkpoint, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blockedBy == nil {
		return api.Checkpoint{}, false
	}
	return *s.blockedBy, true
}

// grant lets the publisher have the topics that it reports as foreign, and says whether there are any.
func (s *status) grant() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var foreign []string
	for _, problem := range s.held {
		if problem.Cause == api.FeedForeignTopic {
			foreign = append(foreign, problem.Topic)
		}
	}
	s.granted = topicSet(s.granted, foreign)
	return len(foreign) > 0
}

func (s *status) grants() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.granted
}

// spend ends grants that have been acted on.
func (s *status) spend(grants []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.granted = without(s.granted, grants)
}
