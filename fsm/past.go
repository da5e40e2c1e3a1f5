package fsm

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/tenure/tenure/api"
)

// known yields, in order, each key of a span that exists or has a history, with its present version or nil.
func (c *contents) known(keys span) iter.Seq2[string, *version] {
	return func(yield func(string, *version) bool) {
		past := c.history.firstAfter(keys.from, 0)
		gone := func(below string) bool {
			for ; past != nil && past.key < below; past = c.history.firstAfter(past.key, math.MaxUint64) {
				if !yield(past.key, nil) {
					return false
				}
			}
			return true
		}
		for v := range c.between(keys.from, keys.to) {
			if !gone(v.key) || !yield(v.key, v) {
				return
			}
			if past != nil && past.key == v.key {
				past = c.history.firstAfter(v.key, math.MaxUint64)
			}
		}
		gone(keys.to)
	}
}

// versionAt returns a key as it was at a revision, given how it is now. It is
// nil if the key was absent, as far as can be told without the gaps.
func (c *contents) versionAt(revision uint64, key string, present *version) (_ *version, lost bool) {
	v := present
	if v == nil || v.revision > revision {
		if e := c.history.firstAfter(key, revision); e != nil && e.key == key {
			v = e.version
		}
	}
	switch {
	case v == nil:
		return nil, false
	case v.revision <= revision:
		return v, false
	}
	return nil, v.createRevision() <= revision
}

// compare visits, in order, each key of a span that existed at either of two
// revisions, until visit returns false. It fails as soon as it meets a loss.
func (c *contents) compare(keys span, from, to uint64, visit func(change) bool) error {
	if newest := max(from, to); newest > c.revision {
		return api.ErrInvalid.Errorf("revision %d does not exist yet; the newest is %d", newest, c.revision)
	}
	if floor := c.floor(); min(from, to) < floor {
		return errCompacted(min(from, to), floor)
	}
	for _, revision := range []uint64{from, to} {
		if key, lost := c.gapAt(revision, keys); lost {
			return c.errLost(revision, key, keys)
		}
	}
	for key, present := range c.known(keys) {
		before, lost := c.versionAt(from, key, present)
		if lost {
			return c.errLost(from, key, keys)
		}
		after := before
		if to != from {
			if after, lost = c.versionAt(to, key, present); lost {
				return c.errLost(to, key, keys)
			}
		}
		if step := (change{before, after}); step != (change{}) && !visit(step) {
			break
		}
	}
	return nil
}

func (c *contents) floor() uint64 {
	if c.format == 1 {
		return c.log.floor
	}
	return c.history.floor.revision
}

// gapAt returns the first key of a gap that hides a part of the span at a revision.
func (c *contents) gapAt(revision uint64, keys span) (string, bool) {
	for g := range c.history.gaps.in(keys) {
		if !g.covers(revision) {
			continue
		}
		if keys.isOneKey() {
			v, _ := c.versionAt(revision, keys.from, c.get(keys.from))
			return keys.from, v == nil
		}
		if !keys.holds(g.first) { // The caller may not be allowed to know that key.
			return keys.from, true
		}
		return g.first, true
	}
	return "", false
}

func (c *contents) errLost(revision uint64, key string, keys span) error {
	oldest := c.oldestExact(keys)
	return compacted(oldest, "revision %d is no longer kept for %q; the oldest available for all the keys asked for is %d", revision, key, oldest)
}

// oldestExact returns the oldest revision from which all of a span can be read.
func (c *contents) oldestExact(keys span) uint64 {
	oldest := c.floor()
	for g := range c.history.gaps.in(keys) {
		oldest = max(oldest, g.until.revision)
	}
	c.steps(keys, func(s step) {
		if s.version != nil && s.version.writes() > 1 && !s.follows {
			oldest = max(oldest, s.revision)
		}
	})
	return oldest
}

