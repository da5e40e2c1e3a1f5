package fsm

import (
	"cmp"
	"iter"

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

// Before returns the version that was replaced, or nil.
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
			for _, c := range r.changes {
				key := cmp.Or(c.after, c.before)
				for _, span := range spans {
					if name, ok := span.Name(key.key, key.spelling); ok && !yield(KeyChange{name, r.number, c.before, c.after}) {
						return
					}
				}
			}
		}
	}, nil
}

// Compacted returns the revision below which the etcd API's callers have asked not to read.
func (v *View) Compacted() uint64 { return v.compacted }
