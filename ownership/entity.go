package ownership

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/tenure/tenure/api"
)

// An entity is never changed once it is in a table, and neither is its queue.
type entity struct {
	id     *api.EntityID // shared by all versions of the entity, and by the indexes
	queue  []candidate
	holder *incarnation // nil unless owned or releasing
	token  uint64
	reason api.Reason
	since  uint64 // the revision at which its handover or selection delay began, or 0
	until  int64  // the end of its selection delay, in Unix nanoseconds

	successor string       // whom its handover is meant for, or ""
	chosenBy  api.Strategy // what chose its holder; "" if that was a successor
	declared  bool
}

type candidate struct {
	name      string
	ephemeral bool
}

type phase uint8

const (
	absent phase = iota // not wanted, and not held: not kept
	gathering
	vacant
	owned
	releasing
)

func (e *entity) phase() phase {
	switch {
	case e.holder != nil && e.since == 0:
		return owned
	case e.holder != nil:
		return releasing
	case !e.wanted():
		return absent
	case e.since != 0:
		return gathering
	}
	return vacant
}

// wanted reports whether the entity should have an owner. Only then does its type's pool stand for it.
func (e *entity) wanted() bool { return e.declared || len(e.queue) > 0 }

// bearer returns the name toward whose load the entity counts, or "".
func (e *entity) bearer() string {
	if e.phase() == owned {
		return e.holder.name
	}
	return e.successor
}

func (e *entity) owner() string {
	if e.holder == nil {
		return ""
	}
	return e.holder.name
}

func (e *entity) heldBy(lease string) bool { return e.holder != nil && e.holder.lease == lease }

// place returns the name's position in the queue, or -1.
func (e *entity) place(name string) int {
	return slices.IndexFunc(e.queue, func(c candidate) bool { return c.name == name })
}

// entity returns the entity with that id, which may be absent but is never nil.
func (t *Table) entity(id *api.EntityID) *entity { return t.entityNear(id, nil) }

// entityNear is entity for a caller that goes through many in order, and keeps its place.
func (t *Table) entityNear(id *api.EntityID, place *btree.PathHint) *entity {
	probe := &entity{id: id}
	if e, ok := t.entities.GetHint(probe, place); ok {
		return e
	}
	return probe
}

// shareType returns the id with the copy of its type's name that the table
// already holds, so that a million entities do not keep a million copies.
func (t *Table) shareType(id api.EntityID) *api.EntityID {
	if e, ok := seek(t.entities, &entity{id: &api.EntityID{Type: id.Type}}); ok && e.id.Type == id.Type {
		id.Type = e.id.Type
	}
	return &id
}

// replace puts next in the place of old, and keeps the indexes in step. Either may be absent.
func (t *Table) replace(old *entity, next entity) *entity {
	e := &next
	t.entityBytes += e.size() - old.size()
	if e.phase() == absent {
		*e = entity{id: old.id}
		t.entities.Delete(old)
	} else {
		t.entities.SetHint(e, &t.written)
	}

	left, joined := difference(old.queue, e.queue)
	t.markCandidates(left, e.id, false)
	t.markCandidates(joined, e.id, true)

	if old.phase() != e.phase() {
		left, joined = old.queue, e.queue
	}
	t.markVacancies(left, old, false)
	t.markVacancies(joined, e, true)

	if old.phase() != e.phase() || old.holder != e.holder || old.since != e.since || old.successor != e.successor {
		t.markPhase(old, false)
		t.markPhase(e, true)
		t.recount(old, e)
	}
	return e
}

// replace also keeps the step's fields true, and notices room that a capacity had denied.
func (s *step) replace(old *entity, next entity) *entity {
	e := s.Table.replace(old, next)
	if from, to := old.bearer(), e.bearer(); from != to {
		s.fields.shift(e.id.Type, from, to)
		if p, _ := s.pools.Get(e.id.Type); from != "" && p.capped > 0 {
			s.offerPool(e.id.Type, api.ReasonRoom)
		}
	}
	return e
}

// difference returns what is left of two queues without the start and the end that they share.
func difference(a, b []candidate) (_, _ []candidate) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

func (t *Table) markCandidates(candidates []candidate, id *api.EntityID, present bool) {
	for _, c := range candidates {
		if c.ephemeral {
			t.ephemeral.mark(c.name, id, present)
		} else {
			t.lasting.mark(c.name, id, present)
		}
	}
}

func (t *Table) markVacancies(candidates []candidate, e *entity, present bool) {
	if e.phase() != vacant {
		return
	}
	for _, c := range candidates {
		t.vacancies.mark(c.name, e.id, present)
	}
}

func (t *Table) markPhase(e *entity, present bool) {
	delta := -1
	if present {
		delta = 1
	}
	switch e.phase() {
	case gathering:
		t.delays.mark(delay{e.until, e.since}, e.id, present)
	case vacant:
		t.unowned.mark(struct{}{}, e.id, present)
	case owned:
		t.addLoad(load{name: e.holder.name, typ: e.id.Type, owned: delta})
	case releasing:
		t.handovers.mark(handover{e.holder.name, e.since}, e.id, present)
	}
	if e.successor != "" {
		t.addLoad(load{name: e.successor, typ: e.id.Type, coming: delta})
	}
	if e.holder != nil {
		t.held.mark(e.holder.name, e.id, present)
		l, _ := t.leases.Get(e.holder.lease)
		l.grants += delta
		t.leases.Set(l.lease, l)
	}
}
