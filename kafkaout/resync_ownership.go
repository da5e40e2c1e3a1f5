package kafkaout

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/tenure/tenure/api"
)

// maxOwnershipRecord is far more than any ownership event of ours takes.
const maxOwnershipRecord = 64 << 10

// ownershipState reads the ownership topic, and returns what makes it right.
// The removals come first, so that a candidate that is out of place in a queue
// can be taken out and restated.
func (w *resyncWriter) ownershipState() (iter.Seq[placedEvent], error) {
	topic := w.routing.ownership()
	place := func(e api.Event) placedEvent { return placedEvent{w.layout.place(topic, e.RecordKey()), e} }
	truth := newOwnershipFold()
	for e := range w.view.OwnershipEvents() {
		truth.apply(e)
	}

	var removals []placedEvent
	for p := range w.layout.partitions(topic) {
		held := newOwnershipFold()
		if err := w.retained(p, held.fold); err != nil {
			return nil, err
		}
		for _, e := range held.removals(truth, topic, func(e api.Event) bool { return place(e).to == p }) {
			removals = append(removals, placedEvent{p, e})
		}
	}
	return func(yield func(placedEvent) bool) {
		for _, e := range removals {
			if !yield(e) {
				return
			}
		}
		for e := range w.view.OwnershipEvents() {
			if !yield(place(e)) {
				return
			}
		}
	}, nil
}

// ownershipFold is what a consumer holds once it has folded ownership events.
type ownershipFold struct {
	members, workers, drains map[string]bool
	// entities also holds each type's pool, as the queue of the entity with no id.
	entities map[api.EntityID]entityState
}

type entityState struct {
	owner    string
	queue    []string
	declared bool
}

func newOwnershipFold() ownershipFold {
	return ownershipFold{members: map[string]bool{}, workers: map[string]bool{}, drains: map[string]bool{}, entities: map[api.EntityID]entityState{}}
}

// fold takes in one record, which anyone may have written.
func (r ownershipFold) fold(_, value []byte) {
	var e api.Event
	if len(value) <= maxOwnershipRecord && e.UnmarshalJSON(value) == nil {
		r.apply(e)
	}
}

func (r ownershipFold) apply(e api.Event) {
	entity := r.entities[e.Entity()]
	switch e.Type {
	case api.EventMemberChanged:
		applyStatus(r.members, e)
		return
	case api.EventWorkerChanged:
		applyStatus(r.workers, e)
		return
	case api.EventDrainStarted:
		applyStatus(r.drains, api.Event{Name: e.Name})
		return
	case api.EventDrainEnded:
		delete(r.drains, e.Name)
		return
	case api.EventEntityDeclared, api.EventEntityDeleted:
		entity.declared = e.Type == api.EventEntityDeclared
	case api.EventCandidateAdded, api.EventPoolJoined:
		if !slices.Contains(entity.queue, e.Candidate) {
			entity.queue = append(entity.queue, e.Candidate)
		}
	case api.EventCandidateRemoved, api.EventPoolLeft:
		entity.queue = slices.DeleteFunc(entity.queue, func(name string) bool { return name == e.Candidate })
	case api.EventOwnerChanged, api.EventOwnerReleasing:
		entity.owner = e.Owner
	default:
		return
	}
	if entity.owner == "" && len(entity.queue) == 0 && !entity.declared {
		delete(r.entities, e.Entity())
	} else if e.EntityType != "" {
		r.entities[e.Entity()] = entity
	}
}

func applyStatus(present map[string]bool, e api.Event) {
	if e.Status == api.Removed {
		delete(present, e.Name)
	} else if e.Name != "" {
		present[e.Name] = true
	}
}

// removals returns the events that take out of one partition's fold whatever
// a restatement of the truth would not put right. What is true but not here, on
// this partition, is marked as moved to the topic.
func (r ownershipFold) removals(truth ownershipFold, topic string, here func(api.Event) bool) (events []api.Event) {
	// stays reports whether what an event is about is restated here, and marks the event if it is restated elsewhere.
	stays := func(e *api.Event, exists bool) bool {
		if exists && !here(*e) {
			e.MovedTo = topic
		}
		return exists && e.MovedTo == ""
	}
	byName := func(a, b api.EntityID) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID)) }
	for _, id := range slices.SortedFunc(maps.Keys(r.entities), byName) {
		actual, exists := truth.entities[id]
		gone := api.Event{Type: api.EventOwnerChanged, EntityType: id.Type, EntityID: id.ID, PreviousOwner: r.entities[id].owner, Reason: api.ReasonDeleted}
		kept := stays(&gone, exists)
		removal := api.Event{Type: api.EventCandidateRemoved, EntityType: id.Type, EntityID: id.ID, MovedTo: gone.MovedTo}
		if id.ID == "" {
			removal.Type = api.EventPoolLeft
		}
		// Restating appends, so only the head of the true queue may stay, in its order.
		for _, name := range r.entities[id].queue {
			if kept && len(actual.queue) > 0 && actual.queue[0] == name {
				actual.queue = actual.queue[1:]
				continue
			}
			removal.Candidate = name
			events = append(events, removal)
		}
		if r.entities[id].declared && (!kept || !actual.declared) {
			events = append(events, api.Event{Type: api.EventEntityDeleted, EntityType: id.Type, EntityID: id.ID, MovedTo: gone.MovedTo})
		}
		if !kept && (id.ID != "" || gone.PreviousOwner != "") {
			events = append(events, gone)
		}
	}
	remove := func(removal api.Event, held, actual map[string]bool) {
		for _, name := range slices.Sorted(maps.Keys(held)) {
			gone := removal
			if gone.Name = name; !stays(&gone, actual[name]) {
				events = append(events, gone)
			}
		}
	}
	remove(api.Event{Type: api.EventDrainEnded}, r.drains, truth.drains)
	remove(api.Event{Type: api.EventMemberChanged, Status: api.Removed}, r.members, truth.members)
	remove(api.Event{Type: api.EventWorkerChanged, Status: api.Removed}, r.workers, truth.workers)
	return events
}
