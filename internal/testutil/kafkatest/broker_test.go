package kafkatest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRecordsSurviveRestarts(t *testing.T) {
	tier.Slow(t)
	checkRestarts(t, Start(t))
}

func TestWithoutJavaTheBrokerIsAStandIn(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CI", "")
	if why, err := Prepare(t.Context()); why == "" || err != nil {
		t.Errorf("Prepare() = %q, %v; want a reason for the stand-in", why, err)
	}
	b := Start(t)
	if b.Real() {
		t.Error("the stand-in claims to be Apache Kafka")
	}
	checkRestarts(t, b)
}

func TestCIRefusesTheStandIn(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CI", "true")
	if _, err := Open(t.Context(), Config{}); !errors.Is(err, errMissingTool) {
		t.Errorf("Open() = %v; want %v", err, errMissingTool)
	}
}

// checkRestarts shows, by the offsets of new records, that the old ones stay.
func checkRestarts(t *testing.T, b *Broker) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	topic := Topic()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.DefaultProduceTopic(topic), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}
	if _, err := create.RequestWith(ctx, client); err != nil {
		t.Fatal(err)
	}
	produce := func(offset int) {
		t.Helper()
		record, err := client.ProduceSync(ctx, kgo.StringRecord("x")).First()
		if err != nil || record.Offset != int64(offset) {
			t.Fatalf("produced at offset %d, %v; want %d", record.Offset, err, offset)
		}
	}

	produce(0)
	b.Kill()
	if b.probe(ctx) == nil {
		t.Fatal("a killed broker still serves")
	}
	if err := b.Restart(); err != nil {
		t.Fatal(err)
	}
	produce(1)
	if err := b.Restart(); err != nil {
		t.Fatal(err)
	}
	produce(2)
}
