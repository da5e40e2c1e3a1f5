package ownership

import "strings"

// A load counts the entities of one type that a name owns, and that are being
// handed over to it. Those that it is handing over do not count.
type load struct {
	name, typ     string
	owned, coming int
}

func (a load) compare(b load) int {
	if a.name != b.name {
		return strings.Compare(a.name, b.name)
	}
	return strings.Compare(a.typ, b.typ)
}

func (t *Table) load(name, typ string) load {
	l, _ := t.loads.Get(load{name: name, typ: typ})
	return l
}

func (t *Table) addLoad(l load) {
	previous := t.load(l.name, l.typ)
	l.owned += previous.owned
	l.coming += previous.coming
	if l.owned == 0 && l.coming == 0 {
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

// entityCounts is the number of one type's entities, with and without a holder.
type entityCounts struct{ held, unowned int }

func (e *entity) entityCounts() entityCounts {
	switch e.phase() {
	case owned, releasing:
		return entityCounts{held: 1}
	case gathering, vacant:
		return entityCounts{unowned: 1}
	}
	return entityCounts{}
}

func (t *Table) recount(old, e *entity) {
	was, is := old.entityCounts(), e.entityCounts()
	if was == is {
		return
	}
	c, _ := t.entityCounts.Get(e.id.Type)
	if c = (entityCounts{c.held + is.held - was.held, c.unowned + is.unowned - was.unowned}); c != (entityCounts{}) {
		t.entityCounts.Set(e.id.Type, c)
		return
	}
	t.entityCounts.Delete(e.id.Type)
	t.rebalances.Delete(e.id.Type)
}
