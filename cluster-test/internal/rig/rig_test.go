package rig

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestTheFateOfAProcessDecidesTheTest(t *testing.T) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	t.Setenv("TMPDIR", t.TempDir())
	const idle = "echo up; exec sleep 600"
	leave := func(p *Process) { p.WaitLog("up") }
	for _, test := range []struct {
		name, script string
		treat        func(*Process)
		ok           bool
	}{
		{"left running", idle, leave, true},
		{"frozen", idle, (*Process).Freeze, true},
		{"restarted", idle, (*Process).Restart, true},
		{"awaited exit", "exit 3", func(p *Process) { check(p.t, wait.Equal(p.Wait(), 3)) }, true},
		{"unbidden exit", "exit 0", func(p *Process) { <-p.current().Done() }, false},
		{"unclean stop", idle, (*Process).Stop, false},
		{"race", "echo 'WARNING: DATA RACE';" + idle, leave, false},
		{"awaited panic", "echo 'panic: oops'; exit 2", func(p *Process) { p.Wait() }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			var p *Process
			ok := Run(test.name, func(t T) {
				p = Spawn(t, "p", "sh", "-c", test.script)
				test.treat(p)
			})
			if ok != test.ok {
				t.Errorf("passed: %v; want %v", ok, test.ok)
			}
			if _, err := os.Stat(p.log); (err == nil) == ok {
				t.Errorf("the log is to be kept only on failure, but stat says: %v", err)
			}
			if syscall.Kill(p.Pid(), 0) == nil {
				t.Error("the process was left behind")
			}
		})
	}
}

func TestTheConsumerSeesOnlyWhatIsCommitted(t *testing.T) {
	tier.Slow(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*wait.Patience)
	defer cancel()
	broker := kafkatest.Start(t)
	c := New(t, Config{Kafka: broker.Addr(), Faults: true, Program: []string{"unused"}})
	consumer := Consume(t, broker.Addr(), c.Topic)

	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers), kgo.Dialer(c.Net.Dialer("producer").DialContext),
		kgo.TransactionalID(c.Topic), kgo.DefaultProduceTopic(c.Topic))
	check(t, err)
	defer producer.Close()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: c.Topic, NumPartitions: 2, ReplicationFactor: 1}}
	_, err = create.RequestWith(ctx, producer)
	check(t, err)
	if records := consumer.Read(); len(records) > 0 {
		t.Fatalf("an empty topic holds %v", records)
	}

	// The producer was told of the proxy, or its commit would pass by this fault.
	lost := c.Net.LoseReply(faultnet.Link{Plane: faultnet.Kafka, From: "producer", To: KafkaHost}, func(request []byte) bool {
		return kmsg.Key(request[5]) == kmsg.EndTxn
	})
	for i, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		check(t, producer.BeginTransaction())
		check(t, producer.ProduceSync(ctx, kgo.KeyStringRecord("/k", fmt.Sprintf(`{"revision":%d}`, i))).FirstErr())
		check(t, producer.EndTransaction(ctx, commit))
	}
	select {
	case <-lost:
	default:
		t.Error("no reply to a commit was lost")
	}
	consumer.Await("the two commits", func(records []Record) error {
		var revisions []uint64
		for _, r := range records {
			revisions = append(revisions, r.Event.Revision)
		}
		if !slices.Equal(revisions, []uint64{0, 2}) {
			return fmt.Errorf("got revisions %v", revisions)
		}
		return nil
	})
}
