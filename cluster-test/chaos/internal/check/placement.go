package check

import (
	"slices"

	"github.com/tenure/tenure/api"
)

// placement is the pools and the drains, as a reader holds them who has applied events.
type placement struct {
	seats   map[seat]bool
	drained map[string]bool
}

type seat struct{ entityType, name string }

func (p placement) apply(e api.Event) {
	switch e.Type {
	case api.EventPoolJoined, api.EventPoolLeft:
		p.seats[seat{e.EntityType, e.Candidate}] = e.Type == api.EventPoolJoined
	case api.EventDrainStarted, api.EventDrainEnded:
		p.drained[e.Name] = e.Type == api.EventDrainStarted
	}
}

// stands reports whether the name is a candidate for the entity, in its queue or through the pool.
func (s *state) stands(name string, id api.EntityID) bool {
	return s.placement.seats[seat{id.Type, name}] || slices.Contains(s.entities[id].queue, name)
}
