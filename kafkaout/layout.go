package kafkaout

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/internal/kafka"
)

// layout is what a session knows of its topics. As their only writer it can
// tell where each record will land, and any surprise means a possible gap.
type layout map[string]topicLog

type topicLog struct {
	id         string
	partitions []partitionLog
}

type partitionLog struct {
	start int64
	// cut is the offset for a checkpoint: all before it is accounted for.
	cut int64
	// end is where the next record should land. After a commit it lies one past
	// cut, to leave room for a marker that nobody has seen yet.
	end int64
	// marking is set while that marker may still be on its way.
	marking bool
}

// cutAfter returns what the cut will be once n more records are committed.
func (log *partitionLog) cutAfter(n int) int64 {
	if n == 0 {
		return log.cut
	}
	return log.end + int64(n)
}

func (l layout) at(p kafka.Partition) *partitionLog { return &l[p.Topic].partitions[p.Index] }

// partitions yields the partitions of the named topics.
func (l layout) partitions(topics ...string) iter.Seq2[kafka.Partition, *partitionLog] {
	return func(yield func(kafka.Partition, *partitionLog) bool) {
		for _, topic := range topics {
			for i := range l[topic].partitions {
				if !yield(kafka.Partition{Topic: topic, Index: int32(i)}, &l[topic].partitions[i]) {
					return
				}
			}
		}
	}
}

func (l layout) topics() []string { return slices.Sorted(maps.Keys(l)) }

// advance accounts for a batch that has been committed. Its transaction could
// begin only once the markers of the one before were written.
func (l layout) advance(b *batch) {
	for topic := range l {
		for p, log := range l.partitions(topic) {
			n := len(b.records[p])
			if log.marking = n > 0; log.marking {
				log.cut = log.cutAfter(n)
				log.end = log.cut + 1
			}
		}
	}
}

// verify reports whether a new survey shows the topics just as the session left
// them. If so, it moves the cuts past the markers that have surely been written.
func (l layout) verify(found layout, routing routing) bool {
	for topic, known := range l {
		if found[topic].id != known.id || len(found[topic].partitions) != len(known.partitions) {
			return false
		}
		for p, log := range l.partitions(topic) {
			switch now := found.at(p); {
			case now.start > log.start && routing.compacts(topic):
				return false
			case now.end == log.end && !log.marking:
				log.cut = log.end
			case now.end != log.end && (now.end != log.cut || !log.marking):
				return false
			}
		}
	}
	return true
}

// survey asks the brokers about the named topics, and leaves out those that do not exist.
func survey(client *kafka.Client, names []string) (layout, error) {
	topics, err := client.Describe(names...)
	if err != nil {
		return nil, err
	}
	found := layout{}
	for name, topic := range topics {
		found[name] = topicLog{id: topic.ID, partitions: make([]partitionLog, topic.Partitions)}
	}
	byLeader, err := groupByLeader(client, keysOf(found.partitions(found.topics()...)))
	if err != nil {
		return nil, err
	}
	for leader, led := range byLeader {
		starts, err := listOffsets(client, leader, led, sarama.OffsetOldest, sarama.ReadUncommitted)
		if err != nil {
			return nil, err
		}
		ends, err := listOffsets(client, leader, led, sarama.OffsetNewest, sarama.ReadUncommitted)
		if err != nil {
			return nil, err
		}
		for i, p := range led {
			*found.at(p) = partitionLog{start: starts[i], cut: ends[i], end: ends[i]}
		}
	}
	return found, nil
}

// listOffsets never gives an end that is behind: a partition's new leader
// refuses to answer until its high watermark has caught up.
func listOffsets(client *kafka.Client, leader *sarama.Broker, partitions []kafka.Partition, which int64, isolation sarama.IsolationLevel) ([]int64, error) {
	request := sarama.NewOffsetRequest(client.Config().Version)
	request.IsolationLevel = isolation
	for _, p := range partitions {
		request.AddBlock(p.Topic, p.Index, which, 1)
	}
	reply, err := leader.GetAvailableOffsets(request)
	if err != nil {
		return nil, fmt.Errorf("ask %s for offsets: %w", leader.Addr(), err)
	}
	offsets := make([]int64, len(partitions))
	for i, p := range partitions {
		block := reply.GetBlock(p.Topic, p.Index)
		if block == nil {
			return nil, fmt.Errorf("ask for the offsets of %s: %w", p, sarama.ErrIncompleteResponse)
		}
		if block.Err != sarama.ErrNoError {
			return nil, fmt.Errorf("ask for the offsets of %s: %w", p, block.Err)
		}
		offsets[i] = block.Offset
	}
	return offsets, nil
}

func groupByLeader(client *kafka.Client, partitions iter.Seq[kafka.Partition]) (map[*sarama.Broker][]kafka.Partition, error) {
	groups := map[*sarama.Broker][]kafka.Partition{}
	for p := range partitions {
		leader, err := client.Leader(p.Topic, p.Index)
		if err != nil {
			return nil, fmt.Errorf("find the leader of %s: %w", p, err)
		}
		groups[leader] = append(groups[leader], p)
	}
	return groups, nil
}

func keysOf[K, V any](pairs iter.Seq2[K, V]) iter.Seq[K] {
	return func(yield func(K) bool) { pairs(func(key K, _ V) bool { return yield(key) }) }
}
