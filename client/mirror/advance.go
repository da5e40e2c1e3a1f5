package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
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
func (s *session) advance(from origin, to api.Checkpoint) (err error) {
	defer func() {
		if err != nil {
			s.ahead.aim(nil) // The cursors may have left the origin, and only success brings it along.
		}
	}()
	d := newDraft(s.View())
	replays, err := s.plan(d, from, to)
	if err != nil {
		return err
	}
	cursors := make([]*kafka.Cursor, len(replays))
	for i, r := range replays {
		cursors[i] = r.cursor
	}
	s.ahead.aim(cursors)
	if err = s.read(replays); errors.Is(err, kafka.ErrOffsetGone) {
		err = s.readAgain(replays, from)
	}
	switch {
	case errors.Is(err, kafka.ErrOffsetGone):
		return fmt.Errorf("%w, so %w", err, errGap)
	case errors.Is(err, kafka.ErrOverQuota) && s.config.Client != nil:
		return fmt.Errorf("%w; until then %w", err, errGap)
	case err != nil:
		return err
	}
	s.warnOfStrays(replays)
	if err := s.verify(replays, to); err != nil {
		return err
	}
	if !slices.Equal(from.Routes, to.Routes) {
		d.dropKeys(func(key string) bool { return !published(to.Routes, s.keys.stored(key)) })
	}

	next := from.movedTo(to)
	next.Topic = s.topic()
	next.notePositions(from, cursors)
	s.show(d, to.Revision, next)
	return nil
}

// sources returns the topics that the mirror takes anything from, under these routes.
func (s *session) sources(routes api.Routes) (sources []source) {
	for _, route := range s.keys.carrying(routes) {
		if !slices.ContainsFunc(sources, func(src source) bool { return src.topic == route.Topic }) {
			sources = append(sources, source{topic: route.Topic, compact: route.Compact})
		}
	}
	if s.config.Ownership {
		sources = append(sources, source{topic: api.OwnershipTopic(s.topic()), ownership: true})
	}
	return sources
}

// newCursor returns a cursor to which all records are urgent but those of other prefixes.
func (s *session) newCursor(src source, p kafka.Partition, offset int64) *kafka.Cursor {
	cursor := kafka.NewCursor(p, offset)
	cursor.Urgent = func(key []byte) bool {
		return src.ownership || !bytes.HasPrefix(key, []byte("/")) || s.keys.has(string(key))
	}
	return cursor
}

// cursorsAt moves the cursors from an origin to a checkpoint that the view already covers.
func (s *session) cursorsAt(from origin, to api.Checkpoint) (cursors []*kafka.Cursor) {
	for _, src := range s.sources(to.Routes) {
		starts := from.offsetsWithin(src, to)
		for i, end := range to.Offsets[src.topic] {
			p := kafka.Partition{Topic: src.topic, Index: int32(i)}
			cursor := s.ahead.byPartition[p]
			if cursor == nil || from.Epoch != to.Epoch || starts == nil || starts[i] > end {
				cursor = s.newCursor(src, p, end)
			}
			cursor.SkipTo(end)
			cursors = append(cursors, cursor)
		}
	}
	return cursors
}

// plan returns a replay for each partition that the mirror takes anything from.
func (s *session) plan(d *draft, from origin, to api.Checkpoint) (replays []*replay, err error) {
	for _, src := range s.sources(to.Routes) {
		ends := to.Offsets[src.topic]
		if len(ends) == 0 {
			return nil, fmt.Errorf("%w: this one has no offsets for %s", errUnusable, src.topic)
		}
		starts := from.offsetsWithin(src, to)
		for i, end := range ends {
			r := &replay{source: src, draft: d, keys: s.keys, to: &to, end: end}
			p := kafka.Partition{Topic: src.topic, Index: int32(i)}
			switch {
			case starts == nil:
				start, err := s.kafka.Start(p)
				if err != nil {
					return nil, err
				}
				r.cursor = s.newCursor(src, p, start)
				r.fromScratch()
			case starts[i] > end:
				return nil, fmt.Errorf("%s has shrunk, so %w", p, errGap)
			case s.ahead.byPartition[p] != nil:
				r.cursor = s.ahead.byPartition[p]
			default:
				r.cursor = s.newCursor(src, p, starts[i])
			}
			if starts != nil && from.lacksKeysOf(src.topic, to.Routes, s.keys) {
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
func (o origin) lacksKeysOf(topic string, routes api.Routes, keys selection) bool {
	if o.Routes == nil || slices.Equal(o.Routes, routes) {
		return false
	}
	borders := slices.Clone(keys.prefixes)
	for _, route := range slices.Concat(o.Routes, routes) {
		borders = append(borders, route.Prefix)
	}
	return slices.ContainsFunc(borders, func(prefix string) bool {
		return keys.has(prefix) && !published(o.Routes, prefix) && routes.Match(prefix).Topic == topic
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
		if err := s.ahead.advance(starved); err != nil {
			return err
		}
	}
}

// readAgain follows a read that met an offset which is gone. That is no gap if only a
// fetch ahead wanted the offset, or if nothing but a commit marker has expired.
func (s *session) readAgain(replays []*replay, from origin) error {
	s.ahead.stop()
	for _, r := range replays {
		passed := from.Passed[r.cursor.String()]
		if r.cursor.Starved(r.end) && r.cursor.Offset() < passed && from.offsetsWithin(r.source, *r.to) != nil {
			start, err := s.kafka.Start(r.cursor.Partition)
			if err != nil {
				return err
			}
			r.cursor.SkipTo(min(start, passed))
		}
	}
	return s.read(replays)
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
