package api

import (
	"strings"
	"time"
)

// OwnershipTopic returns the topic of the ownership and membership changes of
// the feed whose main topic is given.
func OwnershipTopic(topic string) string { return topic + ".ownership" }

// CheckpointTopic returns the topic of the checkpoints of the feed whose main topic is given.
func CheckpointTopic(topic string) string { return topic + ".checkpoint" }

// Route sends the keys under a prefix to a topic. The topic "" publishes nothing.
type Route struct {
	Prefix string `json:"prefix"`
	Topic  string `json:"topic"`
	// Compact has Kafka keep the newest record of every key for good.
	Compact bool `json:"compact"`
}

// Routes is a route table, in the order of its prefixes.
type Routes []Route

// Match returns the route with the longest prefix of the key, or the zero Route if there is none.
func (rs Routes) Match(key string) (best Route) {
	for _, r := range rs {
		if len(r.Prefix) > len(best.Prefix) && strings.HasPrefix(key, r.Prefix) {
			best = r
		}
	}
	return best
}

// RouteList answers a question about the routes, or a change to them.
type RouteList struct {
	Revision uint64 `json:"revision"`
	Routes   Routes `json:"routes"`
}

// Offsets gives, for each topic, the next offset of each partition.
type Offsets map[string][]int64

// EventCheckpoint is the type of a Checkpoint.
const EventCheckpoint EventType = "CHECKPOINT"

// Checkpoint is a consistent cut through the feed: the records before its
// offsets are exactly the changes up to its revision.
type Checkpoint struct {
	Type    EventType `json:"type"`
	Cluster string    `json:"cluster"`
	// Epoch changes when offsets from before it lose their meaning.
	Epoch    string `json:"epoch"`
	Revision uint64 `json:"revision"`
	// Time is when Revision was last known to be the newest.
	Time   time.Time `json:"time"`
	Routes Routes    `json:"routes"`
	// Offsets lacks a routed topic for as long as the feed cannot use it.
	Offsets Offsets `json:"offsets"`
	// Markers counts, for each of those offsets, how many just before it hold no
	// committed record. By that a partition that has lost its last record is known.
	Markers Offsets `json:"markers,omitempty"`
	// TopicIDs gives Kafka's id of each topic, by which a recreated one is known.
	TopicIDs map[string]string `json:"topic_ids,omitempty"`
	// StartOffsets gives where each compacted topic starts, by which one that has lost its head is known.
	StartOffsets Offsets `json:"start_offsets,omitempty"`
	// Resync is set on the repeat of a checkpoint that is written as a resync begins.
	Resync *PendingResync `json:"pending_resync,omitempty"`
}

// PendingResync tells a publisher's successor what it must do again. Consumers have no use for it.
type PendingResync struct {
	// Cluster is that of the publisher. In a takeover it is not the checkpoint's.
	Cluster  string   `json:"cluster"`
	Topics   []string `json:"topics"`
	NewEpoch bool     `json:"new_epoch"`
}

// FeedState says what the publisher is doing.
type FeedState string

// The states of the feed.
const (
	FeedOff        FeedState = "off"
	FeedPublishing FeedState = "publishing"
	FeedResyncing  FeedState = "resyncing"
	// FeedThrottled means that the feed goes on, but only as fast as a quota of Kafka's allows.
	FeedThrottled FeedState = "throttled"
	// FeedUnreachable means that Kafka, or the leader, does not answer. The feed catches up by itself.
	FeedUnreachable FeedState = "unreachable"
	// FeedBlocked means that the feed, or one of its topics, waits for an operator.
	FeedBlocked FeedState = "blocked"
)

// FeedStatus is the state of the Kafka feed.
type FeedStatus struct {
	State             FeedState `json:"state"`
	Topic             string    `json:"topic,omitempty"`
	PublishedRevision uint64    `json:"published_revision"`
	// Error is the message of the problem that accounts for the state.
	Error    string        `json:"error"`
	Problems []FeedProblem `json:"problems,omitempty"`
}

// FeedProblem is something that stops, slows or endangers the feed, or one of its topics.
type FeedProblem struct {
	Cause FeedCause `json:"cause"`
	// Topic is "" if the problem is with no topic in particular.
	Topic string `json:"topic,omitempty"`
	// Message names the topic, the cause and the cure.
	Message string `json:"message"`
}

// FeedCause is the kind of a FeedProblem.
type FeedCause string

// The kinds of problem.
const (
	// FeedForeignTopic is a topic that is somebody else's until an operator takes it over.
	FeedForeignTopic FeedCause = "foreign_topic"
	// FeedRefused is a right, a credential or a setting that an operator must change.
	FeedRefused FeedCause = "refused"
	// FeedUnavailable is a broker, a partition or a leader that does not answer.
	FeedUnavailable FeedCause = "unavailable"
	// FeedQuota is a quota that slows the feed.
	FeedQuota FeedCause = "quota"
	// FeedFewReplicas is a topic with fewer replicas than it should have.
	FeedFewReplicas FeedCause = "few_replicas"
)

// Feed is the replicated settings of the Kafka feed.
type Feed struct {
	// Topic is the main topic, after which the others are named. It is "" while the feed is off.
	Topic string
	// Partitions is the number of partitions with which missing data topics are created.
	Partitions int
	// Prefix is that of the route with which the feed was turned on.
	Prefix string
	Routes Routes
}

// KafkaConnection says how to reach Kafka.
type KafkaConnection struct {
	// Brokers lists HOST:PORT of one or more brokers.
	Brokers []string
	// ClientID names the client to the brokers. The default is "tenure".
	ClientID string
	// Timeout bounds each dial and request. The default is 10s.
	Timeout time.Duration

	// The files that these name are read again whenever Tenure connects anew.
	TLS   KafkaTLS
	SASL  KafkaSASL
	OAuth KafkaOAuth
}

// KafkaTLS turns TLS on, if any of its fields is set.
type KafkaTLS struct {
	Enabled bool
	// CAFile holds the authorities of the brokers' certificates, in PEM. The default is the system's.
	CAFile string
	// CertFile and KeyFile hold a client certificate and its key, in PEM.
	CertFile, KeyFile string
}

// KafkaSASL has the client log in, if any of its fields is set.
type KafkaSASL struct {
	// Mechanism is "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512" or "OAUTHBEARER", which takes no user or password.
	Mechanism string
	User      string
	// Password, if it is empty, is what PasswordFile holds, less a final newline.
	Password     string `json:"-"`
	PasswordFile string
}

// String leaves the password out, so that a configuration can be logged.
func (s KafkaSASL) String() string { return "{" + s.Mechanism + " " + s.User + "}" }
