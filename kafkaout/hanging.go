package kafkaout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	fetchVersion = 12
	// A fetch has room for a whole record batch of ours from each of its partitions.
	fetchBytes      = 1 << 20
	fetchPartitions = 16
)

// endHanging ends the transactions that are still open although their producer
// has been fenced, and fails if there were any, so that a new session looks again.
//
// Kafka skips the marker of a partition that has no leader, as happens while a
// broker stops or starts, and calls the transaction complete. It would hold up every read_committed consumer for
// good, or take on the outcome of the next transaction. Any marker of the same
// producer id ends it, so an empty transaction can supply the right one.
//
// It is committed where it is known to have been. Otherwise it is aborted, which
// is always safe: if some partition did get a commit marker, that one has records
// past the checkpoint, and is resynced.
func (s *session) endHanging(ctx context.Context, h history) error {
	open, err := s.openTransactions()
	if err != nil || len(open) == 0 {
		return err
	}
	_, checkpointHangs := open[kafka.CheckpointPartition(s.routing.main)]
	outcomes := map[bool][]kafka.Partition{}
	var example kafka.Partition
	for p, from := range open {
		committed := checkpointHangs && h.lost() || h.covers(p, from)
		outcomes[committed], example = append(outcomes[committed], p), p
	}
	for committed, partitions := range outcomes {
		if err := s.producer.mark(ctx, partitions, committed); err != nil {
			return err
		}
	}
	return fmt.Errorf("a transaction was left open on %s; if it is another producer's and stays, end it with kafka-transactions.sh", example)
}

// openTransactions returns the offset of the first undecided record of each partition that has one.
func (s *session) openTransactions() (map[kafka.Partition]int64, error) {
	byLeader, err := groupByLeader(s.client, keysOf(s.layout.partitions(s.layout.topics()...)))
	if err != nil {
		return nil, err
	}
	open := map[kafka.Partition]int64{}
	for leader, led := range byLeader {
		stable, err := listOffsets(s.client, leader, led, sarama.OffsetNewest, sarama.ReadCommitted)
		if err != nil {
			return nil, err
		}
		for i, p := range led {
			if stable[i] < s.layout.at(p).end {
				open[p] = stable[i]
			}
		}
	}
	return open, nil
}

// covers reports whether the last checkpoint lies past an offset.
func (h history) covers(p kafka.Partition, offset int64) bool {
	return h.last != nil && int(p.Index) < len(h.last.Offsets[p.Topic]) && offset < h.last.Offsets[p.Topic][p.Index]
}

// undone returns the topics in which the last record that a checkpoint covers
// has been aborted. That befalls a hanging transaction when the next one fails.
// Otherwise what lies just before a cut is a marker or a committed record.
func (s *session) undone(last *api.Checkpoint) (topics []string, err error) {
	final := map[kafka.Partition]int64{}
	for p, log := range s.layout.partitions(s.routing.topics()...) {
		// An abort leaves a marker past the cut.
		if cuts := last.Offsets[p.Topic]; int(p.Index) < len(cuts) && log.start < cuts[p.Index] && cuts[p.Index] < log.end {
			final[p] = cuts[p.Index] - 1
		}
	}
	byLeader, err := groupByLeader(s.client, maps.Keys(final))
	if err != nil {
		return nil, err
	}
	for leader, led := range byLeader {
		for group := range slices.Chunk(led, fetchPartitions) {
			const anyLeaderEpoch = -1
			request := &sarama.FetchRequest{
				Version: fetchVersion, Isolation: sarama.ReadCommitted, MaxBytes: fetchPartitions * fetchBytes, SessionEpoch: -1,
			}
			for _, p := range group {
				request.AddBlock(p.Topic, p.Index, final[p], fetchBytes, anyLeaderEpoch)
			}
			reply, err := leader.Fetch(request)
			if err != nil {
				return nil, fmt.Errorf("fetch from %s: %w", leader.Addr(), err)
			}
			for _, p := range group {
				block := reply.GetBlock(p.Topic, p.Index)
				if block == nil {
					return nil, fmt.Errorf("fetch %s: %w", p, sarama.ErrIncompleteResponse)
				}
				if block.Err != sarama.ErrNoError {
					return nil, fmt.Errorf("fetch %s: %w", p, block.Err)
				}
				if startsAborted(block, final[p]) {
					topics = append(topics, p.Topic)
				}
			}
		}
	}
	return topics, nil
}

// startsAborted reports whether the reply to a fetch at an offset has an aborted record there.
func startsAborted(block *sarama.FetchResponseBlock, offset int64) bool {
	if len(block.RecordsSet) == 0 {
		return false
	}
	first := block.RecordsSet[0].RecordBatch
	return first != nil && !first.Control && first.FirstOffset <= offset &&
		slices.ContainsFunc(block.AbortedTransactions, func(aborted *sarama.AbortedTransaction) bool {
			return aborted.ProducerID == first.ProducerID && aborted.FirstOffset <= offset
		})
}
