package kafkaout

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
)

// A crash loses a commit's markers only now and then. Here they are sent to a
// decoy's topics instead, on a broker that does not verify a transaction's partitions.
func testHangingTransactions(t *testing.T, b broker) {
	const ownership, checkpoint = ".ownership", ".checkpoint"
	decoy := newFeedOn(t, b, 1)
	decoy.needsApacheKafka()
	decoy.lead().catchUp().stop()
	tests := map[string]struct {
		unmarked []string
		commit   fate
		resync   bool
	}{
		"changes hang":                           {[]string{ownership}, replyLost, false},
		"all hangs":                              {[]string{ownership, checkpoint}, replyLost, false},
		"a checkpoint that was recorded hangs":   {[]string{checkpoint}, delivered, false},
		"a checkpoint that nobody knew of hangs": {[]string{checkpoint}, replyLost, true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFeedOn(t, b, 1)
			f.populate()
			f.lead().catchUp().stop()
			f.commit(worker("w", api.Alive))
			var ended atomic.Bool
			first := f.lead(func(kind kmsg.Key, request []byte) fate {
				if ended.Load() {
					return ignored
				}
				if kind == kmsg.EndTxn {
					ended.Store(true)
					return test.commit
				}
				if kind == kmsg.AddPartitionsToTxn {
					divert(request, f, decoy, test.unmarked)
				}
				return delivered
			})
			if test.commit == delivered {
				f.awaitRecord("")
			} else {
				first.awaitState(api.FeedUnreachable, "commit a transaction")
			}
			first.stop()

			f.commit(put("/k", "elsewhere"))
			f.lead().catchUp()
			if tr := f.read().converges(); test.resync {
				tr.resynced(f.topic + ownership).oneEpoch()
			} else {
				tr.exactlyOnce()
			}
		})
	}

	// Here the publisher goes on, and the abort of its next transaction takes the hanging one with it.
	for _, unmarked := range [][]string{{ownership}, {ownership, checkpoint}} {
		t.Run(fmt.Sprint("a commit is undone on ", unmarked), func(t *testing.T) {
			f := newFeedOn(t, b, 1)
			f.populate()
			f.lead().catchUp().stop()
			f.commit(worker("w", api.Alive))
			var ended atomic.Bool
			n := f.lead(func(kind kmsg.Key, request []byte) fate {
				if kind == kmsg.EndTxn {
					ended.Store(true)
				}
				if kind == kmsg.AddPartitionsToTxn && !ended.Load() {
					divert(request, f, decoy, unmarked)
				}
				return delivered
			}).catchUp()
			f.commit(worker("next", api.Alive))
			n.catchUp()
			tr := f.read()
			tr.oneEpoch()
			if slices.Contains(unmarked, checkpoint) {
				tr.exactlyOnce()
				return
			}
			tr.checkpoints = []api.Checkpoint{tr.last()} // Kafka has made the one before untrue.
			tr.converges().resynced(f.topic + ownership)
		})
	}
}

func divert(request []byte, from, to *feed, suffixes []string) {
	for _, suffix := range suffixes {
		copy(request, bytes.ReplaceAll(request, []byte(from.topic+suffix), []byte(to.topic+suffix)))
	}
}
