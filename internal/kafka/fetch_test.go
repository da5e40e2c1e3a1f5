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
	"github.com/tenure/tenure/internal/kafkatest"
)

var shared kafkatest.Shared

func TestMain(m *testing.M) {
	defer shared.Close()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, tune ...func(*sarama.Config)) *Client {
	t.Helper()
	c, err := NewClient(t.Context(), api.KafkaConnection{Brokers: []string{shared.Broker(t).Addr()}, Timeout: time.Minute}, tune...)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// writer writes transactions to the checkpoint partition of a feed of its own.
type writer struct {
	sarama.SyncProducer
	t    *testing.T
	feed string
	p    Partition
}

func newWriter(t *testing.T) writer {
	feed := kafkatest.Topic()
	w := writer{t: t, feed: feed, p: CheckpointPartition(feed)}
	c := connect(t, func(config *sarama.Config) {
		config.Net.MaxOpenRequests = 1
		config.Metadata.Retry.Max = 1000
		config.Producer.Retry.Max = 100
		config.Producer.Idempotent, config.Producer.Return.Successes = true, true
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Producer.Transaction.ID = feed
	})
	admin, err := sarama.NewClusterAdminFromClient(c)
	must(t, err)
	must(t, admin.CreateTopic(w.p.Topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))
	w.SyncProducer, err = sarama.NewSyncProducerFromClient(c)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

// begin opens a transaction with these values, and returns the offset after them.
func (w writer) begin(values ...string) (next int64) {
	w.t.Helper()
	must(w.t, w.BeginTxn())
	for _, value := range values {
		_, offset, err := w.SendMessage(&sarama.ProducerMessage{Topic: w.p.Topic, Value: sarama.StringEncoder(value)})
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

func TestRecordsAreThoseCommitted(t *testing.T) {
	w, c := newWriter(t), connect(t)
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

func TestLastCheckpoint(t *testing.T) {
	w, c := newWriter(t), connect(t)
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

func TestAskingCreatesNoTopic(t *testing.T) {
	w, c := newWriter(t), connect(t)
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
