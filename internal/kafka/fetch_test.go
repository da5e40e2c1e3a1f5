package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
)

// These share one broker, whose cleaner is eager.
func TestAgainstABroker(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := kafkatest.Start(t, "log.cleaner.backoff.ms=50")
	for name, test := range map[string]func(*testing.T, writer, *Client){
		"records are those committed": testRecordsAreThoseCommitted,
		"last checkpoint":             testLastCheckpoint,
		"asking creates no topic":     testAskingCreatesNoTopic,
		"compacted":                   testCompacted,
	} {
		t.Run(name, func(t *testing.T) { test(t, newWriter(t, broker), connect(t, broker)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, broker *kafkatest.Broker, tune ...func(*sarama.Config)) *Client {
	t.Helper()
	c, err := NewClient(t.Context(), api.KafkaConnection{Brokers: []string{broker.Addr()}, Timeout: time.Minute}, tune...)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// writer writes transactions to the checkpoint partition of a feed of its own.
type writer struct {
	sarama.SyncProducer
	t      *testing.T
	broker *kafkatest.Broker
	feed   string
	p      Partition
}

func newWriter(t *testing.T, broker *kafkatest.Broker) writer {
	feed := kafkatest.Topic()
	w := writer{t: t, broker: broker, feed: feed, p: CheckpointPartition(feed)}
	config := connect(t, broker, func(config *sarama.Config) {
		config.Metadata.AllowAutoTopicCreation = false
		config.Metadata.Retry.Backoff = 25 * time.Millisecond
		config.Net.MaxOpenRequests = 1
		config.Metadata.Retry.Max = 1000
		config.Producer.Retry.Max = 100
		config.Producer.Idempotent, config.Producer.Return.Successes = true, true
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Producer.Transaction.ID = feed
	}).Config()
	must(t, broker.CreateTopicOn(w.p.Topic, nil, []int32{broker.ID}))
	var err error
	w.SyncProducer, err = sarama.NewSyncProducer([]string{broker.Addr()}, config)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

// begin opens a transaction with these values, and returns the offset after them.
func (w writer) begin(values ...string) (next int64) {
	w.t.Helper()
	must(w.t, w.BeginTxn())
	for _, value := range values {
		_, offset, err := w.SendMessage(&sarama.ProducerMessage{Topic: w.p.Topic, Key: sarama.StringEncoder("key"), Value: sarama.StringEncoder(value)})
		must(w.t, err)
		next = offset + 1
	}
	return next
}

func values(t *testing.T, c *Client, p Partition, from, to int64) (found []string) {
	t.Helper()
	for record, err := range c.Records(p, from, to) {
		must(t, err)
		found = append(found, strings.TrimRight(string(record.Value), " "))
	}
	return found
}

func testRecordsAreThoseCommitted(t *testing.T, w writer, c *Client) {
	// These make each transaction span several fetches.
	large := func(name string) string { return name + strings.Repeat(" ", partitionFetchBytes*2/3) }
	w.begin("a", large("b"), large("c"))
	must(t, w.CommitTxn())
	w.begin("x", large("y"), large("z"))
	must(t, w.AbortTxn())
	w.begin("d", "e")
	must(t, w.CommitTxn())
	end := w.begin("x") + 1
	must(t, w.AbortTxn())

	all := []string{0: "a", "b", "c", 8: "d", "e"} // By offset; a marker follows each transaction.
	for from := range end {
		want := slices.DeleteFunc(slices.Clone(all[min(int(from), len(all)):]), func(v string) bool { return v == "" })
		if got := values(t, c, w.p, from, end); !slices.Equal(got, want) {
			t.Errorf("from offset %d: %q, want %q", from, got, want)
		}
	}
	if got := values(t, c, w.p, 1, 9); !slices.Equal(got, []string{"b", "c", "d"}) {
		t.Errorf("offsets 1 to 8: %q", got)
	}
	if err := c.Fetch(NewCursor(w.p, end+100)); !errors.Is(err, ErrOffsetGone) {
		t.Errorf("past the end: %v", err)
	}
}

func testLastCheckpoint(t *testing.T, w writer, c *Client) {
	checkpoint := func(revision int) string {
		return strings.Replace(goodCheckpoint, "57", fmt.Sprint(revision), 1)
	}
	w.begin(checkpoint(1))
	if last, _, err := c.LastCheckpoint(w.feed); last != nil || err != nil {
		t.Errorf("before any commit: %+v, %v", last, err)
	}
	must(t, w.CommitTxn())
	w.begin(checkpoint(2))
	must(t, w.CommitTxn())
	w.begin(slices.Repeat([]string{checkpoint(3)}, 80)...)
	must(t, w.AbortTxn())
	open := w.begin("junk") - 1

	last, next, err := c.LastCheckpoint(w.feed)
	if err != nil || last.Revision != 2 || next != open {
		t.Errorf("behind an aborted and an open transaction: %+v, %d, %v; want revision 2 and offset %d", last, next, err, open)
	}
	must(t, w.CommitTxn())
	values(t, c, w.p, open, open+1)
	if _, _, err := c.LastCheckpoint(w.feed); !errors.Is(err, ErrNotCheckpoint) {
		t.Errorf("behind a stray record: %v", err)
	}
}

func testAskingCreatesNoTopic(t *testing.T, w writer, c *Client) {
	w.begin("a")
	must(t, w.CommitTxn())
	if _, _, err := c.LastCheckpoint("missing"); !errors.Is(err, ErrNoTopic) {
		t.Errorf("LastCheckpoint = %v", err)
	}
	topics, err := c.Describe(w.p.Topic, "missing.checkpoint")
	if found := topics[w.p.Topic]; err != nil || len(topics) != 1 || found.Partitions != 1 || found.ID == "" {
		t.Errorf("Describe = %v, %v", topics, err)
	}
}

func testCompacted(t *testing.T, w writer, c *Client) {
	if !w.broker.Real() {
		t.Skip("only Apache Kafka compacts as Apache Kafka does")
	}
	admin, err := sarama.NewClusterAdmin([]string{w.broker.Addr()}, c.Config())
	must(t, err)
	defer admin.Close()
	set := func(value string) sarama.IncrementalAlterConfigsEntry {
		return sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
	}
	must(t, admin.IncrementalAlterConfig(sarama.TopicResource, w.p.Topic, map[string]sarama.IncrementalAlterConfigsEntry{
		"cleanup.policy": set("compact"), "segment.ms": set("1"), "min.cleanable.dirty.ratio": set("0"), "delete.retention.ms": set("0"),
	}, false))
	w.begin("displaced")
	must(t, w.CommitTxn())

	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		w.begin("aborted")
		must(t, w.AbortTxn())
		end := w.begin("newest")
		must(t, w.CommitTxn())
		found := values(t, c, w.p, 0, end)
		if slices.Contains(found, "aborted") || found[len(found)-1] != "newest" {
			t.Fatalf("the topic reads as %q", found)
		}
		if found[0] != "displaced" && end > 40 {
			// A reader takes a later start to mean that keys were lost.
			if start, err := c.Start(w.p); start != 0 || err != nil {
				t.Errorf("compaction moved the start to %d, %v", start, err)
			}
			return
		}
	}
	t.Fatal("the topic was never compacted")
}

func TestContextCutsASilentBroker(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	c, err := NewClient(ctx, api.KafkaConnection{Brokers: []string{silent.Addr().String()}, Timeout: time.Hour})
	must(t, err)
	defer c.Close()

	failed := make(chan error)
	go func() {
		_, err := c.Describe("any")
		failed <- err
	}()
	conn, err := silent.Accept()
	must(t, err)
	defer conn.Close()
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("Describe = %v", err)
	}
}

// This guards the private field of sarama's that endOfEmptyBatches reads.
func TestCursorPassesBatchesThatCompactionEmptied(t *testing.T) {
	p := Partition{Topic: "compacted"}
	reply := &sarama.FetchResponse{Version: fetchVersion}
	reply.AddError(p.Topic, p.Index, sarama.ErrNoError)
	reply.GetBlock(p.Topic, p.Index).RecordsSet = []*sarama.Records{
		{RecordBatch: &sarama.RecordBatch{Version: 2, FirstOffset: 5, LastOffsetDelta: 4}},
	}
	broker := sarama.NewMockBroker(t, 1)
	defer broker.Close()
	broker.SetHandlerByMap(map[string]sarama.MockResponse{
		"MetadataRequest": sarama.NewMockMetadataResponse(t).SetBroker(broker.Addr(), 1).SetLeader(p.Topic, p.Index, 1),
		"FetchRequest":    sarama.NewMockWrapper(reply),
	})
	c, err := NewClient(t.Context(), api.KafkaConnection{Brokers: []string{broker.Addr()}},
		func(config *sarama.Config) { config.ApiVersionsRequest = false })
	must(t, err)
	defer c.Close()

	cursor := NewCursor(p, 5)
	if err := c.Fetch(cursor); err != nil || cursor.Offset() != 10 {
		t.Errorf("Fetch = %v, and left the cursor at %d, want 10", err, cursor.Offset())
	}
}
