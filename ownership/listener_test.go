package ownership

import (
	"slices"

	"github.com/tenure/tenure/api"
)

// A listener rebuilds the table from events alone, as a consumer of the feed would.
type listener struct {
	names    map[string]api.Event
	entities map[api.EntityID]heardEntity
	pools    map[string][]heardPoolEntry
	drained  map[string]bool
}

type heardPoolEntry struct {
	name string
	api.Share
}

type heardEntity struct {
	queue     []string
	owner     string
	token     uint64
	reason    api.Reason
	releasing bool
	successor string
	declared  bool
}

func newListener() listener {
	return listener{names: map[string]api.Event{}, entities: map[api.EntityID]heardEntity{}, pools: map[string][]heardPoolEntry{}, drained: map[string]bool{}}
}

// hear applies an event, and fails on one that does not follow from those before it.
func (l listener) hear(t failer, event api.Event) {
	switch event.Type {
	case api.EventPoolJoined, api.EventPoolLeft:
		l.hearOfPool(t, event)
		return
	case api.EventDrainStarted, api.EventDrainEnded:
		if l.drained[event.Name] == (event.Type == api.EventDrainStarted) {
			t.Fatalf("%+v changes nothing", event)
		}
		if l.drained[event.Name] = true; event.Type == api.EventDrainEnded {
			delete(l.drained, event.Name)
		}
		return
	case api.EventMemberChanged, api.EventWorkerChanged:
		l.names[event.Name] = api.Event{Type: event.Type, Status: event.Status, Voter: event.Voter}
		if event.Status == api.Removed {
			delete(l.names, event.Name)
		}
		return
	}

	e := l.entities[event.Entity()]
	place := slices.Index(e.queue, event.Candidate)
	_, known := l.names[event.Candidate]
	switch {
	case event.Type == api.EventEntityDeclared && !e.declared, event.Type == api.EventEntityDeleted && e.declared:
		e.declared = !e.declared
	case event.Type == api.EventCandidateAdded && place < 0 && known:
		e.queue = append(e.queue, event.Candidate)
	case event.Type == api.EventCandidateRemoved && place >= 0:
		e.queue = append([]string(nil), slices.Delete(e.queue, place, place+1)...)
	case event.Type == api.EventOwnerChanged && event.PreviousOwner == e.owner && (event.Owner == "") == (event.FencingToken == 0):
		e.owner, e.token, e.reason, e.releasing, e.successor = event.Owner, event.FencingToken, event.Reason, false, ""
	case event.Type == api.EventOwnerReleasing && event.Owner == e.owner && event.FencingToken == e.token && !e.releasing:
		e.reason, e.releasing, e.successor = event.Reason, true, event.Candidate
	default:
		t.Fatalf("%+v does not follow from %+v", event, e)
	}
	l.entities[event.Entity()] = e
	if len(e.queue) == 0 && e.owner == "" && !e.declared {
		delete(l.entities, event.Entity())
	}
}

func (l listener) poolEntry(typ, name string) int {
	return slices.IndexFunc(l.pools[typ], func(s heardPoolEntry) bool { return s.name == name })
}

func (l listener) hearOfPool(t failer, event api.Event) {
	poolEntries, place := l.pools[event.EntityType], l.poolEntry(event.EntityType, event.Candidate)
	switch {
	case event.Type == api.EventPoolLeft && place >= 0:
		poolEntries = slices.Delete(poolEntries, place, place+1)
	case event.Type == api.EventPoolJoined && place < 0:
		poolEntries = append(poolEntries, heardPoolEntry{event.Candidate, event.Share})
	case event.Type == api.EventPoolJoined && poolEntries[place].Share != event.Share:
		poolEntries[place].Share = event.Share
	default:
		t.Fatalf("%+v does not follow from %+v", event, poolEntries)
	}
	if l.pools[event.EntityType] = poolEntries; len(poolEntries) == 0 {
		delete(l.pools, event.EntityType)
	}
}

// mayTake reports whether the name is a candidate that is alive, is not drained, and has room for the entity.
func (l listener) mayTake(name string, id api.EntityID) bool {
	e, place := l.entities[id], l.poolEntry(id.Type, name)
	isCandidate := slices.Contains(e.queue, name) || place >= 0 && (e.declared || len(e.queue) > 0)
	if !isCandidate || l.names[name].Status != api.Alive || l.drained[name] {
		return false
	}
	load := 0
	for other, e := range l.entities {
		if other != id && other.Type == id.Type && (e.owner == name && !e.releasing || e.successor == name) {
			load++
		}
	}
	return place < 0 || l.pools[id.Type][place].Capacity == 0 || load < l.pools[id.Type][place].Capacity
}
