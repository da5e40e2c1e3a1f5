package kafkaout

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	cleanupPolicy = "cleanup.policy"
	compactionLag = "min.compaction.lag.ms"
	tombstoneLife = "delete.retention.ms"
	minInSync     = "min.insync.replicas"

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

// settingsFor returns what a topic is created with.
func (s *session) settingsFor(topic string, replicas int) settings {
	wish := s.config.plainSettings()
	if topic == s.routing.checkpoints() {
		wish = checkpointSettings()
	} else if s.routing.compacts(topic) {
		wish = compactedSettings()
	} else if s.routing.isGateways(topic) {
		wish = gatewaysSettings()
	}
	if replicas >= 3 {
		// Otherwise one broker alone could acknowledge a record, and lose it.
		wish[minInSync] = "2"
	}
	return wish
}

// subsets returns the settings with every choice of them left out, the fullest first. Each has the cleanup policy.
func (all settings) subsets() []settings {
	subsets := []settings{all}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, with := range subsets {
			if name != cleanupPolicy {
				less := maps.Clone(with)
				delete(less, name)
				subsets = append(subsets, less)
			}
		}
	}
	slices.SortStableFunc(subsets, func(a, b settings) int { return len(b) - len(a) })
	return subsets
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
	case s.routing.isGateways(topic) && !was.names(topic):
		wish = gatewaysSettings()
	case was.compacts(topic):
		wish = s.config.plainSettings()
	}
	// One at a time, so that a setting that the brokers refuse does not take the others with it.
	for name, value := range wish {
		if err := ensure(s.client, topic, settings{name: value}); cureFor(codeOf(err)) != "" {
			s.config.Logger.Warn("a Kafka topic goes without a setting, and may keep more than it needs", "topic", topic, "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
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
	leader, err := leaderOf(client, kafka.Partition{Topic: topic})
	if err != nil {
		return err
	}
	reply, err := leader.IncrementalAlterConfigs(&sarama.IncrementalAlterConfigsRequest{
		Resources: []*sarama.IncrementalAlterConfigsResource{{Type: sarama.TopicResource, Name: topic, ConfigEntries: changes}},
	})
	if err == nil && len(reply.Resources) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil && reply.Resources[0].ErrorCode != 0 {
		err = &sarama.TopicError{Err: sarama.KError(reply.Resources[0].ErrorCode), ErrMsg: &reply.Resources[0].ErrorMsg}
	}
	if err != nil {
		return topicErrorf(topic, "give the topic %s the settings %s: %w", topic, want, err)
	}
	return nil
}

func (all settings) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, name+"="+all[name])
	}
	return strings.Join(pairs, " ")
}

// describe asks a broker that surely knows the topic.
func describe(client *kafka.Client, topic string, names ...string) (settings, error) {
	leader, err := leaderOf(client, kafka.Partition{Topic: topic})
	if err != nil {
		return nil, err
	}
	found, err := describeOn(leader, &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: names})
	if err != nil {
		return nil, topicErrorf(topic, "read the settings of the topic %s: %w", topic, err)
	}
	return found, nil
}

func describeOn(broker *sarama.Broker, resource *sarama.ConfigResource) (settings, error) {
	reply, err := broker.DescribeConfigs(&sarama.DescribeConfigsRequest{Version: describeConfigsVersion, Resources: []*sarama.ConfigResource{resource}})
	if err == nil && len(reply.Resources) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil {
		err = refusal(sarama.KError(reply.Resources[0].ErrorCode))
	}
	if err != nil {
		return nil, err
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
func awaitRoom(ctx context.Context, connector *kafka.Connector, src Source, refused *tooLargeError) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := connector.Connect(ctx)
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
