package ownership

import (
	"iter"

	"github.com/tenure/tenure/api"
)

// Events restates the table as the events that would build it: the members
// that are not removed, the workers, the drains, each pool in order, and then
// for each entity its declaration, its candidates in order, its owner even if it
// has none, and its handover if one is under way.
// The events have no revision, index or time.
func (t *Table) Events() iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		for name, m := range t.members.Scan {
			if m.removed == 0 && !yield(t.statusEvent(name)) {
				return
			}
		}
		for name := range t.workers.Scan {
			if !yield(t.statusEvent(name)) {
				return
			}
		}
		for name := range t.drains.Scan {
			if !yield(api.Event{Type: api.EventDrainStarted, Name: name}) {
				return
			}
		}
		for poolEntry := range t.allPoolEntries() {
			if !yield(poolEntry.joinedEvent()) {
				return
			}
		}
		t.allEntities(func(e *entity) bool { return e.restate(yield) })
	}
}

// EventsOf is Events for the entities that pass the filter, after the pool of its type if it has one.
func (t *Table) EventsOf(f Filter) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		p, _ := t.pools.Get(f.Type)
		for _, name := range p.names {
			if s, _ := t.poolEntry(name, f.Type); !yield(s.joinedEvent()) {
				return
			}
		}
		for e := range t.filtered(f) {
			if !e.restate(yield) {
				return
			}
		}
	}
}

func (e *entity) restate(yield func(api.Event) bool) bool {
	if e.declared && !yield(e.entityEvent(api.EventEntityDeclared)) {
		return false
	}
	for _, c := range e.queue {
		if !yield(e.candidateEvent(api.EventCandidateAdded, c.name)) {
			return false
		}
	}
	grant := e.ownerEvent("")
	if e.phase() != releasing {
		return yield(grant)
	}
	grant.Reason = "" // the reason that is kept is the handover's
	return yield(grant) && yield(e.releasingEvent())
}

func (e *entity) entityEvent(typ api.EventType) api.Event { return e.candidateEvent(typ, "") }

func (e *entity) candidateEvent(typ api.EventType, name string) api.Event {
	return api.Event{Type: typ, EntityType: e.id.Type, EntityID: e.id.ID, Candidate: name}
}

func (e *entity) ownerEvent(previous string) api.Event {
	return api.Event{
		Type: api.EventOwnerChanged, EntityType: e.id.Type, EntityID: e.id.ID,
		Owner: e.owner(), PreviousOwner: previous, FencingToken: e.token, Reason: e.reason,
	}
}

func (e *entity) releasingEvent() api.Event {
	event := e.ownerEvent("")
	event.Type, event.Candidate = api.EventOwnerReleasing, e.successor
	return event
}
