package kafkaout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// transcript is all that a read_committed consumer finds in a feed's topics. It
// is read with another library than the one that wrote it.
type transcript struct {
	*feed
	checkpoints []api.Checkpoint
	records     map[kafka.Partition][]*kgo.Record
}

// read returns the transcript of the topics that the newest checkpoint lists, and of any others.
func (f *feed) read(others ...string) transcript {
	f.t.Helper()
	tr := transcript{feed: f, records: map[kafka.Partition][]*kgo.Record{}}
	f.eventually("a checkpoint of the newest revision can be read", func() bool {
		tr.checkpoints = nil
		for _, r := range f.consume(api.CheckpointTopic(f.topic))[kafka.CheckpointPartition(f.topic)] {
			var checkpoint api.Checkpoint
			must(f.t, json.Unmarshal(r.Value, &checkpoint))
			tr.checkpoints = append(tr.checkpoints, checkpoint)
		}
		return len(tr.checkpoints) > 0 && tr.last().Revision == f.newest().revision && tr.last().Resync == nil
	})
	tr.records = f.consume(append(others, slices.Collect(maps.Keys(tr.last().Offsets))...)...)
	return tr
}

func (f *feed) consume(topics ...string) map[kafka.Partition][]*kgo.Record {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	client, err := kafka.NewClient(ctx, f.connection())
	must(f.t, err)
	defer client.Close()
	found, err := survey(client, topics)
	must(f.t, err)
	ends := map[kafka.Partition]int64{}
	for p, log := range found.partitions(topics...) {
		if log.end > log.start {
			ends[p] = log.end
		}
	}

	consumer, err := kgo.NewClient(kgo.SeedBrokers(f.broker.Addr()), kgo.ConsumeTopics(topics...), kgo.DisableFetchSessions(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableClientMetrics())
	must(f.t, err)
	defer consumer.Close()
	records := map[kafka.Partition][]*kgo.Record{}
	for len(ends) > 0 {
		fetches := consumer.PollFetches(ctx)
		must(f.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			p := kafka.Partition{Topic: r.Topic, Index: r.Partition}
			if !r.Attrs.IsControl() {
				records[p] = append(records[p], r)
			}
			if r.Offset+1 >= ends[p] {
				delete(ends, p)
			}
		})
	}
	return records
}

func (tr transcript) last() api.Checkpoint { return tr.checkpoints[len(tr.checkpoints)-1] }

// events returns a partition's events before an offset.
func (tr transcript) events(p kafka.Partition, before int64) (events []api.Event) {
	for _, r := range tr.records[p] {
		var e api.Event
		if r.Offset < before && json.Unmarshal(r.Value, &e) == nil {
			events = append(events, e)
		}
	}
	return events
}

// find returns the events of a topic that match.
func (tr transcript) find(topic string, match func(api.Event) bool) (found []api.Event) {
	for p := range tr.records {
		if p.Topic == topic {
			found = append(found, slices.DeleteFunc(tr.events(p, 1<<62), func(e api.Event) bool { return !match(e) })...)
		}
	}
	return found
}

// home says where a checkpoint's routes put a record key.
func (tr transcript) home(checkpoint api.Checkpoint, key string) kafka.Partition {
	topic := api.OwnershipTopic(tr.topic)
	if strings.HasPrefix(key, "/") {
		topic = checkpoint.Routes.Match(key).Topic
	}
	if len(checkpoint.Offsets[topic]) == 0 {
		return kafka.Partition{}
	}
	asJava := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return kafka.Partition{Topic: topic, Index: int32(asJava.Partition(&kgo.Record{Key: []byte(key)}, len(checkpoint.Offsets[topic])))}
}

