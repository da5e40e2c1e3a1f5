package ownership

import (
	"iter"
	"strings"

	"github.com/tenure/tenure/api"
)

// Entity returns the entity with that id. One that is not declared, and has
// neither candidates of its own nor a holder, does not exist.
func (t *Table) Entity(id api.EntityID) (api.Entity, bool) {
	e := t.entity(id)
	if e.phase() == absent {
		return api.Entity{}, false
	}
	return t.describe(e), true
}

// Filter selects entities. Its zero value selects them all.
type Filter struct {
	Type string
	// Owner selects what the name owns or is handing over.
	Owner string
	// Unowned selects what nobody holds.
	Unowned bool
	// Contains selects the ids that hold this text, in any case. It has no index.
	Contains string
	// After leaves out that entity, and those before it.
	After api.EntityID
}

// Entities yields the entities that pass the filter, in the order of their
// types and then their ids. It spends no time on the others.
func (t *Table) Entities(f Filter) iter.Seq[api.Entity] {
	return func(yield func(api.Entity) bool) {
		for e := range t.filtered(f) {
			if !yield(t.describe(e)) {
				return
			}
		}
	}
}

func (t *Table) filtered(f Filter) iter.Seq[*entity] {
	start := api.EntityID{Type: f.Type}
	if compareIDs(f.After, start) > 0 {
		start = f.After
	}
	contains := strings.ToLower(f.Contains)
	return func(yield func(*entity) bool) {
		visit := func(e *entity) bool {
			if f.Type != "" && e.id.Type != f.Type {
				return false
			}
			return e.id == f.After || contains != "" && !strings.Contains(strings.ToLower(e.id.ID), contains) || yield(e)
		}
		ids := t.held.from(f.Owner, start)
		switch {
		case f.Unowned && f.Owner != "":
			return
		case f.Unowned:
			ids = t.ownerless(start)
		case f.Owner == "":
			t.entities.from(none{}, start)(func(_ api.EntityID, e *entity) bool { return visit(e) })
			return
		}
		for id := range ids {
			if !visit(t.entity(id)) {
				return
			}
		}
	}
}

// ownerless yields the vacant and the gathering entities together, in order.
func (t *Table) ownerless(start api.EntityID) iter.Seq2[api.EntityID, struct{}] {
	return func(yield func(api.EntityID, struct{}) bool) {
		for at := start; ; {
			id, found := t.unowned.first(none{}, at, "")
			if other, ok := t.delayed.first(none{}, at, ""); ok && (!found || compareIDs(other, id) < 0) {
				id, found = other, true
			}
			if !found || !yield(id, struct{}{}) {
				return
			}
			at = following(id)
		}
	}
}

func (t *Table) describe(e *entity) api.Entity {
	out := api.Entity{
		EntityID: e.id, State: api.Unowned, Owner: e.owner(), FencingToken: e.token, Reason: e.reason,
		Candidates: make([]api.Candidate, len(e.queue)), Successor: e.successor, Declared: e.declared,
	}
	switch e.phase() {
	case owned:
		out.State = api.Owned
	case releasing:
		out.State = api.Releasing
	}
	for i, c := range e.queue {
		out.Candidates[i] = api.Candidate{Name: c.name, Status: t.status(c.name)}
	}
	return out
}

// Grants returns what a lease owns, and what it has been asked to hand over,
// each in the order of the entities. Neither is nil.
func (t *Table) Grants(lease string) (kept, leaving []api.Grant) {
	kept, leaving = []api.Grant{}, []api.Grant{}
	l, ok := t.leases.Get(lease)
	if !ok {
		return kept, leaving
	}
	for _, e := range t.entitiesOf(l) {
		if grant := (api.Grant{EntityID: e.id, FencingToken: e.token}); e.phase() == owned {
			kept = append(kept, grant)
		} else {
			leaving = append(leaving, grant)
		}
	}
	return kept, leaving
}

// GrantChanges returns how the lease stands with each entity that the events are
// about, or nil if those are more than it holds. Every change to a lease's grants
// has an event that gives its name as the owner or the previous owner.
func (t *Table) GrantChanges(lease string, revisions iter.Seq[[]api.Event]) *api.GrantChanges {
	l, _ := t.leases.Get(lease)
	changes, met := new(api.GrantChanges), map[api.EntityID]struct{}{}
	for events := range revisions {
		for i := range events {
			id := events[i].Entity()
			if _, again := met[id]; again || events[i].Owner == "" && events[i].PreviousOwner == "" {
				continue
			}
			if met[id] = struct{}{}; len(met) > l.grants {
				return nil
			}
			switch e := t.entity(id); {
			case !e.heldBy(lease):
				changes.Lost = append(changes.Lost, id)
			case e.phase() == owned:
				changes.Owned = append(changes.Owned, api.Grant{EntityID: id, FencingToken: e.token})
			default:
				changes.Releasing = append(changes.Releasing, api.Grant{EntityID: id, FencingToken: e.token})
			}
		}
	}
	return changes
}

// HasToken reports whether the entity is owned or releasing under that token.
func (t *Table) HasToken(id api.EntityID, token uint64) bool {
	e := t.entity(id)
	return e.holder != nil && e.token == token
}
