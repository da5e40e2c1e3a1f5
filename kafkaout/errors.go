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

// problemError is a failure whose cause and cure are known where it arises.
type problemError api.FeedProblem

func (e problemError) Error() string { return e.Message }

func problemf(cause api.FeedCause, topic, format string, args ...any) problemError {
	return problemError{Cause: cause, Topic: topic, Message: fmt.Sprintf(format, args...)}
}

// topicError is a failure that concerns one topic.
type topicError struct {
	topic string
	error
}

func (e topicError) Unwrap() error { return e.error }

func topicErrorf(topic, format string, args ...any) error {
	return topicError{topic, fmt.Errorf(format, args...)}
}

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

// codeOf returns the code with which a broker refused, or ErrNoError if the error is of another kind.
func codeOf(err error) sarama.KError {
	code, _ := errors.AsType[sarama.KError](err)
	return code
}

// refusal returns the code of a reply as an error, or nil if it reports success.
func refusal(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

func isFenced(err error) bool {
	return codeOf(err) == sarama.ErrProducerFenced || codeOf(err) == sarama.ErrInvalidProducerEpoch
}

// diagnose says what the error that ended a session means for the feed, and what cures it.
func diagnose(err error, conn api.KafkaConnection) api.FeedProblem {
	if known, ok := errors.AsType[problemError](err); ok {
		return api.FeedProblem(known)
	}
	about, _ := errors.AsType[topicError](err)
	problem := api.FeedProblem{Cause: api.FeedUnavailable, Topic: about.topic, Message: err.Error()}
	tooLarge, isTooLarge := errors.AsType[*tooLargeError](err)
	_, isCredential := errors.AsType[*kafka.CredentialError](err)
	code, brokers := codeOf(err), strings.Join(conn.Brokers, ",")
	switch {
	case isTooLarge:
		problem.Cause, problem.Topic = api.FeedRefused, tooLarge.topic
	case isCredential:
		problem.Cause = api.FeedRefused
	case cureFor(code) != "":
		problem.Cause, problem.Message = api.FeedRefused, fmt.Sprintf("%v; %s", err, cureFor(code))
	case isFenced(err):
		problem.Message = fmt.Sprintf("another publisher, such as a former leader, has fenced this one (%v); the feed starts again by itself", err)
	case code != sarama.ErrNoError || errors.Is(err, errUnconfirmed) || strings.Contains(err.Error(), brokers): // There is nothing to add.
		problem.Message += "; the feed retries, and catches up by itself"
	default:
		problem.Message += fmt.Sprintf("; check Kafka at %s, and the feed catches up by itself", brokers)
	}
	return problem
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
		return "start the brokers that are down, or ask for fewer replicas with --kafka-replication-factor"
	case sarama.ErrPolicyViolation, sarama.ErrInvalidConfig, sarama.ErrInvalidPartitions:
		return "create or configure the topic by hand, with settings that the brokers allow"
	case sarama.ErrMessageSetSizeTooLarge:
		return "raise the topic's segment.bytes to 1048576"
	case sarama.ErrInvalidTopic:
		return "route to a topic with another name"
	case sarama.ErrInvalidTransactionTimeout:
		return fmt.Sprintf("raise the brokers' transaction.max.timeout.ms to %d", shortTransactionTimeout.Milliseconds())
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
