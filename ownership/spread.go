package ownership

import (
	"iter"
	"slices"

	"github.com/tenure/tenure/api"
)

// Census counts the entities of a type.
func (t *Table) Census(typ string) api.Census {
	c, _ := t.entityCounts.Get(typ)
	return api.Census{Type: typ, Entities: c.held + c.unowned, Unowned: c.unowned}
}

// Types yields the types that have entities and sort after the given one, in order.
func (t *Table) Types(after string) iter.Seq[api.Census] {
	return func(yield func(api.Census) bool) {
		t.entityCounts.Ascend(after, func(typ string, _ entityCounts) bool { return typ == after || yield(t.Census(typ)) })
	}
}

// Loads yields those who hold or stand for a type's entities, and whose names sort
// after the given one, in order. Its cost grows with the names, not with the entities.
func (t *Table) Loads(typ, after string) iter.Seq[api.Load] {
	p, _ := t.pools.Get(typ)
	involved := slices.Clone(p.names)
	for _, byName := range []*idIndex[string]{&t.held, &t.lasting, &t.ephemeral} {
		for name := range byName.groups() {
			if byName.has(name, typ) {
				involved = append(involved, name)
			}
		}
	}
	slices.Sort(involved)
	involved = slices.Compact(involved)
	return func(yield func(api.Load) bool) {
		for _, name := range involved {
			if name <= after {
				continue
			}
			s, _ := t.poolEntry(name, typ)
			if !yield(api.Load{Name: name, Status: t.status(name), Owned: t.load(name, typ).owned, Share: s.Share, Drained: t.drained(name)}) {
				return
			}
		}
	}
}
