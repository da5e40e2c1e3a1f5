package httpapi

import (
	"context"
	"encoding/json"
	"iter"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/ownership"
)

// restconfEntity is an entity in OpenDaylight's entity-owners model.
type restconfEntity struct {
	ID         string              `json:"id"`
	Candidates []restconfCandidate `json:"candidate"`
	Owner      string              `json:"owner"`
}

type restconfCandidate struct {
	Name string `json:"name"`
}

func entityOwners(ctx context.Context, c *call) error {
	view, err := c.read(ctx, service.AllEntities)
	if err != nil {
		return err
	}
	table, s := view.Ownership(), c.openDump("application/json")
	defer s.close()
	s.text(`{"entity-owners":{"entity-type":`)
	types := service.Visible(c.request, entityTypes(table), func(entityType string) string { return entityType })
	array(s, types, func(entityType string) {
		s.text(`{"type":`)
		s.bytes(json.Marshal(entityType))
		s.text(`,"entity":`)
		array(s, table.Entities(ownership.Filter{Type: entityType}), func(e api.Entity) { s.bytes(json.Marshal(toRestconf(e))) })
		s.text("}")
	})
	s.text("}}\n")
	return nil
}

func entityTypes(table *ownership.Table) iter.Seq[string] {
	return func(yield func(string) bool) {
		last := ""
		for e := range table.Entities(ownership.Filter{}) {
			if e.Type != last && !yield(e.Type) {
				return
			}
			last = e.Type
		}
	}
}

func toRestconf(e api.Entity) restconfEntity {
	// An instance identifier has no escapes: a name is enclosed in the quote that it does not hold.
	quote := "'"
	if strings.Contains(e.ID, quote) {
		quote = `"`
	}
	out := restconfEntity{
		ID:         "/general-entity:entity[general-entity:name=" + quote + e.ID + quote + "]",
		Candidates: make([]restconfCandidate, len(e.Candidates)),
		Owner:      e.Owner,
	}
	for i, candidate := range e.Candidates {
		out.Candidates[i].Name = candidate.Name
	}
	return out
}
