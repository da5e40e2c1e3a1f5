package kafkaout

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/internal/kafka"
)

// survey asks the brokers about the named topics, and leaves out those that do not exist.
func survey(client *kafka.Client, names []string) (layout, error) {
	reply, err := client.Metadata(names...)
	if err != nil {
		return nil, err
	}
	found := layout{}
	for _, topic := range reply.Topics {
		if topic.Err == kafka.ErrNoTopic {
			continue
		}
		if topic.Err != sarama.ErrNoError || len(topic.Partitions) == 0 {
			return nil, topicErrorf(topic.Name, "describe the topic %s: %w", topic.Name, cmp.Or(topic.Err, sarama.ErrLeaderNotAvailable))
		}
		weakest := slices.MinFunc(topic.Partitions, func(a, b *sarama.PartitionMetadata) int { return len(a.Replicas) - len(b.Replicas) })
		log := topicLog{replicas: len(weakest.Replicas), partitions: make([]partitionLog, len(topic.Partitions))}
		if topic.Uuid != (sarama.Uuid{}) {
			log.id = topic.Uuid.String()
		}
		found[topic.Name] = log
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
			return nil, topicErrorf(p.Topic, "ask for the offsets of %s: %w", p, sarama.ErrIncompleteResponse)
		}
		if block.Err != sarama.ErrNoError {
			return nil, topicErrorf(p.Topic, "ask for the offsets of %s: %w", p, block.Err)
		}
		offsets[i] = block.Offset
	}
	return offsets, nil
}

func leaderOf(client *kafka.Client, p kafka.Partition) (*sarama.Broker, error) {
	leader, err := client.Leader(p.Topic, p.Index)
	if err != nil {
		return nil, topicErrorf(p.Topic, "find the leader of %s: %w", p, err)
	}
	return leader, nil
}

func groupByLeader(client *kafka.Client, partitions iter.Seq[kafka.Partition]) (map[*sarama.Broker][]kafka.Partition, error) {
	groups := map[*sarama.Broker][]kafka.Partition{}
	for p := range partitions {
		leader, err := leaderOf(client, p)
		if err != nil {
			return nil, err
		}
		groups[leader] = append(groups[leader], p)
	}
	return groups, nil
}

func keysOf[K, V any](pairs iter.Seq2[K, V]) iter.Seq[K] {
	return func(yield func(K) bool) { pairs(func(key K, _ V) bool { return yield(key) }) }
}
