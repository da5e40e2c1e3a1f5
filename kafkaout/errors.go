package kafkaout

import (
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

var (
	// errReplan ends a session that has met a possible gap. It is no failure:
	// the next session finds out what there is to do.
	errReplan = errors.New("the routes, the topics or the change log have moved")

	errUnconfirmed = errors.New("this node could not confirm that it leads")
)

// blockedError is a failure that only an operator can cure. Its text says how.
type blockedError string

func (e blockedError) Error() string { return string(e) }

func blocked(format string, args ...any) error { return blockedError(fmt.Sprintf(format, args...)) }

// tooLargeError is a broker's refusal of a single record for its size.
type tooLargeError struct {
	topic, key string
	// bytes is enough for a batch of that record alone.
	bytes int
}

func (e *tooLargeError) Error() string {
	return fmt.Sprintf("Kafka refuses the record for %q as too large for the topic %s; raise that topic's max.message.bytes to at least %d (%d admits any record)",
		e.key, e.topic, e.bytes, api.MaxRecordBytes+batchOverhead+recordOverhead)
}

// diagnose says what the error that ended a session means for the feed, and what cures it.
func diagnose(err error, conn api.KafkaConnection) (api.FeedState, string) {
	_, isBlocked := errors.AsType[blockedError](err)
	_, isTooLarge := errors.AsType[*tooLargeError](err)
	_, isCredential := errors.AsType[*kafka.CredentialError](err)
	if isBlocked || isTooLarge || isCredential {
		return api.FeedBlocked, err.Error()
	}
	code, isRefusal := errors.AsType[sarama.KError](err)
	brokers := strings.Join(conn.Brokers, ",")
	switch cure := cureFor(code); {
	case cure != "":
		return api.FeedBlocked, fmt.Sprintf("%v; %s", err, cure)
	case code == sarama.ErrProducerFenced || code == sarama.ErrInvalidProducerEpoch:
		return api.FeedUnreachable, fmt.Sprintf("another publisher, such as a former leader, has fenced this one (%v); the feed starts again by itself", err)
	case isRefusal || errors.Is(err, errUnconfirmed) || strings.Contains(err.Error(), brokers): // There is nothing to add.
		return api.FeedUnreachable, fmt.Sprintf("%v; the feed retries, and catches up by itself", err)
	}
	return api.FeedUnreachable, fmt.Sprintf("%v; check Kafka at %s, and the feed catches up by itself", err, brokers)
}

// cureFor returns what an operator must do about a refusal, or "" if waiting may be enough.
func cureFor(code sarama.KError) string {
	switch code {
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrClusterAuthorizationFailed:
		return "allow Tenure's Kafka user to Describe, Read and Write the feed's topics, and either create and configure them beforehand or allow Create, DescribeConfigs and AlterConfigs too"
	case sarama.ErrTransactionalIDAuthorizationFailed:
		return "allow Tenure's Kafka user to Describe and Write that transactional id"
	case sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism:
		return "check the Kafka user, password and SASL mechanism"
	case sarama.ErrInvalidReplicationFactor:
		return "lower --kafka-replication-factor, or start more brokers"
	case sarama.ErrPolicyViolation, sarama.ErrInvalidConfig, sarama.ErrInvalidPartitions:
		return "create or configure the topic by hand, with settings that the brokers allow"
	case sarama.ErrMessageSetSizeTooLarge:
		return "raise the topic's segment.bytes to 1048576"
	case sarama.ErrInvalidTopic:
		return "route to a topic with another name"
	case sarama.ErrInvalidTransactionTimeout:
		return fmt.Sprintf("raise the brokers' transaction.max.timeout.ms to %d", transactionTimeout.Milliseconds())
	case sarama.ErrInvalidTimestamp:
		return "set the clocks of this node and of the brokers right"
	case sarama.ErrInvalidRecord:
		return "turn off the brokers' validation of records on the topic"
	case sarama.ErrUnsupportedVersion:
		return "use Kafka 2.8 or later"
	default:
		return ""
	}
}
