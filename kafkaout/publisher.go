package kafkaout

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	// The pause between sessions starts at nothing, and doubles from minPause
	// to maxPause for as long as sessions end within shortSession.
	minPause     = 10 * time.Millisecond
	maxPause     = time.Second
	shortSession = 5 * time.Second
)

// Config says where a Publisher writes, and how it creates the topics that are missing.
type Config struct {
	Kafka api.KafkaConnection
	// ReplicationFactor defaults to 3, or to the number of brokers if that is less.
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
}

// New returns a publisher. It does not touch Kafka.
func New(config Config) *Publisher {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Publisher{config: config, status: newStatus(config.Logger), connector: kafka.NewConnector(config.Kafka)}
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

	for pause := time.Duration(0); ; pause = min(max(2*pause, minPause), maxPause) {
		began := time.Now()
		err := (&session{Publisher: p, src: src, recorder: recorder}).run(term)
		if term.Err() != nil {
			return
		}
		if time.Since(began) > shortSession {
			pause = 0
		}
		if !errors.Is(err, errReplan) {
			p.status.fail(diagnose(err, p.config.Kafka))
		}
		if refused, ok := errors.AsType[*tooLargeError](err); ok {
			awaitRoom(term, p.config.Kafka, src, refused)
		}
		// The jitter parts two clusters that fence each other during a takeover.
		if !ctxtime.Sleep(term, pause+rand.N(pause/2+1)) {
			return
		}
	}
}

// Status reports on the feed. It speaks for the cluster only while Run is running.
func (p *Publisher) Status() api.FeedStatus { return p.status.feed() }

// Blocker returns the checkpoint, if there is one, that keeps this cluster off
// the topics until an operator takes them over. The caller must not change it.
func (p *Publisher) Blocker() (api.Checkpoint, bool) { return p.status.blocker() }
