package fsm

import (
	"cmp"
	"iter"
	"sort"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/ownership"
)

// changeLog is the recent revisions. It serves watches and Kafka.
type changeLog struct {
	revisions fifo[revision] // those without events are left out
	floor     uint64         // every revision above it is kept
	erased    uint64         // the last revision with a value that has been forgotten
	bytes     int64
}

// revision holds changes to keys, or ownership events, never both.
type revision struct {
	number  uint64
	time    int64
	by      *attribution // of its changes to keys
	changes []change
	events  []api.Event
}

// What a revision, a version and an event count for beside their text: roughly
// their size in memory. Replicas trim by these, so they are part of the format.
const (
	revisionOverhead = 96
	versionOverhead  = 96
	eventOverhead    = 288
)

func (r *revision) size() int64 {
	size := revisionOverhead + len(r.by.get().message)
	for _, c := range r.changes {
		for _, v := range []*version{c.before, c.after} {
			if v != nil {
				size += versionOverhead + len(v.key) + len(v.value)
			}
		}
	}
	for i := range r.events {
		size += eventOverhead + len(r.events[i].EntityID)
	}
	return int64(size)
}

// event returns the revision's i-th change to a key.
func (r *revision) event(i int) api.Event {
	c := r.changes[i]
	e := api.Event{Type: api.EventDelete, Key: c.key(), Revision: r.number, Index: i, Time: timeOf(r.time)}
	if c.after != nil {
		e.Type, e.Value, e.KeyInfo = api.EventPut, c.after.value, c.after.info()
	}
	return e
}

func (l *changeLog) append(r *revision) {
	l.revisions.push(*r)
	l.bytes += r.size()
}

// trimLog keeps the newest ChangeLogBytes, less what has been erased, and what Kafka has
// not yet received up to ChangeLogMaxBytes. The newest revision stays, however large.
func (s *state) trimLog() {
	for s.log.revisions.len > 0 {
		oldest := s.log.revisions.at(0)
		surplus := s.log.bytes > s.settings.ChangeLogBytes && s.log.revisions.len > 1
		if !surplus && oldest.number > s.log.erased {
			return
		}
		unpublished := s.feed != nil && oldest.number > s.checkpoint.GetRevision()
		if unpublished && s.log.bytes <= s.settings.ChangeLogMaxBytes {
			return
		}
		if s.format == 1 {
			s.unrecord(oldest)
		}
		size := oldest.size()
		s.log.floor, s.log.bytes = oldest.number, s.log.bytes-size
		s.log.revisions.drop(size)
	}
}

func errCompacted(revision, oldest uint64) error {
	return compacted(oldest, "revision %d is no longer kept; the oldest available is %d", revision, oldest)
}

// since yields the revisions after the given one, or fails if some are gone.
func (l *changeLog) since(after uint64) (iter.Seq[*revision], error) {
	if after < l.floor {
		return nil, errCompacted(after, l.floor)
	}
	return l.revisions.from(sort.Search(l.revisions.len, func(i int) bool { return l.revisions.at(i).number > after })), nil
}

// Changes yields every event after a revision, one whole revision at a time.
// It fails with api.ErrCompacted below Oldest.
func (v *View) Changes(after uint64) (iter.Seq[[]api.Event], error) {
	return v.eventsSince(after, func(r *revision) []api.Event {
		if r.changes == nil {
			return r.events
		}
		events := make([]api.Event, len(r.changes))
		for i := range events {
			events[i] = r.event(i)
		}
		return events
	})
}

// Watched is Changes for the events that a watch selects. The caller may change
// them, but the next revision's take their place in the slice.
func (v *View) Watched(w api.Watch, after uint64) (iter.Seq[[]api.Event], error) {
	var events []api.Event
	return v.eventsSince(after, func(r *revision) []api.Event {
		events = events[:0]
		if !w.FollowsOwnership() {
			for i, c := range r.changes {
				if key := c.key(); key == w.Key || w.Key == "" && strings.HasPrefix(key, w.Prefix) {
					events = append(events, r.event(i))
				}
			}
			return events
		}
		for i := range r.events {
			if selects(w, &r.events[i]) {
				events = append(events, r.events[i])
			}
		}
		return events
	})
}

// Moves yields the changes of owner of a type's entities since Oldest, newest first.
func (v *View) Moves(entityType string) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		for i := v.log.revisions.len - 1; i >= 0; i-- {
			events := v.log.revisions.at(i).events
			for j := len(events) - 1; j >= 0; j-- {
				if e := &events[j]; e.Type == api.EventOwnerChanged && e.EntityType == entityType && !yield(*e) {
					return
				}
			}
		}
	}
}

func (v *View) eventsSince(after uint64, pick func(*revision) []api.Event) (iter.Seq[[]api.Event], error) {
	revisions, err := v.log.since(after)
	if err != nil {
		return nil, err
	}
	return func(yield func([]api.Event) bool) {
		for r := range revisions {
			if events := pick(r); len(events) > 0 && !yield(events) {
				return
			}
		}
	}, nil
}

// Restated yields what a watch selects, as it is now, in events marked Resync.
func (v *View) Restated(w api.Watch) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		index := 0
		restate := func(e api.Event) bool {
			e.Revision, e.Index, e.Time, e.Resync = v.revision, index, timeOf(v.now), true
			index++
			return yield(e)
		}
		if !w.FollowsOwnership() {
			for key := range v.scan(cmp.Or(w.Key, w.Prefix), "") {
				if w.Key != "" && key.key != w.Key {
					return
				}
				if !restate(api.Event{Type: api.EventPut, Key: key.key, Value: key.value, KeyInfo: key.info(), KeyRevision: key.revision}) {
					return
				}
			}
			return
		}
		events := v.table.Events()
		if w.EntityType != "" || w.Owner != "" {
			events = v.table.EventsOf(ownership.Filter{Type: w.EntityType, Owner: w.Owner})
		}
		for e := range events {
			if selects(w, &e) && !restate(e) {
				return
			}
		}
	}
}

func selects(w api.Watch, e *api.Event) bool {
	return (w.EntityType == "" || e.EntityType == w.EntityType) &&
		(w.Owner == "" || e.Owner == w.Owner || e.PreviousOwner == w.Owner || endsCandidacyOf(e, w.Owner)) &&
		(!w.OwnersOnly || e.Type == api.EventOwnerChanged || e.Type == api.EventOwnerReleasing)
}

func endsCandidacyOf(e *api.Event, name string) bool {
	return e.Candidate == name && (e.Type == api.EventCandidateRemoved || e.Type == api.EventPoolLeft)
}
