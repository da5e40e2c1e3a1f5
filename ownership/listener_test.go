package ownership

import (
	"slices"

	"github.com/tenure/tenure/api"
)

// A listener rebuilds the table from events alone, as a consumer of the feed would.
type listener struct {
	names    map[string]api.Event
	entities map[api.EntityID]heardEntity
}

type heardEntity struct {
	queue     []string
	owner     string
	token     uint64
	reason    api.Reason
	releasing bool
}

func newListener() listener {
	return listener{names: map[string]api.Event{}, entities: map[api.EntityID]heardEntity{}}
}

// hear applies an event, and fails on one that does not follow from those before it.
func (l listener) hear(t failer, event api.Event) {
	if event.Name != "" {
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
	case event.Type == api.EventCandidateAdded && place < 0 && known:
		e.queue = append(e.queue, event.Candidate)
	case event.Type == api.EventCandidateRemoved && place >= 0:
		e.queue = append([]string(nil), slices.Delete(e.queue, place, place+1)...)
	case event.Type == api.EventOwnerChanged && event.PreviousOwner == e.owner && (event.Owner == "") == (event.FencingToken == 0):
		e.owner, e.token, e.reason, e.releasing = event.Owner, event.FencingToken, event.Reason, false
	case event.Type == api.EventOwnerReleasing && event.Owner == e.owner && event.FencingToken == e.token && !e.releasing:
		e.reason, e.releasing = event.Reason, true
	default:
		t.Fatalf("%+v does not follow from %+v", event, e)
	}
	l.entities[event.Entity()] = e
	if len(e.queue) == 0 && e.owner == "" {
		delete(l.entities, event.Entity())
	}
}
