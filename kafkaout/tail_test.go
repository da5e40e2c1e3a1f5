package kafkaout

import (
	"bytes"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
)

// A broker loses a partition's last transaction, of one record, while the next is
// in flight. What that one leaves behind makes the partition as long as it was.
func testLostTail(t *testing.T, broker *kafkatest.Broker) {
	tests := map[string]struct {
		// idle has the checkpoint step past the lost marker, and lands has the next record reach the broker.
		idle, lands bool
	}{
		"a marker refills it":             {},
		"a record and a marker refill it": {idle: true, lands: true},
	}
	// They share one power cut.
	type victim struct {
		*feed
		node   *node
		offset int64
		// request is the Produce that was in flight.
		request []byte
	}
	victims := map[string]*victim{}
	for name, test := range tests {
		v := &victim{feed: newFeedOn(t, broker, 1)}
		v.needsApacheKafka()
		victims[name] = v
		v.populate()
		var armed atomic.Bool
		var held atomic.Pointer[[]byte]
		v.node = v.lead(func(kind kmsg.Key, request []byte) fate {
			if kind == kmsg.Produce && bytes.Contains(request, []byte("/next")) && !armed.Swap(true) {
				held.Store(new(slices.Clone(request)))
			}
			if armed.Load() {
				return requestLost
			}
			return delivered
		}).catchUp()
		v.commit(put("/lost", "1"))
		v.node.catchUp()
		records := v.read().records[kafka.Partition{Topic: v.topic}]
		v.offset = records[len(records)-1].Offset
		if test.idle {
			v.eventually("the checkpoint is past the marker", func() bool { return v.awaitRecord("").Offsets[v.topic][0] == v.offset+2 })
		}
		v.commit(put("/next", "1"))
		v.eventually("the next transaction is in flight", func() bool { return held.Load() != nil })
		v.node.stop()
		v.request = *held.Load()
	}

	broker.Kill()
	for _, v := range victims {
		must(t, broker.CutTail(v.topic, 0, v.offset))
	}
	must(t, broker.Restart())

	for name, v := range victims {
		if tests[name].lands {
			v.deliver(v.request)
			if end := v.end(v.topic); end != v.offset+1 {
				t.Fatalf("the record in flight did not take the offset %d: the partition ends at %d", v.offset, end)
			}
		}
		v.lead().catchUp()
		tr := v.read()
		tr.checkpoints = []api.Checkpoint{tr.last()} // Kafka has made those before untrue.
		tr.converges().resynced(v.topic)
	}
}

// deliver sends a Produce request with the sequence that the cut partition expects, as if the producer had begun again.
func (f *feed) deliver(request []byte) {
	f.t.Helper()
	const headerBytes = 4 + 2 + 2 + 4 + 2 + len("tenure") + 1
	produce := kmsg.ProduceRequest{Version: produceVersion}
	must(f.t, produce.ReadFrom(request[headerBytes:]))
	produce.Topics = slices.DeleteFunc(produce.Topics, func(topic kmsg.ProduceRequestTopic) bool { return topic.Topic != f.topic })
	var batch kmsg.RecordBatch
	partition := &produce.Topics[0].Partitions[0]
	must(f.t, batch.ReadFrom(partition.Records))
	batch.FirstSequence--
	const checksummedFrom = 21
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[checksummedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	partition.Records = batch.AppendTo(nil)

	conn, err := net.Dial("tcp", f.broker.Addr())
	must(f.t, err)
	defer conn.Close()
	_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &produce, 1))
	must(f.t, err)
	_, err = io.ReadFull(conn, make([]byte, 4))
	must(f.t, err)
}
