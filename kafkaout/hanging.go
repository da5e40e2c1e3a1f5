package kafkaout

import (
	"context"
	"maps"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/internal/kafka"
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
func (s *session) endHanging(ctx context.Context, h history, open map[kafka.Partition]int64) error {
	maps.DeleteFunc(open, func(p kafka.Partition, _ int64) bool { return !s.layout.has(p.Topic) })
	if len(open) == 0 {
		return nil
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
	return topicErrorf(example.Topic, "a transaction was left open on %s; if it is another producer's and stays, end it with kafka-transactions.sh", example)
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
	return h.last != nil && offset < offsetAt(h.last.Offsets[p.Topic], p.Index)
}
