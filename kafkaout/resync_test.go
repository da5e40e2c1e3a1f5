package kafkaout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// Each gap opens once under a running publisher, and once between two terms.
func TestGapsAreResynced(t *testing.T) {
	t.Parallel()
	const keys, ownership, compacted = "", ".ownership", "-b"
	all := []string{keys, ownership, compacted}
	repartition := func(suffix string) func(*feed) {
		return func(f *feed) {
			f.admin(func(a sarama.ClusterAdmin) error { return a.CreatePartitions(f.topic+suffix, 3, nil, false) })
			f.awaitPartitions(f.topic+suffix, 3)
		}
	}
	tests := map[string]struct {
		open     func(*feed)
		resynced []string
		newEpoch bool
	}{
		"key topic deleted":             {func(f *feed) { f.deleteTopic(f.topic) }, []string{keys}, true},
		"ownership topic deleted":       {func(f *feed) { f.deleteTopic(f.topic + ownership) }, []string{ownership}, true},
		"checkpoint topic deleted":      {func(f *feed) { f.deleteTopic(api.CheckpointTopic(f.topic)) }, all, true},
		"key topic repartitioned":       {repartition(keys), []string{keys}, true},
		"ownership topic repartitioned": {repartition(ownership), []string{ownership}, true},
		"compacted topic loses its head": {func(f *feed) {
			// Kafka deletes records only from a topic whose policy allows it.
			f.configure(f.topic+compacted, cleanupPolicy, "compact,delete")
			f.awaitSettings(f.topic+compacted, settings{cleanupPolicy: "compact,delete"})
			f.admin(func(a sarama.ClusterAdmin) error { return a.DeleteRecords(f.topic+compacted, map[int32]int64{0: 2}) })
		}, []string{compacted}, true},
		"stray key": {func(f *feed) {
			f.intrude(f.topic, "/stray", `{"type":"PUT","key":"/stray","value":"x"}`)
		}, []string{keys}, false},
		"stray junk": {func(f *feed) { f.intrude(f.topic+ownership, "x", "hello") }, []string{ownership}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var feeds []*feed
			var epochs []string
			for _, running := range []bool{true, false} {
				f := newFeed(t, 2)
				f.route(api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/b/", Topic: f.topic + compacted, Compact: true})
				f.populate()
				n := f.lead().catchUp()
				feeds, epochs = append(feeds, f), append(epochs, f.awaitRecord("").Epoch)
				if !running {
					n.stop()
				}
				test.open(f)
				f.churn()
				if !running {
					f.lead()
				}
			}
			for i, f := range feeds {
				var topics []string
				for _, suffix := range test.resynced {
					topics = append(topics, f.topic+suffix)
				}
				if test.newEpoch {
					f.awaitRecord(epochs[i])
				}
				f.awaitRecord("")
				tr := f.read().converges().resynced(topics...)
				if changed := tr.last().Epoch != epochs[i]; changed != test.newEpoch {
					t.Errorf("the epoch changed: %t, want %t", changed, test.newEpoch)
				}
			}
		})
	}
}

func TestIdleFeedNoticesARecreatedTopic(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.commit(put("/k", "v"))
	f.lead().catchUp()
	before := f.awaitRecord("")
	// It is empty before and after, so that only its id tells.
	f.deleteTopic(api.OwnershipTopic(f.topic))
	f.awaitRecord(before.Epoch)
	f.read().converges().resynced(api.OwnershipTopic(f.topic)).exactlyOnce(f.topic)
}

func TestRetentionIsNoGap(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.populate()
	f.lead().catchUp().stop()
	f.lead().catchUp().stop() // Its fence has waited for the markers.
	f.admin(func(a sarama.ClusterAdmin) error { return a.DeleteRecords(f.topic, map[int32]int64{0: f.end(f.topic)}) })
	f.churn()
	f.lead().catchUp()
	f.read().resynced().oneEpoch()
}

