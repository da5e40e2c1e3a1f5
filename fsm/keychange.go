package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tenure/tenure/internal/pb"
)

// KeyChange is a put or a delete, as an interval sees it.
type KeyChange struct {
	// Key is spelled as the interval spells it.
	Key           string
	Revision      uint64
	before, after *version
}

// Deleted says whether the change is a delete.
func (c KeyChange) Deleted() bool { return c.after == nil }

// Before returns the key as it was before the revision, or nil.
func (c KeyChange) Before() *pb.KeyValue { return spelled{c.Key, c.before}.keyValue() }

// After returns the version that was written, or nil.
func (c KeyChange) After() *pb.KeyValue { return spelled{c.Key, c.after}.keyValue() }

// Sizes returns the lengths of the two values.
func (c KeyChange) Sizes() (before, after int) {
	if c.before != nil {
		before = len(c.before.value)
	}
	if c.after != nil {
		after = len(c.after.value)
	}
	return before, after
}

// KeyChanges yields the changes to an interval's keys after a revision. It fails with api.ErrCompacted below Oldest.
func (v *View) KeyChanges(spans []pb.Span, after uint64) (iter.Seq[KeyChange], error) {
	revisions, err := v.log.since(after)
	if err != nil {
		return nil, err
	}
	return func(yield func(KeyChange) bool) {
		for r := range revisions {
			var earlier map[string]*version
			for _, c := range r.changes {
				key := cmp.Or(c.after, c.before)
				if c.after != nil && c.after.revision <= after {
					continue // An entry of a Mirrored spans several revisions.
				}
				if c.before != nil && c.before.revision == r.number {
					if earlier == nil {
						earlier = r.replaced()
					}
					c.before = earlier[key.key]
				}
				for _, span := range spans {
					if name, ok := span.Name(key.key, key.spelling); ok && !yield(KeyChange{name, r.number, c.before, c.after}) {
						return
					}
				}
			}
		}
	}, nil
}

// replaced returns each key that the revision changed as it was before, or nil.
func (r *revision) replaced() map[string]*version {
	was := map[string]*version{}
	for _, c := range slices.Backward(r.changes) {
		was[c.key()] = c.before
	}
	return was
}

// Compacted returns the revision below which the etcd API's callers have asked not to read.
func (v *View) Compacted() uint64 { return v.compacted }