// OldestOf returns the oldest revision from which all of a scope can be read.
func (v *View) OldestOf(scope Scope) uint64 { return v.oldestExact(scope.span()) }

// betweenAt is between at a past revision.
func (c *contents) betweenAt(revision uint64, from, to string) (iter.Seq[*version], error) {
	return c.versionsAt(revision, span{from, to}, math.MaxInt)
}

// versionsAt yields the first keys of a span as they were at a revision, once it knows that none of those is lost.
func (c *contents) versionsAt(revision uint64, keys span, most int) (iter.Seq[*version], error) {
	if revision == c.revision {
		return c.between(keys.from, keys.to), nil
	}
	var found []*version
	err := c.compare(keys, revision, revision, func(was change) bool {
		found = append(found, was.before)
		return len(found) < most
	})
	return slices.Values(found), err
}

// ItemAt returns a key as it was at a revision.
func (v *View) ItemAt(revision uint64, key string) (item api.Item, found bool, err error) {
	if revision == v.revision {
		item, found = v.Item(key)
		return item, found, nil
	}
	err = v.compare(Scope{Key: key}.span(), revision, revision, func(was change) bool {
		item, found = was.before.item(), true
		return false
	})
	return item, found, err
}

// ItemsAt is Items at a revision, for a caller that takes no more than so many, and costs only those.
// A first page answers for the whole prefix, so that a listing does not begin only to be refused.
func (v *View) ItemsAt(revision uint64, prefix, after string, most int) (iter.Seq[api.Item], error) {
	keys := Scope{Prefix: prefix}.span()
	if after == "" && most != math.MaxInt && revision != v.revision {
		if err := v.compare(keys, revision, revision, func(change) bool { return true }); err != nil {
			return nil, err
		}
	}
	versions, err := v.versionsAt(revision, keys.after(after), most)
	if err != nil {
		return nil, err
	}
	return func(yield func(api.Item) bool) {
		for was := range versions {
			if !yield(was.item()) {
				return
			}
		}
	}, nil
}

// Diff returns the first keys after the given one whose values differ between
// two revisions, in order. Either revision may be the later one.
func (v *View) Diff(scope Scope, from, to uint64, after string, most int) (changes []api.Change, err error) {
	err = v.compare(scope.span().after(after), from, to, func(c change) bool {
		if !c.keepsValue() {
			changes = append(changes, c.describe())
		}
		return len(changes) < most
	})
	if err != nil {
		return nil, err
	}
	return changes, nil
}

func (c change) keepsValue() bool {
	if c.before == nil || c.after == nil {
		return c.before == c.after
	}
	return bytes.Equal(c.before.value, c.after.value) && c.before.spelling == c.after.spelling
}

func (c change) describe() api.Change {
	side := func(v *version) *api.Item {
		if v == nil {
			return nil
		}
		return new(v.item())
	}
	return api.Change{Key: c.key(), Before: side(c.before), After: side(c.after)}
}

// RevisionAt returns a revision at which a scope was as at a time: the last before its next change.
// If that change has been lost, a read at the revision is refused.
func (v *View) RevisionAt(scope Scope, at time.Time) uint64 {
	next := v.revision + 1
	consider := func(m moment) {
		if m.revision > 0 && m.time != 0 && timeOf(m.time).After(at) {
			next = min(next, m.revision)
		}
	}
	consider(v.history.floor)
	// The change log knows every revision of the recent past.
	if i := sort.Search(v.log.revisions.len, func(i int) bool { return timeOf(v.log.revisions.at(i).time).After(at) }); i < v.log.revisions.len {
		first := v.log.revisions.at(i)
		consider(moment{first.number, first.time})
	}
	keys := scope.span()
	for g := range v.history.gaps.in(keys) {
		consider(g.from)
		consider(g.until)
	}
	v.history.in(keys, func(e *entry) { consider(e.end) })
	v.steps(keys, func(s step) { consider(s.moment) })
	return next - 1
}