func TestCompactionIsNoGap(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.needsApacheKafka()
	f.route(api.Route{Prefix: "/", Topic: f.topic, Compact: true})
	f.commit(put("/k", "first"))
	n := f.lead().catchUp()
	before := f.awaitRecord("")
	topics := []string{f.topic, api.CheckpointTopic(f.topic)}
	for _, topic := range topics {
		for name, value := range (settings{compactionLag: "0", tombstoneLife: "0", "segment.ms": "500", "min.cleanable.dirty.ratio": "0"}) {
			f.configure(topic, name, value)
		}
	}
	f.eventually("the heads of both topics are compacted away", func() bool {
		f.commit(put("/k", "later"))
		n.catchUp()
		time.Sleep(250 * time.Millisecond) // Only the broker's clock brings it closer.
		records := f.consume(topics...)
		return !slices.ContainsFunc(topics, func(topic string) bool { return records[kafka.Partition{Topic: topic}][0].Offset == 0 })
	})
	n.stop()
	f.lead().catchUp()
	if f.read().resynced().last().Epoch != before.Epoch {
		t.Error("the epoch has changed")
	}
}

func TestChangeLogOverflows(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 3)
	f.populate()
	f.lead().catchUp().stop()
	f.churn()
	f.overflow()
	n := f.lead().catchUp()
	// Now under a running publisher, and in one step so that it cannot keep up.
	f.update(func(v *view) { v.revision, v.oldest = v.revision+1, v.revision+1 })
	n.catchUp()
	f.step()
	n.catchUp()

	tr := f.read().converges().resynced(f.topic, api.OwnershipTopic(f.topic))
	tr.oneEpoch()
	if begins := tr.find(f.topic, func(e api.Event) bool { return e.Type == api.EventResyncBegin }); len(begins) != 6 {
		t.Errorf("two resyncs of three partitions began %d times", len(begins))
	}
	for _, e := range tr.find(f.topic, func(e api.Event) bool { return e.Resync && e.Type == api.EventPut }) {
		if item, _ := f.newest().Item(e.Key); e.KeyRevision != item.Revision || e.KeyInfo != item.KeyInfo {
			t.Errorf("%+v was restated as %+v", item, e)
		}
	}
}

func TestKafkaIsAddedLate(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	f.populate()
	f.overflow()
	f.lead().catchUp()
	f.read().converges().resynced(f.topic, api.OwnershipTopic(f.topic))
}

func TestKafkaLosesData(t *testing.T) {
	t.Parallel()
	// A test cannot cut a broker's log short, but it can claim that the log was once longer.
	tests := map[string]func(*feed, api.Checkpoint){
		"checkpoints": func(f *feed, last api.Checkpoint) {
			last.Revision++
			last.Offsets[f.topic][0] += 5
			f.update(func(v *view) { v.recorded = &last })
		},
		"records": func(f *feed, last api.Checkpoint) {
			last.Offsets[f.topic][0] += 5
			value, err := json.Marshal(last)
			must(f.t, err)
			f.intrude(api.CheckpointTopic(f.topic), checkpointKey, string(value))
		},
	}
	for name, lose := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, 1)
			f.populate()
			f.lead().catchUp().stop()
			before := f.read().last()
			lose(f, before)
			f.churn()
			// The first resync dies after it has refilled the topic.
			trap := &trap{n: 2, kinds: []kmsg.Key{kmsg.EndTxn}, fate: requestLost, fatal: true}
			first := f.lead(trap.tap)
			f.eventually("the resync is interrupted", trap.sprung)
			first.stop()
			f.lead().catchUp()
			if f.read().converges().last().Epoch == before.Epoch {
				t.Error("the epoch has not changed")
			}
		})
	}
}

