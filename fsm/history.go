package fsm

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Scope is one key or, if Key is "", every key under a prefix.
type Scope struct{ Key, Prefix string }

func (s Scope) holds(key string) bool {
	if s.Key != "" {
		return key == s.Key
	}
	return strings.HasPrefix(key, s.Prefix)
}

// net returns, for each key in scope that changed between two revisions, how it
// was at the first and at the second. The changes are in the order of their keys.
// Each change in the log carries the version before it, so the past needs no
// tree of its own: it is the present, less what has changed since.
func (c *contents) net(scope Scope, from, to uint64) ([]change, error) {
	if newest := max(from, to); newest > c.revision {
		return nil, api.ErrInvalid.Errorf("revision %d does not exist yet; the newest is %d", newest, c.revision)
	}
	revisions, err := c.log.since(from)
	if err != nil {
		return nil, err
	}
	byKey := map[string]change{}
	for r := range revisions {
		if r.number > to {
			break
		}
		for _, step := range r.changes {
			if key := step.key(); scope.holds(key) {
				if earlier, ok := byKey[key]; ok {
					step.before = earlier.before
				}
				byKey[key] = step
			}
		}
	}
	var changes []change
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if whole := byKey[key]; whole != (change{}) {
			changes = append(changes, whole)
		}
	}
	return changes, nil
}

// ItemAt returns a key as it was at a revision.
func (v *View) ItemAt(revision uint64, key string) (api.Item, bool, error) {
	changed, err := v.net(Scope{Key: key}, revision, v.revision)
	if err != nil {
		return api.Item{}, false, err
	}
	was := v.get(key)
	if len(changed) > 0 {
		was = changed[0].before
	}
	if was == nil {
		return api.Item{}, false, nil
	}
	return was.item(), true, nil
}

// ItemsAt is Items at a revision.
func (v *View) ItemsAt(revision uint64, prefix, after string) (iter.Seq[api.Item], error) {
	changed, err := v.net(Scope{Prefix: prefix}, revision, v.revision)
	if err != nil {
		return nil, err
	}
	changed = slices.DeleteFunc(changed, func(c change) bool { return c.before == nil || c.key() <= after })
	return func(yield func(api.Item) bool) {
		undone := changed
		for current := range v.scan(prefix, after) {
			for ; len(undone) > 0 && undone[0].key() <= current.key; undone = undone[1:] {
				if !yield(undone[0].before.item()) {
					return
				}
			}
			if current.revision <= revision && !yield(current.item()) {
				return
			}
		}
		for _, c := range undone {
			if !yield(c.before.item()) {
				return
			}
		}
	}, nil
}

// Diff returns the keys whose values differ between two revisions, in order.
// Either revision may be the later one.
func (v *View) Diff(scope Scope, from, to uint64) ([]api.Change, error) {
	changed, err := v.net(scope, min(from, to), max(from, to))
	if err != nil {
		return nil, err
	}
	if from > to {
		for i, c := range changed {
			changed[i] = change{before: c.after, after: c.before}
		}
	}
	return describe(slices.DeleteFunc(changed, change.keepsValue)), nil
}

func (c change) keepsValue() bool {
	if c.before == nil || c.after == nil {
		return c.before == c.after
	}
	return bytes.Equal(c.before.value, c.after.value)
}

func describe(changes []change) []api.Change {
	side := func(v *version) *api.Item {
		if v == nil {
			return nil
		}
		return new(v.item())
	}
	described := make([]api.Change, len(changes))
	for i, c := range changes {
		described[i] = api.Change{Key: c.key(), Before: side(c.before), After: side(c.after)}
	}
	return described
}

// History yields a key's changes, newest first. The last one may be older than
// the change log: it is the version that the oldest change kept replaced.
func (v *View) History(key string) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		earliest, more := v.get(key), true
		for n := v.log.revisions.len - 1; n >= 0 && more; n-- {
			r := v.log.revisions.at(n)
			for i := len(r.changes) - 1; i >= 0 && more; i-- {
				if r.changes[i].key() == key {
					e := r.event(i)
					e.Author = r.author
					earliest, more = r.changes[i].before, yield(e)
				}
			}
		}
		if more && earliest != nil {
			yield(api.Event{
				Type: api.EventPut, Key: key, Value: earliest.value, KeyInfo: earliest.info(), Author: earliest.author,
				Revision: earliest.revision, Time: timeOf(earliest.time),
			})
		}
	}
}

// planRollback returns the changes that make the scope as it was at a revision.
// A key that was tied to a lease comes back only while that lease runs.
func (c *contents) planRollback(scope Scope, revision uint64) ([]change, error) {
	changes, err := c.net(scope, revision, c.revision)
	if err != nil {
		return nil, err
	}
	for i, since := range changes {
		changes[i] = change{before: since.after}
		if was := since.before; was != nil && (was.lease == "" || c.leaseRuns(was.lease)) {
			changes[i].after = c.next(since.after, *was)
		}
	}
	changes = slices.DeleteFunc(changes, change.keepsValue)
	if len(changes) > api.MaxRevisionEvents {
		return nil, api.ErrTooLarge.Errorf("the rollback changes %d keys, and one revision holds %d; roll back longer prefixes, one at a time",
			len(changes), api.MaxRevisionEvents)
	}
	if err := c.checkChanges(changes); err != nil {
		return nil, err
	}
	return changes, nil
}

// PlanRollback returns what a rollback to the revision would change.
func (v *View) PlanRollback(scope Scope, revision uint64) ([]api.Change, error) {
	changes, err := v.planRollback(scope, revision)
	return describe(changes), err
}

func (s *state) rollback(cmd *pb.Rollback) (changed uint64, err error) {
	changes, err := s.planRollback(Scope{Key: cmd.Key, Prefix: cmd.Prefix}, cmd.Revision)
	s.commit(changes)
	return uint64(len(changes)), err
}
