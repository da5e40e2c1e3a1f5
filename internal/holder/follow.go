package holder

import (
	"context"
	"errors"

	"github.com/tenure/tenure/api"
)

// batch is the owners that one revision changed, or else those of all the entities of a type.
type batch struct {
	owners   []api.Ownership
	restated bool
}

// follow sends the present owners of a type's entities, and then every change,
// until ctx ends. It reads no further than batches is read, so a slow reader's
// backlog stays in the cluster's change log. Where that no longer reaches back,
// or the watch fails for any other reason, the owners are restated.
//
// It reports to started once: nil when it has the present owners, or the refusal that ends it.
func (h *Holder) follow(ctx context.Context, entityType string, batches chan<- batch, started chan<- error) {
	b := newBackoff()
	for {
		restated := true
		for events, err := range h.backend.Watch(ctx, api.Watch{EntityType: entityType, OwnersOnly: true, Initial: true}) {
			if started != nil && (err == nil || refused(err)) {
				started <- err
				if started = nil; err != nil {
					return
				}
			}
			if err != nil {
				if refused(err) && !errors.Is(err, api.ErrCompacted) {
					h.log.Warn("a listener's watch was refused", "type", entityType, "error", err)
				}
				break
			}
			if owners := ownersIn(events); restated || len(owners) > 0 {
				select {
				case batches <- batch{owners: owners, restated: restated}:
				case <-ctx.Done():
					return
				}
			}
			restated = false
			b.Reset()
		}
		if !b.Sleep(ctx) {
			return
		}
	}
}

func ownersIn(events []api.Event) []api.Ownership {
	var owners []api.Ownership
	for _, e := range events {
		if e.Type == api.EventOwnerChanged {
			owners = append(owners, api.Ownership{Entity: e.Entity(), Owner: e.Owner, Token: e.FencingToken, Reason: e.Reason})
		}
	}
	return owners
}
