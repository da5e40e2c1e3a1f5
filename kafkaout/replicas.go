package kafkaout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	// wantedReplicas is what a topic gets where there are brokers enough.
	wantedReplicas = 3

	// transactionLog is Kafka's own topic, which it makes when the first transaction is asked for.
	transactionLog         = "__transaction_state"
	transactionLogReplicas = "transaction.state.log.replication.factor"
	transactionLogInSync   = "transaction.state.log.min.isr"
)

// countBrokers counts the brokers that are up, and those that hold a replica of
// any topic: Kafka lists only the former.
func countBrokers(client *kafka.Client) (int, error) {
	broker, err := client.AnyBroker()
	if err != nil {
		return 0, err
	}
	reply, err := broker.GetMetadata(sarama.NewMetadataRequest(client.Config().Version, nil))
	if err != nil {
		return 0, err
	}
	ids := map[int32]bool{}
	for _, broker := range reply.Brokers {
		ids[broker.ID()] = true
	}
	for _, topic := range reply.Topics {
		for _, partition := range topic.Partitions {
			for _, id := range partition.Replicas {
				ids[id] = true
			}
		}
	}
	return len(ids), nil
}

// weakTopics reports the topics that have fewer replicas than was asked for or, by default, than the cluster could give them.
func (s *session) weakTopics(found layout) (problems []api.FeedProblem) {
	possible := len(s.client.Brokers())
	for _, topic := range found {
		possible = max(possible, topic.replicas)
	}
	want := cmp.Or(s.config.ReplicationFactor, min(possible, wantedReplicas))
	for _, topic := range found.topics() {
		if have := found[topic].replicas; have < want {
			problems = append(problems, api.FeedProblem{Cause: api.FeedFewReplicas, Topic: topic, Message: fmt.Sprintf(
				"the topic %s has a replication factor of %d and not %d, so that losing a broker can stop the whole feed; "+
					"add replicas with kafka-reassign-partitions.sh, or set --kafka-replication-factor %d if that is meant", topic, have, want, have)})
		}
	}
	return problems
}

// missingTransactionLog returns an error if Kafka has too few brokers to make its transaction log.
func missingTransactionLog(client *kafka.Client) error {
	reply, err := client.Metadata(transactionLog)
	if err != nil || len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) > 0 {
		return err
	}
	id := reply.Brokers[0].ID()
	broker, err := client.Broker(id)
	if err != nil {
		return err
	}
	// Without the right to read the setting, go by Kafka's default, but only for a
	// lone broker: with more, a coordinator that is merely moving looks the same.
	have, _ := describeOn(broker, &sarama.ConfigResource{Type: sarama.BrokerResource, Name: strconv.Itoa(int(id)), ConfigNames: []string{transactionLogReplicas}})
	need, up := cmp.Or(number(have[transactionLogReplicas]), wantedReplicas), int64(len(reply.Brokers))
	if up >= need || len(have) == 0 && up > 1 {
		return nil
	}
	return problemf(api.FeedRefused, transactionLog,
		"Kafka cannot start transactions: its topic %s needs %d brokers, and there are %d; start more, or set %s=%d and %s=1 on the brokers and restart them",
		transactionLog, need, up, transactionLogReplicas, up, transactionLogInSync)
}

// explainOutage replaces a refusal that comes of too few replicas with the topic
// that lacks them. The refusal often names none: a transaction that cannot
// write its marker on one partition only makes the next one too early.
func (s *session) explainOutage(err error) error {
	if !slices.Contains([]sarama.KError{
		sarama.ErrConcurrentTransactions, sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrLeaderNotAvailable,
		sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend, sarama.ErrRequestTimedOut,
	}, codeOf(err)) {
		return err
	}
	routing := routingOf(s.src.Newest().Feed())
	names := append(routing.topics(), routing.checkpoints(), transactionLog)
	if about, ok := errors.AsType[topicError](err); ok { // It may be one that no route names any more.
		names = append([]string{about.topic}, without(names, []string{about.topic})...)
	}
	reply, askErr := s.client.Metadata(names...)
	if askErr != nil {
		return err
	}
	broker, askErr := s.client.AnyBroker()
	if askErr != nil {
		return err
	}
	slices.SortFunc(reply.Topics, func(a, b *sarama.TopicMetadata) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	for _, topic := range reply.Topics {
		if why := outage(broker, topic); why != "" {
			return problemf(api.FeedUnavailable, topic.Name, "the topic %s takes no writes, and holds up the whole feed: %s (%v)", topic.Name, why, err)
		}
	}
	return err
}

// outage says why a topic takes no writes, or returns "".
func outage(broker *sarama.Broker, topic *sarama.TopicMetadata) string {
	if len(topic.Partitions) == 0 {
		return ""
	}
	if i := slices.IndexFunc(topic.Partitions, func(p *sarama.PartitionMetadata) bool { return p.Leader < 0 }); i >= 0 {
		why := fmt.Sprintf("its partition %d has no leader; start the brokers %v", topic.Partitions[i].ID, topic.Partitions[i].Replicas)
		if !topic.IsInternal {
			why += " or, if they are gone for good, delete the topic"
		}
		return why
	}
	worst := slices.MinFunc(topic.Partitions, func(a, b *sarama.PartitionMetadata) int { return len(a.Isr) - len(b.Isr) })
	if len(worst.Isr) >= wantedReplicas {
		return ""
	}
	have, _ := describeOn(broker, &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic.Name, ConfigNames: []string{minInSync}})
	if int64(len(worst.Isr)) >= number(have[minInSync]) {
		return ""
	}
	cure := "lower the topic's " + minInSync
	if behind := without(worst.Replicas, worst.Isr); len(behind) > 0 {
		cure = fmt.Sprintf("start the brokers %v", behind)
	} else if topic.Name == transactionLog {
		cure += ", which it got from the brokers' " + transactionLogInSync
	}
	return fmt.Sprintf("its partition %d has %d replicas in sync and needs %s; %s", worst.ID, len(worst.Isr), have[minInSync], cure)
}
