package check

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// completeFeed holds if each checkpoint is a true cut: since the one before, every
// partition has exactly its share of the change log, in order, or else ends in a
// whole resync. Each resync needs a cause that the run gave it. Where Kafka has lost
// committed records, the next checkpoint must follow a resync.
func completeFeed(h *history.History) (records int, _ error) {
	f := feed{log: h.End.Changes, main: h.Feed.Topic, excuses: h.Intents, partitions: map[place]*partition{}}
	for _, r := range h.Feed.Records {
		p := f.partition(place{r.Topic, r.Partition})
		p.unread = append(p.unread, r)
		if key := r.Event.RecordKey(); key != "" && key != r.Key {
			return 0, fmt.Errorf("%s has the record key %q", spell(r.Event), r.Key)
		}
	}
	for i, checkpoint := range h.Feed.Checkpoints {
		if checkpoint.Resync != nil {
			continue // It repeats the one before.
		}
		f.losses = slices.DeleteFunc(slices.Clone(h.Feed.Losses), func(l history.Loss) bool { return l.Checkpoints <= i })
		n, err := f.advance(checkpoint)
		if err != nil {
			return 0, fmt.Errorf("between the checkpoints of revisions %d and %d: %w", f.last.Revision, checkpoint.Revision, err)
		}
		records, f.last = records+n, checkpoint
	}
	if f.last.Revision < h.End.Settled {
		return 0, fmt.Errorf("the feed ends at revision %d, short of %d", f.last.Revision, h.End.Settled)
	}
	for at, p := range f.partitions {
		for _, r := range p.unread {
			if !r.Event.Resync && r.Event.Revision <= f.last.Revision {
				return 0, fmt.Errorf("%v has %s past the last checkpoint", at, spell(r.Event))
			}
		}
	}
	return records, nil
}

// feed is a consumer that has read up to a checkpoint.
type feed struct {
	log        changeLog
	main       string
	excuses    excuses
	last       api.Checkpoint
	partitions map[place]*partition
	// losses are those that came after the checkpoint that is being read.
	losses []history.Loss
}

type place struct {
	topic     string
	partition int
}

type partition struct {
	unread []history.Record
	offset int64
	// held is what the records lead to, for a consumer that ignores the marks of a resync.
	held *state
	// gap is set while records are lost, and no resync has made up for them.
	gap bool
}

func (f *feed) partition(at place) *partition {
	if f.partitions[at] == nil {
		f.partitions[at] = &partition{held: newState()}
	}
	return f.partitions[at]
}

// advance reads on to the next checkpoint.
func (f *feed) advance(next api.Checkpoint) (records int, _ error) {
	if next.Revision < f.last.Revision {
		return 0, errors.New("the revision goes back")
	}
	changes := f.log.between(f.last.Revision, next.Revision)
	for _, e := range changes {
		if at := f.place(next, e); at.topic != "" && at.partition < 0 {
			return 0, fmt.Errorf("the checkpoint has no offsets for %s", at.topic)
		}
	}
	resynced := false
	for _, topic := range slices.Sorted(maps.Keys(next.Offsets)) {
		for i, end := range next.Offsets[topic] {
			at := place{topic, i}
			p, kept := f.partition(at), f.kept(at)
			events, err := p.read(min(end, kept))
			share := changes.where(func(e api.Event) bool { return f.place(next, e) == at })
			restates := slices.ContainsFunc(events, func(e api.Event) bool { return e.Resync })
			switch {
			case err != nil:
			case end > kept && (restates || p.gap):
				p.gap = true
			case end > kept:
				p.gap, err = len(events) < len(share), share[:min(len(events), len(share))].differsFrom(events)
			case restates:
				resynced, p.gap, err = true, false, f.checkResync(next, at, events)
			case p.gap:
				err = errors.New("Kafka has lost records, and no resync follows") //nolint:staticcheck // a name
			default:
				err = share.differsFrom(events)
			}
			if err == nil && end <= kept && (resynced || !slices.Equal(next.Routes, f.last.Routes)) {
				err = itemsDiffer(p.held.items, f.share(next, at))
			}
			if err != nil {
				return 0, fmt.Errorf("on partition %d of %s, %w", i, topic, err)
			}
			records += len(events)
		}
	}
	if resynced && !f.excuses.use(history.Resynced, "", api.EntityID{}, next.Revision) {
		return 0, errors.New("there is a resync, though the changes could have been replayed")
	}
	return records, nil
}

// kept returns the offset from which on a partition's records were lost later.
func (f *feed) kept(at place) int64 {
	offset := int64(math.MaxInt64)
	for _, l := range f.losses {
		if (place{l.Topic, l.Partition}) == at {
			offset = min(offset, l.Offset)
		}
	}
	return offset
}

func (p *partition) read(end int64) (events []api.Event, _ error) {
	if end < p.offset {
		return nil, fmt.Errorf("the offset goes back from %d to %d", p.offset, end)
	}
	for p.offset = end; len(p.unread) > 0 && p.unread[0].Offset < end; p.unread = p.unread[1:] {
		events = append(events, p.unread[0].Event)
	}
	p.held.apply(events...)
	return events, nil
}

// checkResync judges records that hold a resync. Those before its last beginning
// are what publishers left who were interrupted.
func (f *feed) checkResync(next api.Checkpoint, at place, events []api.Event) error {
	begin := 0
	for i, e := range events {
		if e.Type == api.EventResyncBegin {
			begin = i
		}
	}
	left := changeLog(events[:begin]).where(func(e api.Event) bool { return !e.Resync })
	replayable := f.log.between(f.last.Revision, math.MaxUint64)
	for _, e := range left {
		i := slices.IndexFunc(replayable, func(c api.Event) bool { return c.Revision == e.Revision && spell(c) == spell(e) })
		if i < 0 {
			return fmt.Errorf("%s is repeated, out of order or false", spell(e))
		}
		replayable = replayable[i+1:]
	}

	resync := events[begin:]
	if resync[0].Type != api.EventResyncBegin || resync[len(resync)-1].Type != api.EventResyncEnd {
		return errors.New("a resync is not enclosed by its marks")
	}
	restated := newState()
	for _, e := range resync {
		if !e.Resync || e.Revision != next.Revision {
			return fmt.Errorf("%s is inside the resync of revision %d", spell(e), next.Revision)
		}
		restated.apply(e)
	}
	return itemsDiffer(restated.items, f.share(next, at))
}

// share returns the items that belong on a partition at a checkpoint.
func (f *feed) share(c api.Checkpoint, at place) map[string]api.Item {
	items := f.log.at(c.Revision).items
	maps.DeleteFunc(items, func(key string, _ api.Item) bool { return f.place(c, api.Event{Key: key}) != at })
	return items
}

// place returns where an event belongs. The partition is -1 if the checkpoint does not know the topic.
func (f *feed) place(c api.Checkpoint, e api.Event) place {
	topic := api.OwnershipTopic(f.main)
	if e.Key != "" {
		topic = c.Routes.Match(e.Key).Topic
	}
	partitions := len(c.Offsets[topic])
	if partitions == 0 {
		return place{topic, -1}
	}
	asJavaDoes := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return place{topic, asJavaDoes.Partition(&kgo.Record{Key: []byte(e.RecordKey())}, partitions)}
}
