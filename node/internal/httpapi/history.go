package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func history(ctx context.Context, c *call) error {
	q := fsm.HistoryQuery{Before: c.number("before"), After: c.optionalKey("after"), Deleted: c.flag("deleted", false)}
	if c.query.Has("prefix") {
		q.Scope = c.queryScope()
	} else {
		q.Key = c.key()
	}
	if since := c.moment("since"); since != nil {
		q.SinceRevision, q.SinceTime = since.revision, since.time
	}
	c.require(q.After == "" || q.Before != nil, "after goes with before: give the revision and the key of the last event")
	limit, longest := service.PageLimit(c.limit()), service.PageLimit(math.MaxUint64)
	return show(ctx, c, pastOf(q.Scope), func(view *fsm.View) (api.History, error) {
		found := api.History{Events: []api.Event{}, OldestRevision: view.OldestOf(q.Scope)}
		var last api.Event
		bytes := 0
		for e := range view.History(q) {
			// A page ends between revisions if it can, and otherwise between keys.
			full, within := len(found.Events) >= longest || bytes >= service.PageBytes, e.Revision == last.Revision
			if found.More = !within && len(found.Events) >= limit || full && (!within || e.Key != last.Key); found.More {
				found.Partial = within
				break
			}
			found.Events, last = append(found.Events, e), e
			bytes += len(e.Key) + len(e.Value) + len(e.Message)
		}
		// Only a revision that is too large for any page is cut.
		if start := slices.IndexFunc(found.Events, func(e api.Event) bool { return e.Revision == last.Revision }); found.Partial && start > 0 {
			found.Events, found.Partial = found.Events[:start], false
		}
		return found, c.request.Reserve(ctx, bytes)
	})
}

func audit(ctx context.Context, c *call) error {
	since, before, limit := cmp.Or(c.moment("since"), new(moment)), c.number("before"), c.limit()
	return show(ctx, c, service.Configuration, func(view *fsm.View) (page api.Audit, err error) {
		selected := func(yield func(api.AuditRecord) bool) {
			for r := range view.Audit() {
				recent := r.Time.After(since.time) && r.Revision >= since.revision // Not every record takes a revision.
				if !recent || (before == nil || r.Number < *before) && !yield(r) {
					return
				}
			}
		}
		page.Records, page.More, err = service.Page(ctx, c.request, selected, limit, func(r api.AuditRecord) int {
			return len(r.Subject) + len(r.Detail) + len(r.Message)
		})
		return page, err
	})
}

func diff(ctx context.Context, c *call) error {
	scope, from, to, after, limit := c.queryScope(), c.moment("from"), c.moment("to"), c.optionalKey("after"), c.limit()
	c.require(from != nil, "give the revision to compare with, as ?from=")
	return show(ctx, c, pastOf(scope), func(view *fsm.View) (api.Diff, error) {
		diff := api.Diff{From: from.in(view, scope), To: to.in(view, scope)}
		changes, err := view.Diff(scope, diff.From, diff.To, after, service.PageLimit(limit)+1)
		if err == nil {
			diff.Changes, diff.More, err = service.Page(ctx, c.request, slices.Values(changes), limit, changeSize)
		}
		return diff, err
	})
}

// rollbackRequest is an api.Rollback whose revision may be an age or a time, and is not 0 if it is missing: that would delete everything.
type rollbackRequest struct {
	api.Rollback
	Revision *json.RawMessage `json:"revision"`
}

func rollback(ctx context.Context, c *call) error {
	request := decode[rollbackRequest](c)
	c.require(request.Revision != nil && request.Key+request.Prefix != "", `give a "key" or a "prefix", and the "revision" to go back to`)
	scope, to := c.scope(request.Key, request.Prefix, api.ParseFolder), c.momentInJSON("revision", *cmp.Or(request.Revision, new(json.RawMessage)))
	if c.flag("dry_run", false) {
		return show(ctx, c, pastOf(scope), func(view *fsm.View) (api.RollbackResult, error) {
			changed, first, err := view.PlanRollback(scope, to.in(view, scope), service.PageLimit(math.MaxUint64))
			plan := api.RollbackResult{Revision: view.Revision(), Changed: changed}
			if err == nil {
				plan.Changes, _, err = service.Page(ctx, c.request, slices.Values(first), math.MaxUint64, changeSize)
			}
			return plan, err
		})
	}
	if !to.time.IsZero() {
		view, err := c.read(ctx, pastOf(scope))
		if err != nil {
			return err
		}
		to.revision = to.in(view, scope)
	}
	cmd := &pb.Command{Op: &pb.Command_Rollback{Rollback: &pb.Rollback{Key: scope.Key, Prefix: scope.Prefix, Revision: to.revision}}}
	return change(ctx, c, cmd, func(r *pb.Result) api.RollbackResult {
		return api.RollbackResult{Revision: r.Revision, Changed: int(r.Changed)}
	})
}

func pastOf(scope fsm.Scope) service.Query { return service.Keys(cmp.Or(scope.Key, scope.Prefix)) }

// queryScope returns the key or the prefix that the query names. The default is every key.
func (c *call) queryScope() fsm.Scope {
	return c.scope(c.query.Get("key"), c.query.Get("prefix"), api.ParseKey)
}

func (c *call) scope(key, prefix string, parsePrefix func(string) (string, error)) fsm.Scope {
	if key == "" {
		return fsm.Scope{Prefix: c.parsed(parsePrefix(prefix))}
	}
	c.require(prefix == "", "give a key or a prefix, not both")
	return fsm.Scope{Key: c.parsed(api.ParseKey(key))}
}

func changeSize(change api.Change) (size int) {
	for _, side := range []*api.Item{change.Before, change.After} {
		if side != nil {
			size += itemSize(*side)
		}
	}
	return size
}
