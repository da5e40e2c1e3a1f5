package kafkaout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/kafka"
)

// surveyCreating surveys the feed's topics, after creating those that are
// missing, and those of the others that exist.
func (s *session) surveyCreating(ctx context.Context, partitions int, others []string) (layout, error) {
	needed := append([]string{s.routing.checkpoints()}, s.routing.topics()...)
	all := topicSet(needed, without(others, s.routing.held))
	found, err := survey(s.client, all)
	missing := func() []string { return slices.DeleteFunc(slices.Clone(needed), found.has) }
	if err != nil || len(missing()) == 0 {
		return found, err
	}
	replicas := cmp.Or(s.config.ReplicationFactor, max(wantedReplicas, found[s.routing.checkpoints()].replicas))
	for _, topic := range missing() {
		if replicas, err = s.createReplicated(topic, partitions, replicas); err != nil {
			return nil, err
		}
	}
	// The brokers learn of a new topic, and take up its partitions, a moment after the controller has answered.
	deadline := time.Now().Add(s.client.Config().Admin.Timeout)
	for pause := (backoff.Backoff{Min: 10 * time.Millisecond, Max: 100 * time.Millisecond}); ; {
		if found, err = survey(s.client, all); err == nil && len(missing()) > 0 {
			err = topicErrorf(missing()[0], "wait for the new topic %s: %w", missing()[0], kafka.ErrNoTopic)
		}
		if codeOf(err) == sarama.ErrNoError || time.Now().After(deadline) || !pause.Sleep(ctx) {
			return found, err
		}
	}
}

// createReplicated settles for fewer replicas only if the cluster has fewer
// brokers, counting those that are down. It returns how many the topic got.
func (s *session) createReplicated(topic string, partitions, replicas int) (int, error) {
	err := s.create(topic, partitions, replicas)
	if code := codeOf(err); s.config.ReplicationFactor > 0 || code != sarama.ErrInvalidReplicationFactor && code != sarama.ErrPolicyViolation {
		return replicas, err
	}
	brokers, countErr := countBrokers(s.client)
	if countErr != nil || brokers >= replicas {
		return replicas, cmp.Or(countErr, err)
	}
	return brokers, s.create(topic, partitions, brokers)
}

// create leaves out as few settings as the brokers let it. A refusal does not
// say which they mind. Those that a promise rests on are insisted on by configure.
func (s *session) create(topic string, partitions, replicas int) (err error) {
	if topic == s.routing.checkpoints() {
		partitions = 1
	}
	wish := s.settingsFor(topic, replicas)
	for _, config := range wish.subsets() {
		switch err = createTopic(s.client, topic, max(partitions, 1), replicas, config); {
		case err == nil && len(config) < len(wish):
			s.config.Logger.Warn("created a Kafka topic without the settings that the brokers refuse", "topic", topic, "wanted", wish.String(), "given", config.String())
			return nil
		case err == nil:
			s.config.Logger.Info("created a Kafka topic", "topic", topic, "partitions", partitions, "replicas", replicas)
			return nil
		case codeOf(err) == sarama.ErrTopicAlreadyExists:
			return nil
		}
		if codeOf(err) != sarama.ErrPolicyViolation && codeOf(err) != sarama.ErrInvalidConfig {
			break
		}
	}
	return topicErrorf(topic, "create the topic %s with %d replicas: %w", topic, replicas, err)
}

func createTopic(client *kafka.Client, topic string, partitions, replicas int, config settings) error {
	detail := &sarama.TopicDetail{NumPartitions: int32(partitions), ReplicationFactor: int16(replicas), ConfigEntries: map[string]*string{}}
	for name, value := range config {
		detail.ConfigEntries[name] = &value
	}
	controller, err := client.Controller()
	if err != nil {
		return fmt.Errorf("find Kafka's controller: %w", err)
	}
	details := map[string]*sarama.TopicDetail{topic: detail}
	reply, err := controller.CreateTopics(sarama.NewCreateTopicsRequest(client.Config().Version, details, client.Config().Admin.Timeout*3/4, false))
	if err != nil {
		return err
	}
	switch result := reply.TopicErrors[topic]; {
	case result == nil:
		return sarama.ErrIncompleteResponse
	case result.Err != sarama.ErrNoError:
		return result
	}
	return nil
}
