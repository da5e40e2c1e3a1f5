package kafkaout

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
)

// trap springs on the n-th request, counting from 1, of the given kinds or of any kind.
type trap struct {
	n     int32
	kinds []kmsg.Key
	fate  fate
	// fatal ignores every later request too, as if the process had died.
	fatal bool
	// hold, if set, keeps the request until it is closed, as if the process were frozen.
	hold chan struct{}

	seen    atomic.Int32
	request atomic.Pointer[[]byte]
}

func (t *trap) tap(kind kmsg.Key, request []byte) fate {
	switch {
	case t.fatal && t.sprung():
		return ignored
	case len(t.kinds) > 0 && !slices.Contains(t.kinds, kind), t.seen.Add(1) != t.n:
		return delivered
	}
	t.request.Store(new(slices.Clone(request)))
	if t.hold != nil {
		<-t.hold
	}
	return t.fate
}

func (t *trap) sprung() bool { return t.request.Load() != nil }

// springOr waits until the trap springs or the node has caught up, and reports whether it sprang.
func (t *trap) springOr(n *node) bool {
	n.feed.t.Helper()
	n.feed.eventually("the trap springs or the feed catches up", func() bool { return t.sprung() || n.caughtUp() })
	return t.sprung()
}

// step commits a revision that spans partitions and topics.
func (f *feed) step() {
	r := fmt.Sprint(f.newest().revision)
	f.commit(put("/x"+r, r), put("/y"+r, r), put("/same", r), del("/gone"), worker("w"+r, api.Alive))
}

func TestSurvivesTheLossOfEveryRequest(t *testing.T) {
	t.Parallel()
	for _, lost := range []fate{requestLost, replyLost} {
		for _, fatal := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, leader dies=%t", lost, fatal), func(t *testing.T) {
				t.Parallel()
				f := newFeed(t, 2)
				f.lead().catchUp().stop()
				endLost := false
				for n := int32(1); !endLost; n++ {
					f.step()
					trap := &trap{n: n, fate: lost, fatal: fatal}
					node := f.lead(trap.tap)
					if !trap.springOr(node) {
						// Retries vary the count, so the commit may have slipped by.
						n -= 3
					} else {
						endLost = kmsg.Key((*trap.request.Load())[5]) == kmsg.EndTxn
					}
					f.step()
					if fatal {
						node.stop()
						node = f.lead()
					}
					node.catchUp().stop()
				}
				f.read().exactlyOnce()
			})
		}
	}
}

func TestFirstTransactionIsLost(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	f.populate()
	trap := &trap{n: 1, kinds: []kmsg.Key{kmsg.EndTxn}, fate: requestLost, fatal: true}
	first := f.lead(trap.tap)
	f.eventually("the commit is lost", trap.sprung)
	first.stop()
	f.lead().catchUp()
	f.read().exactlyOnce()
}

// A leader is frozen before one of its requests, and wakes after its successor has published.
func TestZombieIsFenced(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	f.lead().catchUp().stop()
	for _, kind := range []kmsg.Key{kmsg.Metadata, kmsg.InitProducerID, kmsg.Fetch, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn} {
		f.step()
		trap := &trap{n: 1, kinds: []kmsg.Key{kind}, hold: make(chan struct{})}
		wake := sync.OnceFunc(func() { close(trap.hold) })
		defer wake()
		zombie := f.run(cutOff{f.elect(), f.newest()}, trap.tap)
		f.eventually("the leader is frozen before "+kind.Name(), trap.sprung)

		successor := f.lead()
		f.step()
		successor.catchUp()
		wake()
		zombie.awaitState(api.FeedUnreachable, "could not confirm")
		f.step()
		successor.catchUp()
		if zombie.blocker() != "" {
			t.Errorf("frozen before %s, the zombie took its successor for another cluster", kind.Name())
		}
		zombie.stop()
		successor.stop()
	}
	f.read().exactlyOnce()
}

// cutOff is a leader that hears of no further change.
type cutOff struct {
	Source
	view *view
}

func (c cutOff) Newest() View {
	stuck := *c.view
	stuck.superseded = nil
	return &stuck
}

// This is KAFKA-17754: a commit that was given up for lost arrives in the middle of a later transaction.
func TestLateCommitCannotEndTheNextTransaction(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	f.populate()
	lost := &trap{n: 1, kinds: []kmsg.Key{kmsg.EndTxn}, fate: requestLost}
	var replayed atomic.Bool
	n := f.lead(lost.tap, func(kind kmsg.Key, _ []byte) fate {
		if kind != kmsg.Produce || !lost.sprung() || replayed.Swap(true) {
			return delivered
		}
		conn, err := net.Dial("tcp", f.broker.Addr())
		if err == nil {
			defer conn.Close()
			_, err = conn.Write(*lost.request.Load())
		}
		// The reply's length, correlation id, tags and throttle time come before its code.
		reply := make([]byte, 15)
		if err == nil {
			_, err = io.ReadFull(conn, reply)
		}
		if code := sarama.KError(reply[14]); err != nil || code != sarama.ErrProducerFenced && code != sarama.ErrInvalidProducerEpoch {
			t.Errorf("the late commit was not fenced: code %d, %v", code, err)
		}
		return delivered
	})
	n.catchUp()
	if !replayed.Load() {
		t.Error("the commit was not replayed")
	}
	f.read().exactlyOnce()
}

