package kafkaout

import (
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/internal/kafka"
)

const (
	// batchBytes bounds a batch of several records. Under a quota Kafka gives a
	// consumer no batch of more than ten seconds' worth.
	batchBytes = 256 << 10
	// requestBytes keeps a request far below a broker's limit, however large one revision is.
	requestBytes = 2 * maxTransactionBytes
	// A shorter checkpoint than this gains too little from compression.
	compressedFrom = 1 << 10
)

// stream is a producer's way into one partition.
type stream struct {
	sequence int32
	// limit bounds the bytes of one request's records. It halves whenever the broker finds them too many.
	limit int

	// queue is what the present transaction has yet to send, and offset is where that should land.
	queue  []record
	offset int64
}

// produce sends a batch within the open transaction, to all brokers at once.
func (p *producer) produce(b *batch, at layout) error {
	for partition, records := range b.records {
		if p.streams[partition] == nil {
			p.streams[partition] = &stream{limit: batchBytes}
		}
		p.streams[partition].queue, p.streams[partition].offset = records, at.at(partition).end
	}
	byLeader, err := groupByLeader(p.client, maps.Keys(b.records))
	if err != nil {
		return err
	}
	var sends errgroup.Group
	for leader, led := range byLeader {
		if len(byLeader) == 1 {
			return p.drain(leader, led)
		}
		sends.Go(func() error { return p.drain(leader, led) })
	}
	return sends.Wait()
}

// drain empties the queues of one broker's partitions. A request carries one record batch for each.
func (p *producer) drain(leader *sarama.Broker, partitions []kafka.Partition) error {
	for {
		request := &sarama.ProduceRequest{
			Version: produceVersion, TransactionalID: &p.transactional, RequiredAcks: sarama.WaitForAll,
			// The broker should give up first, so that it can say why.
			Timeout: int32(min(p.client.Config().Net.ReadTimeout*3/4, shortTransactionTimeout).Milliseconds()),
		}
		sent, total := map[kafka.Partition]int{}, 0
		busiest, most := "", 0
		for _, partition := range partitions {
			if s := p.streams[partition]; len(s.queue) > 0 && total < requestBytes {
				records, bytes := s.head()
				total += bytes
				if bytes > most {
					busiest, most = partition.Topic, bytes
				}
				batch := p.recordBatch(records, s.sequence)
				if partition == p.checkpoints && bytes >= compressedFrom {
					// Of Kafka's codecs, only this one needs no further library in any client.
					batch.Codec, batch.CompressionLevel = sarama.CompressionGZIP, sarama.CompressionLevelDefault
				}
				request.AddBatch(partition.Topic, partition.Index, batch)
				sent[partition] = len(records)
			}
		}
		if len(sent) == 0 {
			return nil
		}
		reply, err := leader.Produce(request)
		if err != nil {
			return fmt.Errorf("send records to %s: %w", leader.Addr(), err)
		}
		for partition, n := range sent {
			if err := p.streams[partition].settle(partition, n, reply.GetBlock(partition.Topic, partition.Index)); err != nil {
				return topicError{partition.Topic, err}
			}
		}
		p.throttled(busiest, reply.ThrottleTime)
	}
}

func (p *producer) recordBatch(records []record, sequence int32) *sarama.RecordBatch {
	numbered := make([]sarama.Record, len(records))
	pointers := make([]*sarama.Record, len(records))
	for i, r := range records {
		numbered[i] = sarama.Record{Key: r.key, Value: r.value, OffsetDelta: int64(i)}
		pointers[i] = &numbered[i]
	}
	now := time.Now()
	return &sarama.RecordBatch{
		Version: 2, IsTransactional: true, ProducerID: p.id, ProducerEpoch: p.epoch, FirstSequence: sequence,
		FirstTimestamp: now, MaxTimestamp: now, LastOffsetDelta: int32(len(records) - 1), Records: pointers,
	}
}

// head returns as many of the queued records as the limit allows, and at least one.
func (s *stream) head() (records []record, bytes int) {
	bytes = batchOverhead
	for i, r := range s.queue {
		if i > 0 && bytes+r.size() > s.limit {
			return s.queue[:i], bytes
		}
		bytes += r.size()
	}
	return s.queue, bytes
}

// settle takes in the broker's answer to the first n records of the queue.
func (s *stream) settle(p kafka.Partition, n int, answer *sarama.ProduceResponseBlock) error {
	switch {
	case answer == nil:
		return fmt.Errorf("send records to %s: %w", p, sarama.ErrIncompleteResponse)
	case answer.Err == sarama.ErrMessageSizeTooLarge && n == 1:
		return &tooLargeError{topic: p.Topic, key: string(s.queue[0].key), bytes: batchOverhead + s.queue[0].size()}
	case n > 1 && (answer.Err == sarama.ErrMessageSizeTooLarge || answer.Err == sarama.ErrMessageSetSizeTooLarge):
		s.limit /= 2
		return nil
	case answer.Err != sarama.ErrNoError:
		return fmt.Errorf("send records to %s: %w", p, answer.Err)
	case answer.Offset != s.offset:
		return fmt.Errorf("records for %s landed at offset %d instead of %d, so the topic was replaced or has another writer", p, answer.Offset, s.offset)
	}
	s.offset += int64(n)
	s.sequence = (s.sequence + int32(n)) & math.MaxInt32 // Kafka's sequences wrap to 0.
	if s.queue = s.queue[n:]; len(s.queue) == 0 {
		s.queue = nil // An idle stream must not pin its last transaction.
	}
	return nil
}
