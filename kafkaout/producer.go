package kafkaout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"

	"github.com/tenure/tenure/internal/kafka"
)

const (
	// A large revision must go in one transaction, however low a quota is, so the
	// producer asks for the most that brokers allow by default. That delays
	// nobody, since the next producer ends whatever this one leaves open.
	longTransactionTimeout  = 15 * time.Minute
	shortTransactionTimeout = time.Minute

	// A coordinator that is still writing the last transaction's markers is
	// asked again after a pause that doubles between these.
	minCoordinatorPause = 500 * time.Microsecond
	maxCoordinatorPause = 50 * time.Millisecond

	// The versions of the requests, as of Kafka 2.8.
	findCoordinatorVersion = 2
	initProducerVersion    = 4
	addPartitionsVersion   = 3
	produceVersion         = 9
	endTxnVersion          = 3
)

// producer commits batches as Kafka transactions. After any error it must be dropped.
//
// It makes the requests itself, because sarama's own producer repeats an EndTxn
// whose reply was lost. The first may then arrive late, and commit half of the
// next transaction (KAFKA-17754). Here a request is repeated only after a reply
// that refused it, and a late one meets a newer epoch.
type producer struct {
	client        *kafka.Client
	coordinator   *sarama.Broker
	transactional string
	id            int64
	epoch         int16
	timeout       time.Duration
	streams       map[kafka.Partition]*stream
	// checkpoints is the partition whose records are worth compressing: every mirror reads it.
	checkpoints kafka.Partition

	pace   *pace
	status *status
	// waited is how long quotas have held up the present transaction, in nanoseconds.
	waited atomic.Int64
}

// fence returns a producer for the feed whose main topic is given. By then
// every earlier one is shut out, and its last transaction has been committed or
// aborted on every partition.
func fence(ctx context.Context, client *kafka.Client, main string, pace *pace, status *status) (*producer, error) {
	p := &producer{
		client: client, transactional: main + ".publisher", timeout: longTransactionTimeout,
		streams: map[kafka.Partition]*stream{}, checkpoints: kafka.CheckpointPartition(main), pace: pace, status: status,
	}
	err := p.findCoordinator()
	if codeOf(err) == sarama.ErrConsumerCoordinatorNotAvailable {
		if err = missingTransactionLog(client); err == nil {
			err = p.retryWhileEarly(ctx, p.findCoordinator, sarama.ErrConsumerCoordinatorNotAvailable)
		}
	}
	if err == nil {
		err = p.retryWhileEarly(ctx, p.initialize, sarama.ErrOffsetsLoadInProgress)
	}
	if codeOf(err) == sarama.ErrInvalidTransactionTimeout {
		p.timeout = shortTransactionTimeout
		err = p.retryWhileEarly(ctx, p.initialize, sarama.ErrOffsetsLoadInProgress)
	}
	if err != nil {
		return nil, fmt.Errorf("claim the transactional id %s: %w", p.transactional, err)
	}
	return p, nil
}

// findCoordinator does not leave it to sarama's client, which may sleep for seconds on the way.
func (p *producer) findCoordinator() error {
	broker, err := p.client.AnyBroker()
	if err != nil {
		return err
	}
	reply, err := broker.FindCoordinator(&sarama.FindCoordinatorRequest{
		Version: findCoordinatorVersion, CoordinatorKey: p.transactional, CoordinatorType: sarama.CoordinatorTransaction,
	})
	if err != nil {
		return err
	}
	if reply.Err != sarama.ErrNoError {
		return reply.Err
	}
	p.coordinator, err = p.client.Broker(reply.Coordinator.ID())
	return err
}

func (p *producer) initialize() error {
	const none = -1
	reply, err := p.coordinator.InitProducerID(&sarama.InitProducerIDRequest{
		Version: initProducerVersion, TransactionalID: &p.transactional, TransactionTimeout: p.timeout,
		ProducerID: none, ProducerEpoch: none,
	})
	if err != nil {
		return err
	}
	p.id, p.epoch = reply.ProducerID, reply.ProducerEpoch
	return refusal(reply.Err)
}

