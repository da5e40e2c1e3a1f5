package kafkaout

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	// The pause between sessions doubles from minPause to maxPause for as long as they end within shortSession.
	minPause     = 5 * time.Millisecond
	maxPause     = time.Second
	shortSession = 5 * time.Second
)

// Config says where a Publisher writes, and how it creates the topics that are missing.
type Config struct {
	Kafka api.KafkaConnection
	// ReplicationFactor defaults to 3, or to the number of brokers, up or down, if that is less.
	ReplicationFactor int
	// Retention is how long a topic that is not compacted keeps its records. The default is the broker's.
	Retention time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Publisher is one node's publisher. It works only inside Run.
type Publisher struct {
	config    Config
	status    *status
	connector *kafka.Connector
	// tune lets tests get between the publisher and its connections.
	tune []func(*sarama.Config)
	// committed is the last checkpoint that this node committed, in any term.
	// It serves only to notice that Kafka has lost it.
	committed *api.Checkpoint
	// refused are the new topics that Kafka has lately refused.
	refused map[string]hold
	pace    pace
}

// New returns a publisher. It does not touch Kafka.
func New(config Config) *Publisher {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Publisher{
		config: config, status: newStatus(config.Logger), connector: kafka.NewConnector(config.Kafka),
		refused: map[string]hold{}, pace: pace{firstTransactionBytes},
	}
}

// Run publishes until the term ends, and then returns without waiting for any
// broker. It retries every failure, and reports it in Status. Call it for each
// term that the node leads while the feed is on, one call at a time.
func (p *Publisher) Run(term context.Context, src Source) {
	p.status.begin(src.Newest())
	defer p.status.end()

	recorder := newRecorder(src, p.config.Logger)
	var recording sync.WaitGroup
	recording.Go(func() { recorder.run(term) })
	defer recording.Wait()

	for pause := (backoff.Backoff{Min: minPause, Max: maxPause}); ; {
		began := time.Now()
		s := &session{Publisher: p, src: src, recorder: recorder}
		err := s.run(term)
		if term.Err() != nil {
			return
		}
		if time.Since(began) > shortSession {
			pause.Reset()
		}
		if !errors.Is(err, errReplan) {
			s.fail(term, err)
		}
		// The jitter parts two clusters that fence each other during a takeover.
		if !pause.Sleep(term) {
			return
		}
	}
}

// fail reports the error that ended a session, or leaves the topic that caused it out of the next.
func (s *session) fail(term context.Context, err error) {
	problem := diagnose(err, s.config.Kafka)
	tooLarge, isTooLarge := errors.AsType[*tooLargeError](err)
	if problem.Cause == api.FeedRefused && !isTooLarge && slices.Contains(s.joining, problem.Topic) {
		maps.DeleteFunc(s.refused, func(topic string, _ hold) bool { return !slices.Contains(s.joining, topic) })
		s.refused[problem.Topic] = hold{problem, time.Now().Add(holdTime)}
		return
	}
	s.status.fail(problem)
	if isTooLarge {
		awaitRoom(term, s.connector, s.src, tooLarge)
	}
}

// Status reports on the feed. It speaks for the cluster only while Run is running.
func (p *Publisher) Status() api.FeedStatus { return p.status.feed() }

// Blocker returns the checkpoint, if there is one, that keeps this cluster off
// the topics until an operator takes them over. The caller must not change it.
func (p *Publisher) Blocker() (api.Checkpoint, bool) { return p.status.blocker() }

// TakeOverTopics lets the publisher have the routed topics that Status reports as
// somebody else's, and says whether there are any. The leave ends with the term.
func (p *Publisher) TakeOverTopics() bool { return p.status.grant() }
