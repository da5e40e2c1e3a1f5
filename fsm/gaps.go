package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/tree"
)

// maxGaps is part of the format.
const maxGaps = 4096

// gap says that the keys from first to last may have had versions that left no
// trace, from one moment until another. The time of from is 0 if it is not known.
type gap struct {
	first, last string
	from, until moment
}

// gaps is intervals of keys that do not overlap. Each starts as one key. When
// there are too many, the closest neighbours merge, so that a folder whose keys
// come and go costs no other folder its past.
type gaps struct{ byFirst tree.Map[string, *gap] }

func newGaps() gaps { return gaps{tree.NewMap[string, *gap]()} }

func (g *gap) covers(revision uint64) bool {
	return g.from.revision <= revision && revision < g.until.revision
}

func (g *gap) merged(other *gap) *gap {
	both := gap{min(g.first, other.first), max(g.last, other.last), g.from, g.until}
	if other.from.revision < g.from.revision {
		both.from = other.from
	}
	if other.until.revision > g.until.revision {
		both.until = other.until
	}
	return &both
}

// holding returns the gap in which a key lies, or nil.
func (gs gaps) holding(key string) (found *gap) {
	gs.byFirst.Descend(key, func(_ string, g *gap) bool {
		if key <= g.last {
			found = g
		}
		return false
	})
	return found
}

// in yields the gaps that overlap a span.
func (gs gaps) in(keys span) iter.Seq[*gap] {
	return func(yield func(*gap) bool) {
		from := keys.from
		if g := gs.holding(from); g != nil {
			from = g.first
		}
		gs.byFirst.Ascend(from, func(first string, g *gap) bool { return first < keys.to && yield(g) })
	}
}

// add notes that a key's life, from its creation up to the end of a version, is lost.
func (gs gaps) add(v *version, until moment) {
	lost := &gap{first: v.key, last: v.key, from: moment{revision: v.createRevision()}, until: until}
	if lost.from.revision == v.revision {
		lost.from.time = v.time
	}
	if g := gs.holding(v.key); g != nil {
		lost = g.merged(lost)
	}
	if gs.byFirst.Set(lost.first, lost); gs.byFirst.Len() > maxGaps {
		gs.mergeClosest()
	}
}

// mergeClosest merges a quarter of the gaps into the one before: those that share the deepest folder with it.
func (gs gaps) mergeClosest() {
	type border struct{ right, depth, shared int }
	all := gs.byFirst.Values()
	borders := make([]border, len(all)-1)
	for i := range borders {
		left, right, shared := all[i].first, all[i+1].last, 0
		for shared < min(len(left), len(right)) && left[shared] == right[shared] {
			shared++
		}
		borders[i] = border{i + 1, strings.Count(left[:shared], "/"), shared}
	}
	slices.SortFunc(borders, func(a, b border) int { return cmp.Or(b.depth-a.depth, b.shared-a.shared, a.right-b.right) })
	for _, b := range borders[:len(borders)/4] {
		right, _ := gs.byFirst.Delete(all[b.right].first)
		var left *gap
		gs.byFirst.Descend(right.first, func(_ string, g *gap) bool {
			left = g
			return false
		})
		gs.byFirst.Set(left.first, left.merged(right))
	}
}
