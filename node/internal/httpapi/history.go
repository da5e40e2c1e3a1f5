package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func history(ctx context.Context, c *call) error {
	key, limit, before := c.key(), service.PageLimit(c.limit()), c.number("before")
	return show(ctx, c, service.Keys(key), func(view *fsm.View) (api.History, error) {
		found := api.History{Events: []api.Event{}, OldestRevision: view.OldestOf(fsm.Scope{Key: key})}
		bytes := 0
		for e := range view.History(key) {
			if before != nil && e.Revision >= *before {
				continue
			}
			// A page ends between revisions, since the next one is asked for by revision.
			if n := len(found.Events); (n >= limit || bytes >= service.PageBytes) && found.Events[n-1].Revision != e.Revision {
				found.More = true
				break
			}
			found.Events = append(found.Events, e)
			bytes += len(e.Key) + len(e.Value)
		}
		return found, c.request.Reserve(ctx, bytes)
	})
}

func diff(ctx context.Context, c *call) error {
	scope := c.scope(c.query.Get("key"), c.query.Get("prefix"), api.ParseKey)
	from, to, after, limit := c.number("from"), c.number("to"), c.optionalKey("after"), c.limit()
	c.require(from != nil, "give the revision to compare with, as ?from=")
	return show(ctx, c, service.Keys(cmp.Or(scope.Key, scope.Prefix)), func(view *fsm.View) (api.Diff, error) {
		diff := api.Diff{From: *from, To: *cmp.Or(to, new(view.Revision()))}
		changes, err := view.Diff(scope, diff.From, diff.To)
		if err == nil {
			changes = slices.DeleteFunc(changes, func(change api.Change) bool { return change.Key <= after })
			diff.Changes, diff.More, err = service.Page(ctx, c.request, slices.Values(changes), limit, changeSize)
		}
		return diff, err
	})
}

// rollbackRequest is an api.Rollback in which a missing revision is not 0, which would delete everything.
type rollbackRequest struct {
	api.Rollback
	Revision *uint64 `json:"revision"`
}

func rollback(ctx context.Context, c *call) error {
	request := decode[rollbackRequest](c)
	c.require(request.Revision != nil && request.Key+request.Prefix != "", `give a "key" or a "prefix", and the "revision" to go back to`)
	scope, revision := c.scope(request.Key, request.Prefix, api.ParseFolder), *cmp.Or(request.Revision, new(uint64))
	if !c.flag("dry_run", false) {
		cmd := &pb.Command{Op: &pb.Command_Rollback{Rollback: &pb.Rollback{Key: scope.Key, Prefix: scope.Prefix, Revision: revision}}}
		return change(ctx, c, cmd, func(r *pb.Result) api.RollbackResult {
			return api.RollbackResult{Revision: r.Revision, Changed: int(r.Changed)}
		})
	}
	return show(ctx, c, service.Keys(cmp.Or(scope.Key, scope.Prefix)), func(view *fsm.View) (api.RollbackResult, error) {
		changes, err := view.PlanRollback(scope, revision)
		plan := api.RollbackResult{Revision: view.Revision(), Changed: len(changes)}
		if err == nil {
			plan.Changes, _, err = service.Page(ctx, c.request, slices.Values(changes), uint64(len(changes)), changeSize)
		}
		return plan, err
	})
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