// exactlyOnce checks that there is one epoch, and that the records before each
// checkpoint's offsets are exactly the changes up to its revision. It looks at the given topics, or at all.
func (tr transcript) exactlyOnce(topics ...string) {
	tr.t.Helper()
	want := map[kafka.Partition][]api.Event{}
	for _, e := range slices.Concat(tr.newest().log...) {
		p := tr.home(tr.last(), e.RecordKey())
		want[p] = append(want[p], e)
	}
	if len(want) == 0 {
		tr.t.Fatal("the test made no change")
	}
	if len(topics) == 0 {
		topics = slices.Collect(maps.Keys(tr.last().Offsets))
		tr.oneEpoch()
	}
	for _, topic := range topics {
		for i := range tr.last().Offsets[topic] {
			p := kafka.Partition{Topic: topic, Index: int32(i)}
			if got := tr.events(p, 1<<62); !reflect.DeepEqual(got, want[p]) {
				tr.t.Fatalf("%s does not hold the changes (-want +got):\n%.4000s", p, cmp.Diff(want[p], got))
			}
			changes := slices.DeleteFunc(slices.Clone(tr.records[p]), func(r *kgo.Record) bool { return r.Value == nil })
			for _, checkpoint := range tr.checkpoints {
				for j, r := range changes {
					if e := want[p][j]; string(r.Key) != e.RecordKey() || (r.Offset < checkpoint.Offsets[topic][i]) != (e.Revision <= checkpoint.Revision) {
						tr.t.Fatalf("%s has revision %d under the key %q at offset %d, against %+v", p, e.Revision, r.Key, r.Offset, checkpoint)
					}
				}
			}
		}
	}
}

func (tr transcript) oneEpoch() {
	tr.t.Helper()
	for i, checkpoint := range tr.checkpoints[1:] {
		if before := tr.checkpoints[i]; checkpoint.Epoch != before.Epoch || checkpoint.Revision < before.Revision || checkpoint.Time.Before(before.Time) {
			tr.t.Fatalf("%+v is followed by %+v", before, checkpoint)
		}
	}
}

// converges checks that at each checkpoint of the last epoch, every partition
// gives its share of the state at that revision: to a consumer that follows the
// recipe for a resync, and to one that only folds.
func (tr transcript) converges() transcript {
	tr.t.Helper()
	for _, checkpoint := range tr.checkpoints {
		if checkpoint.Epoch != tr.last().Epoch {
			continue
		}
		whole := tr.newest().stateAt(checkpoint.Revision)
		for topic, offsets := range checkpoint.Offsets {
			if _, read := tr.last().Offsets[topic]; !read {
				continue
			}
			for i, offset := range offsets {
				p := kafka.Partition{Topic: topic, Index: int32(i)}
				want := maps.Clone(whole)
				maps.DeleteFunc(want, func(subject, _ string) bool { return tr.home(checkpoint, strings.SplitN(subject, " ", 2)[1]) != p })
				tr.holds(fmt.Sprintf("%s at revision %d", p, checkpoint.Revision), tr.events(p, offset), want)
			}
		}
	}
	return tr
}

// empty checks that a topic has been cleared out.
func (tr transcript) empty(topic string) {
	tr.t.Helper()
	if len(tr.find(topic, func(e api.Event) bool { return e.Type == api.EventResyncEnd })) == 0 {
		tr.t.Fatalf("%s was not resynced", topic)
	}
	for p := range tr.records {
		if p.Topic == topic {
			tr.holds(p.String(), tr.events(p, 1<<62), state{})
		}
	}
}

func (tr transcript) holds(where string, events []api.Event, want state) {
	tr.t.Helper()
	folded, careful := state{}, state{}
	var seen state
	var begin api.Event
	for _, e := range events {
		folded.fold(e)
		switch {
		case e.Type == api.EventResyncBegin:
			seen, begin = state{}, e
		case e.Resync != (seen != nil) || e.Resync && e.Revision != begin.Revision:
			tr.t.Fatalf("%s: %+v is out of place; the last resync began with %+v", where, e, begin)
		case e.Type == api.EventResyncEnd:
			careful, seen = seen, nil
		case e.Resync:
			seen.fold(e)
		default:
			careful.fold(e)
		}
	}
	if seen != nil {
		tr.t.Fatalf("%s: a resync has no end", where)
	}
	if !maps.Equal(folded, want) || !maps.Equal(careful, want) {
		tr.t.Fatalf("%s (-want +got):\nfolded: %.2000s\nby the recipe: %.2000s", where, cmp.Diff(want, folded), cmp.Diff(want, careful))
	}
}

// resynced checks that just the given topics have had a resync.
func (tr transcript) resynced(want ...string) transcript {
	tr.t.Helper()
	var got []string
	for p := range tr.records {
		if slices.ContainsFunc(tr.events(p, 1<<62), func(e api.Event) bool { return e.Resync }) {
			got = append(got, p.Topic)
		}
	}
	if got = topicSet(got); !slices.Equal(got, topicSet(want)) {
		tr.t.Fatalf("the topics %v were resynced, want %v", got, want)
	}
	return tr
}