func TestRoutesChange(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	root, tenant, bystander := api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/a/", Topic: f.topic + "-a"}, api.Route{Prefix: "/b/", Topic: f.topic + "-b"}
	f.route(root, bystander)
	f.populate()
	n := f.lead().catchUp()
	deleted := func(tr transcript, topic, key, movedTo string) {
		t.Helper()
		if len(tr.find(topic, func(e api.Event) bool { return e.Type == api.EventDelete && e.Key == key && e.MovedTo == movedTo })) != 1 {
			t.Errorf("%s lacks one DELETE of %s with moved_to %q", topic, key, movedTo)
		}
	}

	n.stop()
	f.route(root, tenant, bystander)
	f.churn()
	n = f.lead().catchUp()
	tr := f.read().converges().resynced(root.Topic, tenant.Topic)
	deleted(tr, root.Topic, "/a/2", tenant.Topic)
	deleted(tr, root.Topic, "/a/1", "")

	tenant.Compact = true
	f.route(root, tenant, bystander)
	n.catchUp()
	f.awaitSettings(tenant.Topic, compactedSettings())

	f.route(root, api.Route{Prefix: "/a/"}, bystander)
	f.commit(put("/a/secret", "hidden"))
	n.catchUp()
	tr = f.read(tenant.Topic).converges()
	tr.empty(tenant.Topic)
	deleted(tr, tenant.Topic, "/a/2", "")
	if _, listed := tr.last().Offsets[tenant.Topic]; listed {
		t.Error("the checkpoint lists a topic that no route names")
	}
	for p, records := range tr.records {
		if slices.ContainsFunc(records, func(r *kgo.Record) bool { return string(r.Key) == "/a/secret" }) {
			t.Errorf("a key that is routed nowhere is in %s", p)
		}
	}

	// A topic that is given up is no longer the feed's concern.
	f.deleteTopic(tenant.Topic)
	n.stop()
	f.step()
	f.lead().catchUp()
	tr = f.read().converges()
	tr.oneEpoch()
	tr.exactlyOnce(bystander.Topic, api.OwnershipTopic(f.topic))
}

func TestRouteCeasesToBeCompacted(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.route(api.Route{Prefix: "/", Topic: f.topic, Compact: true})
	f.populate()
	n := f.lead().catchUp()
	f.route(api.Route{Prefix: "/", Topic: f.topic})
	n.catchUp()
	f.awaitSettings(f.topic, settings{cleanupPolicy: "delete"})
	f.read().converges().resynced(f.topic)
}

// The route that began the resync is gone by the next term, and with it every other sign of the topic.
func TestInterruptedResyncStartsAgain(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	root, tenant := api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/big/", Topic: f.topic + "-big"}
	f.populate()
	f.commit(put("/big/moves", "v"))
	f.lead().catchUp().stop()
	f.route(root, tenant)
	for i := range 12 {
		f.commit(put(fmt.Sprint("/big/", i), strings.Repeat("x", maxTransactionBytes/10)))
	}
	trap := &trap{n: 3, kinds: []kmsg.Key{kmsg.EndTxn}, fate: ignored}
	first := f.lead(trap.tap)
	f.eventually("the resync is half done", trap.sprung)
	first.awaitState(api.FeedResyncing)
	first.stop()

	for i := range 12 {
		f.commit(del(fmt.Sprint("/big/", i)))
	}
	f.route(root)
	f.lead().catchUp()
	tr := f.read(tenant.Topic).converges().resynced(root.Topic, tenant.Topic)
	if len(tr.find(tenant.Topic, func(e api.Event) bool { return e.Type == api.EventPut })) == 0 {
		t.Error("the first resync committed nothing")
	}
	tr.empty(tenant.Topic)
	tr.oneEpoch()
	tr.exactlyOnce(api.OwnershipTopic(f.topic))
}

func TestResyncSurvivesTheLossOfEveryWrite(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 2)
	f.populate()
	f.lead().catchUp().stop()
	for _, kind := range []kmsg.Key{kmsg.Produce, kmsg.EndTxn} {
		for _, lost := range []fate{requestLost, replyLost} {
			for n := range int32(2) {
				f.commit(del(fmt.Sprint("/x", f.newest().revision-2)))
				f.step()
				f.overflow()
				trap := &trap{n: n + 1, kinds: []kmsg.Key{kind}, fate: lost, fatal: true}
				first := f.lead(trap.tap)
				first.awaitState(api.FeedUnreachable, errCut.Error())
				first.stop()
				f.lead().catchUp().stop()
			}
		}
	}
	f.read().converges().oneEpoch()
}
