package fsm

import (
	"cmp"
	"math"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/tree"
)

// history holds the versions that have been replaced or deleted, by key. The
// present version of a key is not in it, so a key that was written once costs nothing here.
//
// What the history has lost can always be told, so a read of the past is exact or refused:
//   - everything below floor is lost;
//   - a version says when its key was created, so it shows that the versions in between are lost;
//   - any other loss is in gaps.
//
// In format 1 it holds just what the change log does, and is rebuilt from that.
type history struct {
	entries tree.Set[*entry]
	gaps    gaps
	floor   moment
}

// entry is a version, and the change that ended it. It is never changed.
type entry struct {
	key     string
	version *version // nil if it has been forgotten
	end     moment
	by      *attribution
	index   int32 // of the change in its revision
	deleted bool
	// held marks an entry that is kept on top of the history's budget for now.
	held bool
}

// moment is a revision and its time.
type moment struct {
	revision uint64
	time     int64
}

// attribution says who made a change, and why. The changes of one command share it, and it is nil if empty.
type attribution struct{ author, message string }

func (a *attribution) get() attribution {
	if a == nil {
		return attribution{}
	}
	return *a
}

// attribute notes the author and the message of the command being applied.
func (s *state) attribute(message string) {
	if s.format == 1 {
		message = ""
	}
	if by := (attribution{s.author, message}); by != s.by.get() {
		s.by = newAttribution(by)
	}
}

func newAttribution(by attribution) *attribution {
	if by == (attribution{}) {
		return nil
	}
	return new(by)
}

func newHistory(floor moment) history {
	return history{entries: tree.NewSet(sortsBefore), gaps: newGaps(), floor: floor}
}

func sortsBefore(a, b *entry) bool {
	if order := strings.Compare(a.key, b.key); order != 0 {
		return order < 0
	}
	return endsBefore(a, b)
}

func endsBefore(a, b *entry) bool {
	return cmp.Or(cmp.Compare(a.end.revision, b.end.revision), cmp.Compare(a.index, b.index)) < 0
}

func (h *history) freeze() history {
	return history{entries: h.entries.Copy(), gaps: gaps{h.gaps.byFirst.Copy()}, floor: h.floor}
}

// record adds the versions that a revision ends.
func (s *state) record(r *revision) {
	bulk := r.isBulk()
	for i, c := range r.changes {
		if c.before == nil {
			continue
		}
		e := &entry{key: c.before.key, version: c.before, end: moment{r.number, r.time}, index: int32(i), deleted: c.after == nil}
		// A key that went with its lease cannot be rolled back, so holding it would gain nothing.
		e.held = (e.deleted || bulk || r.time-c.before.time >= int64(settledAfter)) && c.before.lease == ""
		if e.deleted {
			e.by = r.by
		}
		s.addEntry(e)
	}
}

// endedBy returns the entry that a revision's i-th change made, or nil if it is gone.
func (h *history) endedBy(r *revision, i int) *entry {
	e, _ := h.entries.Get(&entry{key: r.changes[i].key(), end: moment{revision: r.number}, index: int32(i)})
	return e
}

// firstAfter returns the first entry that ends after a revision of a key: its own, or else a later key's, or nil.
func (h *history) firstAfter(key string, revision uint64) *entry {
	first, _ := h.entries.Seek(&entry{key: key, end: moment{revision: revision}, index: math.MaxInt32})
	return first
}

// in visits the entries of a span, by key and then from the oldest.
func (h *history) in(keys span, visit func(*entry)) {
	h.entries.Ascend(&entry{key: keys.from}, func(e *entry) bool {
		if e.key < keys.to {
			visit(e)
		}
		return e.key < keys.to
	})
}

// Scope is one key or, if Key is "", every key under a prefix.
type Scope struct{ Key, Prefix string }

// span is the keys from one up to, and without, another.
type span struct{ from, to string }

func (s Scope) span() span {
	if s.Key != "" {
		return span{s.Key, s.Key + "\x00"}
	}
	return span{s.Prefix, s.Prefix + "\xff"} // No key holds that byte.
}

func (s span) after(key string) span { return span{max(s.from, key+"\x00"), s.to} }

func (s span) holds(key string) bool { return s.from <= key && key < s.to }

func (s span) isOneKey() bool { return s.to == s.from+"\x00" }

func compacted(oldest uint64, format string, args ...any) error {
	err := api.ErrCompacted.Errorf(format, args...)
	err.OldestRevision = oldest
	return err
}
