package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// step is a change that the history or the present still shows.
type step struct {
	moment
	key     string
	version *version // nil for a delete
	by      *attribution
	index   int32
	serial  int // orders the steps of one key
	// follows says that the version which it replaced is kept.
	follows bool
	// gone marks the delete of a key that has not come back.
	gone bool
}

// steps visits the changes to a span, by key and then from the oldest.
func (c *contents) steps(keys span, visit func(step)) {
	next, stop := iter.Pull(func(yield func(*entry) bool) { c.history.entries.Ascend(&entry{key: keys.from}, yield) })
	defer stop()
	ahead, more := next()
	serial := 0
	emit := func(s step) {
		serial++
		s.serial = serial
		visit(s)
	}
	var previous *entry
	put := func(v *version) {
		follows := previous != nil && previous.key == v.key && !previous.deleted && previous.end.revision == v.revision
		emit(step{moment: moment{v.revision, v.time}, key: v.key, version: v, by: v.by, index: v.index, follows: follows})
	}
	// catchUp visits the entries below a key, and those of the present version's key.
	catchUp := func(below, present string) {
		for more && (ahead.key < below || ahead.key == present) {
			e := ahead
			if ahead, more = next(); e.version != nil {
				put(e.version)
			}
			if e.deleted {
				gone := e.key != present && (!more || ahead.key != e.key)
				emit(step{moment: e.end, key: e.key, by: e.by, index: e.index, gone: gone})
			}
			previous = e
		}
	}
	for v := range c.between(keys.from, keys.to) {
		catchUp(v.key, v.key)
		put(v)
	}
	catchUp(keys.to, "")
}

// newestFirst orders steps as a history lists them. Within a revision they are in the order of their keys.
func newestFirst(a, b step) int {
	if a.revision != b.revision {
		return cmp.Compare(b.revision, a.revision)
	}
	return cmp.Or(strings.Compare(a.key, b.key), b.serial-a.serial)
}

// HistoryQuery selects changes to keys.
type HistoryQuery struct {
	Scope
	// SinceRevision and SinceTime leave out the changes up to them.
	SinceRevision uint64
	SinceTime     time.Time
	// Before, unless it is nil, leaves out the changes from that revision on. With
	// After, those of that very revision to later keys stay in.
	Before *uint64
	After  string
	// Deleted selects only the last delete of each key that does not exist.
	Deleted bool
}

func (q *HistoryQuery) selects(s *step) bool {
	return (q.Before == nil || s.revision < *q.Before || s.revision == *q.Before && q.After != "" && s.key > q.After) &&
		s.revision > q.SinceRevision && (q.SinceTime.IsZero() || timeOf(s.time).After(q.SinceTime)) && (s.gone || !q.Deleted)
}

// stepsPerScan is how many changes one walk over a scope gathers: a little more than the longest page.
const stepsPerScan = 12_000

// History yields the changes that are still kept, newest first.
func (v *View) History(q HistoryQuery) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		for last := (*step)(nil); ; {
			found := v.newestSteps(&q, last)
			for _, s := range found {
				if !yield(v.historyEvent(s)) {
					return
				}
			}
			if len(found) < stepsPerScan {
				return
			}
			last = &found[len(found)-1]
		}
	}
}

// newestSteps returns the next steps that a query selects after the last, which may be nil.
func (c *contents) newestSteps(q *HistoryQuery, last *step) (found []step) {
	full := false
	keepNewest := func() {
		slices.SortFunc(found, newestFirst)
		found = found[:min(len(found), stepsPerScan)]
	}
	c.steps(q.span(), func(s step) {
		if !q.selects(&s) || last != nil && newestFirst(s, *last) <= 0 || full && newestFirst(s, found[stepsPerScan-1]) > 0 {
			return
		}
		if found = append(found, s); len(found) == 2*stepsPerScan {
			keepNewest()
			full = true
		}
	})
	keepNewest()
	return found
}

func (c *contents) historyEvent(s step) api.Event {
	by := s.by.get()
	e := api.Event{Type: api.EventDelete, Key: s.key, Author: by.author, Message: by.message, Revision: s.revision, Time: timeOf(s.time)}
	if s.revision > c.floor() {
		e.Index = int(s.index)
	}
	if v := s.version; v != nil {
		e.Type, e.Value, e.KeyInfo, e.Created = api.EventPut, v.value, v.info(), v.count == 1
		if v.count == 0 && !s.follows && s.revision > c.floor() { // Format 1 did not count a key's writes.
			g := c.history.gaps.holding(s.key)
			e.Created = g == nil || !g.covers(s.revision-1)
		}
	}
	return e
}
