package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/internal/testutil/wait"
)

// ask sends one request, on a client that knows only this broker to begin with.
func ask[Reply kmsg.Response](ctx context.Context, b *Broker, request kmsg.Request) (reply Reply, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.RequestRetries(0))
	if err != nil {
		return reply, err
	}
	defer client.Close()
	answer, err := client.Request(ctx, request)
	reply, _ = answer.(Reply)
	return reply, err
}

// askAny asks a broker that is up.
func askAny[Reply kmsg.Response](c *Cluster, request kmsg.Request) (reply Reply, err error) {
	i := slices.IndexFunc(c.Brokers, (*Broker).Up)
	if i < 0 {
		return reply, errors.New("no Kafka broker is up")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return ask[Reply](ctx, c.Brokers[i], request)
}

// Quota names a limit that each broker puts on a client, in bytes a second.
type Quota string

// The quotas.
const (
	ProducerByteRate Quota = "producer_byte_rate"
	ConsumerByteRate Quota = "consumer_byte_rate"
)

// SetQuota limits the clients that have the client id. A rate of 0 lifts the limit. It counts a moment later.
func (c *Cluster) SetQuota(clientID string, quota Quota, rate float64) error {
	request := kmsg.NewPtrAlterClientQuotasRequest()
	request.Entries = []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &clientID}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: string(quota), Value: rate, Remove: rate == 0}},
	}}
	reply, err := askAny[*kmsg.AlterClientQuotasResponse](c, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.Entries[0].ErrorCode)
}

// CreateTopicOn creates a topic with a partition for each list of replicas, which
// are broker ids, the leader's first. It waits until each partition has a leader.
func (c *Cluster) CreateTopicOn(name string, settings map[string]string, replicas ...[]int32) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, ids := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: ids})
	}
	for setting, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: setting, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	reply, err := askAny[*kmsg.CreateTopicsResponse](c, request)
	if err == nil {
		err = kerr.ErrorForCode(reply.Topics[0].ErrorCode)
	}
	for i := 0; i < len(replicas) && err == nil; i++ {
		err = wait.Poll(patience, func() error {
			_, err := c.Leader(name, int32(i))
			return err
		})
	}
	return err
}

// Expire removes all that a partition holds, as retention would.
func (c *Cluster) Expire(topic string, partition int32) error {
	const end = -1
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: end}}}}
	reply, err := askAny[*kmsg.DeleteRecordsResponse](c, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode)
}

// Leader returns the broker that leads a partition, as one that is up sees it.
func (c *Cluster) Leader(topic string, partition int32) (*Broker, error) {
	reply, err := askAny[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	if err != nil {
		return nil, err
	}
	for _, p := range reply.Topics[0].Partitions {
		if p.Partition == partition && p.Leader > 0 {
			return c.Brokers[p.Leader-1], nil
		}
	}
	return nil, fmt.Errorf("%s[%d] has no leader", topic, partition)
}

// Coordinator returns the broker that coordinates the transactions of a transactional id.
func (c *Cluster) Coordinator(transactionalID string) (*Broker, error) {
	const transaction = 1
	reply, err := askAny[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: transactionalID, CoordinatorType: transaction})
	if err == nil {
		err = kerr.ErrorForCode(reply.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	return c.Brokers[reply.NodeID-1], nil
}

// AwaitInSync waits until every replica of every partition is in sync, as an operator does between the steps of a rolling restart.
func (c *Cluster) AwaitInSync() error {
	return wait.Poll(patience, func() error {
		for _, b := range c.Brokers { // One that was frozen remembers better times.
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			reply, err := ask[*kmsg.MetadataResponse](ctx, b, new(kmsg.MetadataRequest))
			cancel()
			if err != nil {
				return err
			}
			if len(reply.Brokers) < len(c.Brokers) {
				return fmt.Errorf("only %d brokers are live", len(reply.Brokers))
			}
			for _, topic := range reply.Topics {
				for _, p := range topic.Partitions {
					if len(p.ISR) < len(p.Replicas) || p.Leader < 0 {
						return fmt.Errorf("of the replicas %v of %s[%d], %v are in sync", p.Replicas, *topic.Topic, p.Partition, p.ISR)
					}
				}
			}
		}
		return nil
	})
}
