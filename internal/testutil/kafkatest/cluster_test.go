package kafkatest

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// produceAt writes one record through a new client, and checks its offset.
func produceAt(t *testing.T, b *Broker, topic string, offset int64) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.DefaultProduceTopic(topic), kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(wait.Patience))
	must(t, err)
	defer client.Close()
	record, err := client.ProduceSync(t.Context(), kgo.StringRecord("x")).First()
	must(t, errors.Join(err, wait.Equal(record.Offset, offset)))
}

func TestAFrozenBrokerLosesItsPartitionsAndCatchesUp(t *testing.T) {
	tier.Slow(t)
	c, topic := StartCluster(t, Config{Brokers: 3}), Topic()
	must(t, c.CreateTopicOn(topic, nil, []int32{2, 3, 1}))
	produceAt(t, c.Brokers[0], topic, 0)
	must(t, c.Brokers[1].Freeze())
	wait.For(t, "a new leader", func() error {
		leader, err := c.Leader(topic, 0)
		return errors.Join(err, wait.Equal(leader, c.Brokers[2]))
	})
	produceAt(t, c.Brokers[0], topic, 1)
	must(t, c.Brokers[1].Thaw())
	must(t, c.AwaitInSync())
	batches, err := c.Brokers[1].Batches(topic, 0)
	must(t, errors.Join(err, wait.Equal(len(batches), 2)))
	_, err = c.Coordinator("any")
	must(t, err)
}

func TestACutTailIsWrittenAgain(t *testing.T) {
	tier.Slow(t)
	b, topic := StartCluster(t, Config{Defaults: true}).Brokers[0], Topic()
	must(t, b.CreateTopicOn(topic, nil, []int32{1}))
	for offset := range int64(3) {
		produceAt(t, b, topic, offset)
	}
	must(t, b.Stop())
	must(t, b.CutTail(topic, 0, 1))
	must(t, b.Restart())
	produceAt(t, b, topic, 1)
}

func TestTheOldestVersionServes(t *testing.T) {
	tier.Slow(t)
	b, topic := StartCluster(t, Config{Oldest: true}).Brokers[0], Topic()
	must(t, b.CreateTopicOn(topic, nil, []int32{1}))
	must(t, b.SetQuota("slow", ConsumerByteRate, 50000))
	produceAt(t, b, topic, 0)
}
