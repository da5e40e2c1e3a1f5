package reports

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// claimKey is the key of the record with which the leader begins the topic. No
// gateway can have that name, so compaction leaves the record first for good.
const claimKey = "_tenure"

// ErrUnclaimed means that the topic is missing, or has never held a record.
var ErrUnclaimed = errors.New("the leader has yet to set it up")

// Topic is the topic of a feed's reports.
type Topic struct {
	Name string
	kafka.Topic
}

// CheckRoutes returns an error if the feed itself publishes to the topic of its reports.
func CheckRoutes(main string, routes api.Routes) error {
	name := api.GatewaysTopic(main)
	if i := slices.IndexFunc(routes, func(r api.Route) bool { return r.Topic == name }); i >= 0 {
		return fmt.Errorf("a route publishes to the topic %s; send that route elsewhere, and then delete the topic", name)
	}
	return nil
}

// Find returns the topic of the feed whose main topic is given. It has no partitions if it is missing.
func Find(client *kafka.Client, main string) (Topic, error) {
	name := api.GatewaysTopic(main)
	found, err := client.Describe(name)
	return Topic{name, found[name]}, err
}

// CheckClaimed returns nil if the topic is Tenure's: if it begins with the leader's claim, or with a report.
func (t Topic) CheckClaimed(client *kafka.Client) error {
	used := false
	for i := range int32(t.Partitions) {
		first, end, err := client.FirstRecord(kafka.Partition{Topic: t.Name, Index: i})
		if err != nil {
			return err
		}
		if used = used || end > 0; first == nil {
			continue
		}
		if _, err := Decode(*first); err == nil || IsClaim(*first) {
			return nil
		}
		break
	}
	if used {
		return fmt.Errorf("the topic %s has been used for something else, so it is left untouched; delete it, and the leader makes it anew", t.Name)
	}
	return fmt.Errorf("the topic %s is not ready: %w", t.Name, ErrUnclaimed)
}

// Claim marks an unused topic as Tenure's.
func (t Topic) Claim(client *kafka.Client) error {
	return client.Append(kafka.Partition{Topic: t.Name}, kafka.Record{Key: []byte(claimKey), Value: []byte(`{"type":"GATEWAYS"}`)})
}

// IsClaim reports whether a record is the one that Claim writes.
func IsClaim(record kafka.Record) bool { return string(record.Key) == claimKey }

// Write sends each record to the partition of its key.
func (t Topic) Write(client *kafka.Client, records ...kafka.Record) error {
	batches := map[int32][]kafka.Record{}
	for _, record := range records {
		i := kafka.PartitionOf(string(record.Key), t.Partitions)
		batches[i] = append(batches[i], record)
	}
	for i, batch := range batches {
		if err := client.Append(kafka.Partition{Topic: t.Name, Index: i}, batch...); err != nil {
			return err
		}
	}
	return nil
}
