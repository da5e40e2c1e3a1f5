package ownership

import (
	"iter"
	"strings"

	"github.com/tenure/tenure/api"
)

// A strategy chooses among an entity's eligible candidates, which come in the
// order of its queue. It returns nil only if there are none.
type strategy func(t *Table, typ string, eligible iter.Seq[*incarnation]) *incarnation

var strategies = map[api.Strategy]strategy{
	api.StrategyFirst:       first,
	api.StrategyLeastLoaded: leastLoaded,
}

func first(_ *Table, _ string, eligible iter.Seq[*incarnation]) *incarnation {
	for c := range eligible {
		return c
	}
	return nil
}

func leastLoaded(t *Table, typ string, eligible iter.Seq[*incarnation]) (best *incarnation) {
	var least int
	for c := range eligible {
		if l, _ := t.loads.Get(load{name: c.name, typ: typ}); best == nil || l.owned < least {
			best, least = c, l.owned
		}
	}
	return best
}

// choose returns who would own the entity if it were free, or nil.
func (t *Table) choose(e *entity) *incarnation {
	eligible := func(yield func(*incarnation) bool) {
		for _, c := range e.queue {
			if i := t.eligible(c.name); i != nil && !yield(i) {
				return
			}
		}
	}
	return strategies[t.Policy(e.id.Type).Strategy](t, e.id.Type, eligible)
}

// A load counts the entities of one type that a name owns. Those that it is handing over do not count.
type load struct {
	name, typ string
	owned     int
}

func (a load) compare(b load) int {
	if a.name != b.name {
		return strings.Compare(a.name, b.name)
	}
	return strings.Compare(a.typ, b.typ)
}

func (t *Table) addLoad(name, typ string, delta int) {
	l := load{name: name, typ: typ}
	previous, _ := t.loads.Get(l)
	if l.owned = previous.owned + delta; l.owned == 0 {
		t.loads.Delete(l)
	} else {
		t.loads.Set(l)
	}
}

func (t *Table) totalLoad(name string) (total int) {
	t.loads.Ascend(load{name: name}, func(l load) bool {
		if l.name == name {
			total += l.owned
		}
		return l.name == name
	})
	return total
}