// commit writes the batch at the ends that the layout expects, or not at all,
// and then advances the layout. After an error it may have been committed.
func (p *producer) commit(ctx context.Context, b *batch, at layout) error {
	began := time.Now()
	err := p.transact(ctx, b, at)
	waited := time.Duration(p.waited.Swap(0))
	p.pace.adjust(b.bytes, waited)
	// Kafka fences a producer whose transaction has timed out.
	if isFenced(err) && waited > 0 && time.Since(began) > p.timeout {
		return problemf(api.FeedQuota, "", "Kafka has throttled a transaction of %d bytes until it timed out, after %s; raise the producer_byte_rate of Tenure's Kafka user or client id",
			b.bytes, p.timeout)
	}
	return err
}

// throttled takes in the wait that a broker has asked for. sarama observes it before the next request.
func (p *producer) throttled(topic string, wait time.Duration) {
	if wait > 0 {
		p.waited.Add(int64(wait))
		p.status.throttled(topic, wait)
	}
}

// open begins the transaction of a batch that will end in a checkpoint.
func (p *producer) open(ctx context.Context, b *batch) error {
	b.open = true
	return p.beginWhenAllowed(ctx, append(slices.Collect(maps.Keys(b.records)), p.checkpoints))
}

func (p *producer) beginWhenAllowed(ctx context.Context, partitions []kafka.Partition) error {
	if err := p.retryWhileEarly(ctx, func() error { return p.begin(partitions) }); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	return nil
}

func (p *producer) transact(ctx context.Context, b *batch, at layout) error {
	if !b.open {
		if err := p.beginWhenAllowed(ctx, slices.Collect(maps.Keys(b.records))); err != nil {
			return err
		}
	}
	if err := p.produce(b, at); err != nil {
		return err
	}
	if err := p.retryWhileEarly(ctx, func() error { return p.end(true) }); err != nil {
		return fmt.Errorf("commit a transaction: %w", err)
	}
	at.advance(b)
	return nil
}

// mark writes a commit or an abort marker on the partitions, by way of an empty transaction.
func (p *producer) mark(ctx context.Context, partitions []kafka.Partition, commit bool) error {
	err := p.beginWhenAllowed(ctx, partitions)
	if err == nil {
		err = p.retryWhileEarly(ctx, func() error { return p.end(commit) })
	}
	if err != nil {
		return fmt.Errorf("end a hanging transaction: %w", err)
	}
	return nil
}

func (p *producer) begin(written []kafka.Partition) error {
	partitions := map[string][]int32{}
	for _, partition := range written {
		partitions[partition.Topic] = append(partitions[partition.Topic], partition.Index)
	}
	reply, err := p.coordinator.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
		Version: addPartitionsVersion, TransactionalID: p.transactional, ProducerID: p.id, ProducerEpoch: p.epoch,
		TopicPartitions: partitions,
	})
	if err != nil {
		return err
	}
	p.throttled("", reply.ThrottleTime)
	for topic, results := range reply.Errors {
		for _, result := range results {
			if result.Err == sarama.ErrNoError {
				continue
			}
			// One partition's fault keeps all the others from being attempted.
			if result.Err == sarama.ErrTopicAuthorizationFailed || result.Err == kafka.ErrNoTopic {
				return topicErrorf(topic, "the topic %s: %w", topic, result.Err)
			}
			if err == nil || result.Err != sarama.ErrOperationNotAttempted {
				err = result.Err
			}
		}
	}
	return err
}

func (p *producer) end(commit bool) error {
	reply, err := p.coordinator.EndTxn(&sarama.EndTxnRequest{
		Version: endTxnVersion, TransactionalID: p.transactional, ProducerID: p.id, ProducerEpoch: p.epoch,
		TransactionResult: commit,
	})
	if err != nil {
		return err
	}
	return refusal(reply.Err)
}

// retryWhileEarly repeats a request, for as long as one may take, while the coordinator
// refuses it as too early.
func (p *producer) retryWhileEarly(ctx context.Context, request func() error, alsoEarly ...sarama.KError) error {
	deadline := time.Now().Add(p.client.Config().Net.ReadTimeout)
	for pause := (backoff.Backoff{Min: minCoordinatorPause, Max: maxCoordinatorPause}); ; {
		err := request()
		early := codeOf(err) == sarama.ErrConcurrentTransactions || slices.Contains(alsoEarly, codeOf(err))
		if !early || time.Now().After(deadline) || !pause.Sleep(ctx) {
			return err
		}
	}
}
