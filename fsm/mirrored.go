package fsm

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// mirroredLogBytes bounds the differences that are kept for the watches of a [Mirrored].
const mirroredLogBytes = 16 << 20

// Mirrored makes views of a mirror's keys, so that they can be read and watched as a node's are.
//
// A mirror moves from view to view, and never learns of the revisions between. So
// the change log has one entry for each difference, and there is no history.
type Mirrored struct {
	state *state
	view  atomic.Pointer[View]
}

// NewMirrored returns one with no keys, at revision 0.
func NewMirrored() *Mirrored {
	m := &Mirrored{state: newState()}
	m.state.format, m.state.settings.ChangeLogBytes = Format, mirroredLogBytes
	m.view.Store(m.state.freeze())
	return m
}

// View returns the newest view. Any goroutine may call it.
func (m *Mirrored) View() *View { return m.view.Load() }

// Advance moves to a later revision, given all its items in order. It ignores an earlier one. Calls must not overlap.
func (m *Mirrored) Advance(to uint64, items iter.Seq[api.Item]) {
	s := m.state
	if to <= s.revision {
		return
	}
	changes := s.difference(to, items)
	for _, c := range changes {
		if s.keyBytes -= c.before.size(); c.after == nil {
			s.keys.Delete(c.before.key)
		} else {
			s.store(c.after)
		}
	}
	if s.revision == 0 {
		s.log.floor, s.history.floor.revision = to, to
	} else if len(changes) > 0 {
		s.history.floor.revision = to
		s.log.append(&revision{number: to, changes: changes})
		s.trimLog()
	}
	s.revision = to
	close(m.view.Swap(s.freeze()).superseded)
}

// difference returns the changes in the order of their revisions, from the last of which a watcher resumes.
func (s *state) difference(to uint64, items iter.Seq[api.Item]) (changes []change) {
	var puts []change
	last := ""
	deleteUpTo := func(key string) {
		for gone := range s.between(last+"\x00", key) {
			changes = append(changes, change{before: gone})
		}
		last = key
	}
	for item := range items {
		deleteUpTo(item.Key)
		spelling, _ := pb.NewSpelling(item.Spelling)
		was := s.get(item.Key)
		if was != nil && item.Revision <= was.revision && was.spelling == spelling && bytes.Equal(was.value, item.Value) {
			continue
		}
		now := &version{key: item.Key, value: item.Value, revision: item.Revision, created: item.CreateRevision, count: item.Version, spelling: spelling}
		if now.revision <= s.revision { // An old key that a new route has brought.
			now.revision = to
		}
		if was != nil && was.spelling != spelling { // It was deleted, and made again under its other name.
			now.revision = to
			changes = append(changes, change{before: was}, change{after: now})
			continue
		}
		puts = append(puts, change{was, now})
	}
	deleteUpTo("\xff")
	slices.SortStableFunc(puts, func(a, b change) int { return cmp.Compare(a.after.revision, b.after.revision) })
	return append(puts, changes...)
}