// Were Run to wait for the broker, this test would take the connection's timeout of an hour.
func TestRunReturnsThoughTheBrokerHangs(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.populate()
	for _, kind := range []kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.InitProducerID, kmsg.CreateTopics, kmsg.Produce, kmsg.EndTxn} {
		trap := &trap{n: 1, kinds: []kmsg.Key{kind}, fate: ignored}
		p := New(Config{Kafka: api.KafkaConnection{Brokers: []string{f.broker.Addr()}, Timeout: time.Hour}})
		p.tune = append(p.tune, tap(trap.tap).install)
		n := f.start(p, f.elect())
		f.eventually(kind.Name()+" hangs", trap.sprung)
		n.stop()
	}
	f.lead().catchUp()
	f.read().exactlyOnce()
}

// The quota earns the publisher a wait of days.
func TestRunReturnsThoughTheBrokerThrottles(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.needsApacheKafka()
	f.admin(func(a sarama.ClusterAdmin) error {
		client := sarama.QuotaEntityComponent{EntityType: sarama.QuotaEntityClientID, MatchType: sarama.QuotaMatchExact, Name: f.topic}
		return a.AlterClientQuotas([]sarama.QuotaEntityComponent{client}, sarama.ClientQuotasOp{Key: "producer_byte_rate", Value: 1}, false)
	})
	f.commit(put("/k", strings.Repeat("x", api.MaxValueBytes)))
	conn := f.connection()
	conn.ClientID = f.topic
	n := f.start(New(Config{Kafka: conn}), f.elect())
	f.eventually("the record is sent", func() bool { return f.end(f.topic) > 0 })
	n.stop()
}

// These need a broker to themselves, and take turns at one.
func TestBrokerTrouble(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found=true", "transaction.partition.verification.enable=false", "transaction.max.timeout.ms=60000")
	t.Run("restart", func(t *testing.T) { testRestart(newFeedOn(t, broker, 2), broker) })
	t.Run("hanging transactions", func(t *testing.T) { testHangingTransactions(t, broker) })
	t.Run("lost tail", func(t *testing.T) { testLostTail(t, broker) })
	t.Run("authorization", func(t *testing.T) { testAuthorization(newFeedOn(t, broker, 1)) })
}

func testAuthorization(f *feed) {
	f.needsApacheKafka()
	root, closed := api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/a/", Topic: f.topic + "-closed"}
	allow := func(operation sarama.AclOperation) {
		f.admin(func(a sarama.ClusterAdmin) error {
			return a.CreateACLs([]*sarama.ResourceAcls{{
				Resource: sarama.Resource{ResourceType: sarama.AclResourceTopic, ResourceName: closed.Topic, ResourcePatternType: sarama.AclPatternLiteral},
				Acls:     []*sarama.Acl{{Principal: "User:*", Host: "*", Operation: operation, PermissionType: sarama.AclPermissionAllow}},
			}})
		})
	}
	f.createTopic(closed.Topic, 1, nil)
	allow(sarama.AclOperationRead) // A topic that has any rule allows nothing else.
	f.populate()
	n := f.lead().catchUp()

	f.route(root, closed)
	n.awaitState(api.FeedBlocked, closed.Topic, "Write")
	f.step()
	n.awaitHeld(api.FeedRefused, closed.Topic)
	f.route(root)
	n.catchUp()
	f.read().converges().exactlyOnce(api.OwnershipTopic(f.topic))

	f.route(root, closed)
	n.awaitState(api.FeedBlocked, closed.Topic, "Write")
	allow(sarama.AclOperationWrite)
	n.catchUp()
	f.read().converges()
}

func testRestart(f *feed, broker *kafkatest.Broker) {
	t := f.t
	f.populate()
	first := f.lead().catchUp()
	f.step()
	broker.Kill()
	f.step()
	first.awaitState(api.FeedUnreachable, f.broker.Addr())
	first.stop()

	var log lineCounter
	second := f.start(New(Config{Kafka: f.connection(), Logger: slog.New(slog.NewTextHandler(&log, nil))}), f.elect())
	began := time.Now()
	second.awaitState(api.FeedUnreachable, f.broker.Addr())
	f.churn()
	must(t, broker.Restart())
	second.catchUp()
	f.read().exactlyOnce()
	if lines := log.Load(); lines < 2 || lines > 2+int64(time.Since(began)/reminder) {
		t.Errorf("the outage took %d lines of the log, want one for its start and one for its end", lines)
	}
}

type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(line []byte) (int, error) {
	c.Add(1)
	return len(line), nil
}
