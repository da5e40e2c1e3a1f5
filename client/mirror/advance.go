package mirror

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// advance replays the records between an origin and a checkpoint onto the view,
// and shows the result.
//
// The origin's offsets may lie before the view's revision. Nothing is skipped
// for that: each key is taken from one partition only, where its last record
// before the checkpoint decides it, so replaying what the view already holds
// does no harm, and the order among partitions does not matter.
func (s *session) advance(from origin, to api.Checkpoint) error {
	d := newDraft(s.View())
	replays, err := s.plan(d, from, to)
	s.cursors = nil // They are about to leave the origin, and only success brings it along.
	if err != nil {
		return err
	}
	if err := s.read(replays); errors.Is(err, kafka.ErrOffsetGone) {
		return fmt.Errorf("%w, so %w", err, errGap)
	} else if err != nil {
		return err
	}
	s.warnOfStrays(replays)
	if err := s.verify(replays, to); err != nil {
		return err
	}
	if !slices.Equal(from.Routes, to.Routes) {
		d.dropKeys(func(key string) bool { return !published(to.Routes, key) })
	}

	s.cursors = make(map[kafka.Partition]*kafka.Cursor, len(replays))
	for _, r := range replays {
		s.cursors[r.cursor.Partition] = r.cursor
	}
	next := from.movedTo(to)
	next.Topic = s.topic()
	s.show(d, to.Revision, next)
	return nil
}

// plan returns a replay for each partition that the mirror takes anything from.
func (s *session) plan(d *draft, from origin, to api.Checkpoint) (replays []*replay, err error) {
	var sources []source
	for _, route := range kafka.Carrying(to.Routes, s.config.Prefix) {
		if !slices.ContainsFunc(sources, func(src source) bool { return src.topic == route.Topic }) {
			sources = append(sources, source{topic: route.Topic, compact: route.Compact})
		}
	}
	if s.config.Ownership {
		sources = append(sources, source{topic: api.OwnershipTopic(s.topic()), ownership: true})
	}
	for _, src := range sources {
		ends := to.Offsets[src.topic]
		if len(ends) == 0 {
			return nil, fmt.Errorf("%w: this one has no offsets for %s", errUnusable, src.topic)
		}
		starts := from.offsetsWithin(src, to)
		for i, end := range ends {
			r := &replay{source: src, draft: d, prefix: s.config.Prefix, to: &to, end: end}
			p := kafka.Partition{Topic: src.topic, Index: int32(i)}
			switch {
			case starts == nil:
				start, err := s.kafka.Start(p)
				if err != nil {
					return nil, err
				}
				r.cursor = kafka.NewCursor(p, start)
				r.fromScratch()
			case starts[i] > end:
				return nil, fmt.Errorf("%s has shrunk, so %w", p, errGap)
			case s.cursors[p] != nil:
				r.cursor = s.cursors[p]
			default:
				r.cursor = kafka.NewCursor(p, starts[i])
			}
			if starts != nil && from.lacksKeysOf(src.topic, to.Routes, s.config.Prefix) {
				r.doubt = "has not restated the keys that were unpublished"
			}
			replays = append(replays, r)
		}
	}
	return replays, nil
}

// offsetsWithin returns the origin's offsets in a topic as the checkpoint
// knows it, or nil if the topic must be read from its start.
func (o origin) offsetsWithin(src source, to api.Checkpoint) []int64 {
	offsets, id := o.Offsets[src.topic], o.TopicIDs[src.topic]
	switch {
	case len(offsets) != len(to.Offsets[src.topic]), id != "" && id != to.TopicIDs[src.topic]:
		return nil
	case src.compact && time.Since(o.AsOf) > kafka.TombstoneLife/2:
		return nil // A key may since have been deleted without trace.
	}
	return offsets
}

// lacksKeysOf reports whether the view leaves out keys that the topic now
// carries. A resync brings them, unless the routes changed back before the
// publisher had seen them change, so that only a snapshot showed it.
func (o origin) lacksKeysOf(topic string, routes api.Routes, prefix string) bool {
	if o.Routes == nil || slices.Equal(o.Routes, routes) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(o.Routes, routes, api.Routes{{Prefix: prefix}}), func(r api.Route) bool {
		return strings.HasPrefix(r.Prefix, prefix) && !published(o.Routes, r.Prefix) && routes.Match(r.Prefix).Topic == topic
	})
}

// read takes every replay to its end, fetching for all of them together.
func (s *session) read(replays []*replay) error {
	for {
		var starved []*kafka.Cursor
		for _, r := range replays {
			for record, ok := r.cursor.Take(r.end); ok; record, ok = r.cursor.Take(r.end) {
				r.apply(record)
			}
			if r.cursor.Starved(r.end) {
				starved = append(starved, r.cursor)
			}
		}
		if len(starved) == 0 {
			return nil
		}
		if err := s.kafka.Advance(starved...); err != nil {
			return err
		}
	}
}

func (s *session) warnOfStrays(replays []*replay) {
	for _, r := range replays {
		if r.strays > 0 {
			s.config.Logger.Warn("skipped records that Tenure did not write", "partition", r.cursor.String(), "records", r.strays)
		}
	}
}

// verify returns nil only if the records that were read are those that the checkpoint covers.
func (s *session) verify(replays []*replay, to api.Checkpoint) error {
	var resynced []string
	for _, r := range replays {
		if r.doubt != "" {
			return fmt.Errorf("%s %s, so %w", r.cursor.Partition, r.doubt, errGap)
		}
		if r.resynced && to.TopicIDs[r.topic] != "" {
			resynced = append(resynced, r.topic)
		}
		if r.compact && time.Since(to.Time) > kafka.CompactionLag/2 {
			if err := s.verifyNothingFollows(r); err != nil {
				return err
			}
		}
	}
	if len(resynced) == 0 {
		return nil
	}
	// A recreated topic starts with a resync, which can fill the old topic's offsets.
	resynced = slices.Compact(resynced)
	topics, err := s.kafka.Describe(resynced...)
	if err != nil {
		return err
	}
	for _, topic := range resynced {
		if topics[topic].ID != to.TopicIDs[topic] {
			return fmt.Errorf("%w: %s has been recreated since the last one", errUnusable, topic)
		}
	}
	return nil
}

// verifyNothingFollows admits an old checkpoint on a compacted topic. Records
// that follow it may be old enough to have displaced some that it covers. If
// there are none, as when the cluster has been down since, it is still whole.
func (s *session) verifyNothingFollows(r *replay) error {
	end, err := s.kafka.StableEnd(r.cursor.Partition)
	if err != nil {
		return err
	}
	for _, err := range s.kafka.Records(r.cursor.Partition, r.end, end) {
		if err != nil {
			return err
		}
		return fmt.Errorf("%w: the last one is so old that compaction may have removed records that it covers", errUnusable)
	}
	return nil
}

func published(routes api.Routes, key string) bool { return routes.Match(key).Topic != "" }
