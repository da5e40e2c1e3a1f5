package kafka

import (
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// ErrNoTopic means that a topic, or one of its partitions, does not exist.
const ErrNoTopic = sarama.ErrUnknownTopicOrPartition

// ErrForbidden means that Kafka's ACLs keep the client from a topic.
const ErrForbidden = sarama.ErrTopicAuthorizationFailed

// What the topic of a compacted route guarantees to its readers.
const (
	// CompactionLag is the least min.compaction.lag.ms: a younger record displaces no older one.
	CompactionLag = time.Hour
	// TombstoneLife is the least delete.retention.ms: for so long a deletion can still be read.
	TombstoneLife = 24 * time.Hour
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s[%d]", p.Topic, p.Index) }

// PartitionOf returns the partition that holds a record key, as Java's producer would choose it.
func PartitionOf(key string, partitions int) int32 {
	if partitions == 1 {
		return 0
	}
	// It fails only for a key that cannot be encoded, and a string always can.
	index, _ := murmur2.Partition(&sarama.ProducerMessage{Key: sarama.StringEncoder(key)}, int32(partitions))
	return index
}

// murmur2 keeps no state for records that have a key.
var murmur2 = sarama.NewMurmur2Partitioner("")

// Topic is what the brokers say of a topic.
type Topic struct {
	// ID is Kafka's id, which a recreated topic does not share. It is "" if the brokers give none.
	ID         string
	Partitions int
}

// Describe asks the brokers about the named topics, and leaves out those that do not exist.
func (c *Client) Describe(names ...string) (map[string]Topic, error) {
	reply, err := c.Metadata(names...)
	if err != nil {
		return nil, err
	}
	topics := make(map[string]Topic, len(names))
	for _, t := range reply.Topics {
		switch t.Err {
		case sarama.ErrNoError:
			topic := Topic{Partitions: len(t.Partitions)}
			if t.Uuid != (sarama.Uuid{}) {
				topic.ID = t.Uuid.String()
			}
			topics[t.Name] = topic
		case ErrNoTopic:
		default:
			return nil, fmt.Errorf("describe the topic %s: %w", t.Name, t.Err)
		}
	}
	return topics, nil
}

// Start returns the oldest offset that the partition retains.
func (c *Client) Start(p Partition) (int64, error) {
	return c.offset(p, sarama.OffsetOldest, sarama.ReadCommitted)
}

// StableEnd returns the offset before which every transaction on the partition
// has been decided: as far as a read_committed consumer can read now.
func (c *Client) StableEnd(p Partition) (int64, error) {
	return c.offset(p, sarama.OffsetNewest, sarama.ReadCommitted)
}

// End returns the partition's high watermark. It lies past StableEnd while a transaction is open.
func (c *Client) End(p Partition) (int64, error) {
	return c.offset(p, sarama.OffsetNewest, sarama.ReadUncommitted)
}

func (c *Client) offset(p Partition, which int64, isolation sarama.IsolationLevel) (offset int64, err error) {
	defer func() {
		if err != nil {
			err = c.explain(fmt.Errorf("ask for the offsets of %s: %w", p, err))
		}
	}()
	broker, err := c.Leader(p.Topic, p.Index)
	if err != nil {
		return 0, err
	}
	request := sarama.NewOffsetRequest(c.Config().Version)
	request.IsolationLevel = isolation
	request.AddBlock(p.Topic, p.Index, which, 1)
	reply, err := broker.GetAvailableOffsets(request)
	if err != nil {
		return 0, err
	}
	block := reply.GetBlock(p.Topic, p.Index)
	switch {
	case block == nil:
		return 0, sarama.ErrIncompleteResponse
	case block.Err != sarama.ErrNoError:
		return 0, block.Err
	}
	return block.Offset, nil
}
