package ownership

import (
	"slices"

	"github.com/tenure/tenure/api"
)

// An entity is never changed once it is in a table, and neither is its queue.
type entity struct {
	id     api.EntityID
	queue  []queueEntry
	holder *incarnation // nil unless owned or releasing
	token  uint64
	reason api.Reason
	since  uint64 // the revision at which its handover or selection delay began, or 0
	until  int64  // the end of its selection delay, in Unix nanoseconds

	successor string       // whom its handover is meant for, or ""
	chosenBy  api.Strategy // what chose its holder; "" if that was a successor
	declared  bool
}

type queueEntry struct {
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

// countsFor returns the name toward whose load the entity counts, or "".
func (e *entity) countsFor() string {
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
	return slices.IndexFunc(e.queue, func(c queueEntry) bool { return c.name == name })
}

// entity returns the entity with that id, which may be absent but is never nil.
func (t *Table) entity(id api.EntityID) *entity {
	if e, ok := t.entities.get(none{}, id); ok {
		return e
	}
	// With the table's own copy of the type's name, a million entities do not keep a million copies.
	if s, ok := t.entities.find(none{}, id.Type); ok {
		id.Type = s.typ
	}
	return &entity{id: id}
}

// exists reports whether the entity is not absent.
func (t *Table) exists(id api.EntityID) bool {
	_, ok := t.entities.get(none{}, id)
	return ok
}

// allEntities yields the entities in order.
func (t *Table) allEntities(yield func(*entity) bool) {
	for _, e := range t.entities.from(none{}, api.EntityID{}) {
		if !yield(e) {
			return
		}
	}
}

// replace puts e in the place of old, and keeps the indexes in step. Either may be absent.
func (t *Table) replace(old, e *entity) {
	t.entityBytes += e.size() - old.size()
	if e.phase() == absent {
		*e = entity{id: old.id}
		t.entities.delete(none{}, e.id)
	} else {
		t.entities.set(none{}, e.id, e)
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
}

// replace also keeps the step's candidate sets true, and notices room that a capacity had denied.
func (s *step) replace(old, e *entity) *entity {
	s.Table.replace(old, e)
	if from, to := old.countsFor(), e.countsFor(); from != to {
		s.candidateSets.shift(e.id.Type, from, to)
		if p, _ := s.pools.Get(e.id.Type); from != "" && p.capped > 0 {
			s.offerPool(e.id.Type, api.ReasonRoom)
		}
	}
	return e
}

// difference returns what is left of two queues without the start and the end that they share.
func difference(a, b []queueEntry) (_, _ []queueEntry) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

func (t *Table) markCandidates(candidates []queueEntry, id api.EntityID, present bool) {
	for _, c := range candidates {
		if c.ephemeral {
			t.ephemeral.mark(c.name, id, present)
		} else {
			t.lasting.mark(c.name, id, present)
		}
	}
}

func (t *Table) markVacancies(candidates []queueEntry, e *entity, present bool) {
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
		t.delayed.mark(none{}, e.id, present)
	case vacant:
		t.unowned.mark(none{}, e.id, present)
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
