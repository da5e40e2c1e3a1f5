package kafkaout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	cleanupPolicy = "cleanup.policy"
	compactionLag = "min.compaction.lag.ms"
	tombstoneLife = "delete.retention.ms"

	describeConfigsVersion = 2
)

// settings is some of a topic's configuration, under Kafka's names.
type settings map[string]string

// checkpointSettings keep a topic that takes hundreds of transactions a second
// small. Compaction spares the active segment, and keeps the markers of
// transactions for as long as it keeps tombstones.
func checkpointSettings() settings {
	return settings{
		cleanupPolicy: "compact", compactionLag: "0",
		"segment.bytes": strconv.Itoa(4 << 20), tombstoneLife: milliseconds(10 * time.Minute),
	}
}

func compactedSettings() settings {
	return settings{cleanupPolicy: "compact", compactionLag: milliseconds(kafka.CompactionLag), tombstoneLife: milliseconds(kafka.TombstoneLife)}
}

func (c Config) plainSettings() settings {
	s := settings{cleanupPolicy: "delete"}
	if c.Retention > 0 {
		s["retention.ms"] = milliseconds(c.Retention)
	}
	return s
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// surveyCreating surveys the feed's topics, after creating those that are
// missing, and those of the others that exist.
func (s *session) surveyCreating(ctx context.Context, partitions int, others []string) (layout, error) {
	needed := append(s.routing.topics(), s.routing.checkpoints())
	all := topicSet(needed, others)
	found, err := survey(s.client, all)
	missing := func() []string {
		return slices.DeleteFunc(slices.Clone(needed), func(topic string) bool { return len(found[topic].partitions) > 0 })
	}
	if err != nil || len(missing()) == 0 {
		return found, err
	}
	if err := s.create(missing(), partitions); err != nil {
		return nil, err
	}
	// The brokers learn of a new topic, and take up its partitions, a moment after the controller has answered.
	deadline := time.Now().Add(s.client.Config().Admin.Timeout)
	for {
		if found, err = survey(s.client, all); err == nil && len(missing()) > 0 {
			err = fmt.Errorf("wait for the new topic %s: %w", missing()[0], kafka.ErrNoTopic)
		}
		if _, refused := errors.AsType[sarama.KError](err); !refused || time.Now().After(deadline) || !ctxtime.Sleep(ctx, 25*time.Millisecond) {
			return found, err
		}
	}
}

func (s *session) create(topics []string, partitions int) error {
	replicas := s.config.ReplicationFactor
	if replicas == 0 {
		replicas = min(3, len(s.client.Brokers()))
	}
	details := map[string]*sarama.TopicDetail{}
	for _, topic := range topics {
		count, config := max(partitions, 1), s.config.plainSettings()
		if topic == s.routing.checkpoints() {
			count, config = 1, checkpointSettings()
		} else if s.routing.compacts(topic) {
			config = compactedSettings()
		}
		if replicas >= 3 {
			// Otherwise one broker alone could acknowledge a record, and lose it.
			config["min.insync.replicas"] = "2"
		}
		details[topic] = &sarama.TopicDetail{NumPartitions: int32(count), ReplicationFactor: int16(replicas), ConfigEntries: map[string]*string{}}
		for name, value := range config {
			details[topic].ConfigEntries[name] = &value
		}
	}
	controller, err := s.client.Controller()
	if err != nil {
		return fmt.Errorf("find Kafka's controller: %w", err)
	}
	config := s.client.Config()
	reply, err := controller.CreateTopics(sarama.NewCreateTopicsRequest(config.Version, details, config.Admin.Timeout, false))
	if err != nil {
		return fmt.Errorf("create the topics %v: %w", topics, err)
	}
	for topic, result := range reply.TopicErrors {
		if result.Err == sarama.ErrNoError {
			s.config.Logger.Info("created a Kafka topic", "topic", topic, "partitions", details[topic].NumPartitions, "replicas", replicas)
		} else if result.Err != sarama.ErrTopicAlreadyExists {
			return fmt.Errorf("create the topic %s: %w", topic, result)
		}
	}
	return nil
}

func (s *session) configureAll(topics []string, was routing) error {
	for _, topic := range topics {
		if err := s.configure(topic, was); err != nil {
			return err
		}
	}
	return nil
}

// configure suits a topic that may have been made beforehand, or for another
// route, to its use. Only a compacted route depends on that for its promises.
func (s *session) configure(topic string, was routing) error {
	var wish settings
	switch {
	case s.routing.compacts(topic):
		return ensure(s.client, topic, compactedSettings(), compactionLag, tombstoneLife)
	case topic == s.routing.checkpoints():
		wish = checkpointSettings()
	case was.compacts(topic):
		wish = s.config.plainSettings()
	default:
		return nil
	}
	err := ensure(s.client, topic, wish)
	if code, _ := errors.AsType[sarama.KError](err); cureFor(code) != "" {
		s.config.Logger.Warn("could not configure a Kafka topic; do it by hand, or it may keep more than it needs", "topic", topic, "settings", wish, "error", err)
		return nil
	}
	return err
}

// ensure alters a topic only if it must, so that one made right beforehand needs no such right.
// For the settings named as floors, a larger value will do.
func ensure(client *kafka.Client, topic string, want settings, floors ...string) error {
	have, err := describe(client, topic, slices.Collect(maps.Keys(want))...)
	if err != nil {
		return err
	}
	changes := map[string]sarama.IncrementalAlterConfigsEntry{}
	for name, value := range want {
		if have[name] != value && (!slices.Contains(floors, name) || number(have[name]) < number(value)) {
			changes[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	controller, err := client.Controller()
	if err != nil {
		return fmt.Errorf("find Kafka's controller: %w", err)
	}
	reply, err := controller.IncrementalAlterConfigs(&sarama.IncrementalAlterConfigsRequest{
		Resources: []*sarama.IncrementalAlterConfigsResource{{Type: sarama.TopicResource, Name: topic, ConfigEntries: changes}},
	})
	if err == nil && len(reply.Resources) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil {
		err = refusal(sarama.KError(reply.Resources[0].ErrorCode))
	}
	if err != nil {
		return fmt.Errorf("give the topic %s the settings %v: %w", topic, want, err)
	}
	return nil
}

func describe(client *kafka.Client, topic string, names ...string) (settings, error) {
	leader, err := client.Leader(topic, 0)
	if err != nil {
		return nil, fmt.Errorf("find the leader of %s: %w", topic, err)
	}
	reply, err := leader.DescribeConfigs(&sarama.DescribeConfigsRequest{
		Version:   describeConfigsVersion,
		Resources: []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic, ConfigNames: names}},
	})
	if err == nil && len(reply.Resources) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil {
		err = refusal(sarama.KError(reply.Resources[0].ErrorCode))
	}
	if err != nil {
		return nil, fmt.Errorf("read the settings of the topic %s: %w", topic, err)
	}
	found := settings{}
	for _, entry := range reply.Resources[0].Configs {
		found[entry.Name] = entry.Value
	}
	return found, nil
}

// number returns 0 for a setting that is not one.
func number(setting string) int64 {
	n, _ := strconv.ParseInt(setting, 10, 64)
	return n
}

// awaitRoom waits, for at most a minute, until a refused record would fit or the
// routes change. Each attempt before that would only write again all that precedes it.
func awaitRoom(ctx context.Context, conn api.KafkaConnection, src Source, refused *tooLargeError) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := kafka.NewClient(ctx, conn)
	if err != nil {
		return
	}
	defer client.Close()
	const limit = "max.message.bytes"
	for before := routingOf(src.Newest().Feed()); ctxtime.Sleep(ctx, maxPause) && before.equal(routingOf(src.Newest().Feed())); {
		if found, err := describe(client, refused.topic, limit); err == nil && number(found[limit]) >= int64(refused.bytes) {
			return
		}
	}
}
