package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

func history(ctx context.Context, c *call) error {
	key, keyErr := c.key()
	limit, limitErr := c.limit()
	before, beforeErr := c.number("before")
	if err := cmp.Or(keyErr, limitErr, beforeErr); err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	found := api.History{Events: []api.Event{}, OldestRevision: view.OldestOf(fsm.Scope{Key: key})}
	bytes := 0
	for e := range view.History(key) {
		if before != nil && e.Revision >= *before {
			continue
		}
		// A page ends between revisions, since the next one is asked for by revision.
		if n := len(found.Events); (n >= limit || bytes >= maxPageBytes) && found.Events[n-1].Revision != e.Revision {
			found.More = true
			break
		}
		found.Events = append(found.Events, e)
		bytes += len(e.Value)
	}
	return reply(c, found)
}

func diff(ctx context.Context, c *call) error {
	scope, scopeErr := parseScope(c.query.Get("key"), c.query.Get("prefix"), api.ParseKey)
	from, fromErr := c.number("from")
	to, toErr := c.number("to")
	after, afterErr := c.afterKey()
	limit, limitErr := c.limit()
	if err := cmp.Or(scopeErr, fromErr, toErr, afterErr, limitErr); err != nil {
		return err
	}
	if from == nil {
		return api.ErrInvalid.Errorf("give the revision to compare with, as ?from=")
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	to = cmp.Or(to, new(view.Revision()))
	changes, err := view.Diff(scope, *from, *to)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(change api.Change) bool { return change.Key <= after })
	first, more := page(slices.Values(changes), limit, changeSize)
	return reply(c, api.Diff{From: *from, To: *to, Changes: first, More: more})
}

// rollbackRequest is an api.Rollback in which a missing revision is not 0, which would delete everything.
type rollbackRequest struct {
	api.Rollback
	Revision *uint64 `json:"revision"`
}

func rollback(ctx context.Context, c *call) error {
	request, bodyErr := decode[rollbackRequest](c.body)
	dryRun, flagErr := c.flag("dry_run", false)
	if err := cmp.Or(bodyErr, flagErr); err != nil {
		return err
	}
	if request.Revision == nil || request.Key == "" && request.Prefix == "" {
		return api.ErrInvalid.Errorf(`give a "key" or a "prefix", and the "revision" to go back to`)
	}
	scope, err := parseScope(request.Key, request.Prefix, api.ParseFolder)
	if err != nil {
		return err
	}
	if dryRun {
		return planRollback(ctx, c, scope, *request.Revision)
	}
	result, err := c.write(ctx, &pb.Command{Op: &pb.Command_Rollback{
		Rollback: &pb.Rollback{Key: scope.Key, Prefix: scope.Prefix, Revision: *request.Revision},
	}})
	if err != nil {
		return err
	}
	return reply(c, api.RollbackResult{Revision: result.Revision, Changed: int(result.Changed)})
}

func planRollback(ctx context.Context, c *call, scope fsm.Scope, revision uint64) error {
	if err := c.mayRead(cmp.Or(scope.Key, scope.Prefix)); err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	changes, err := view.PlanRollback(scope, revision)
	if err != nil {
		return err
	}
	first, _ := page(slices.Values(changes), maxPage, changeSize)
	return reply(c, api.RollbackResult{Revision: view.Revision(), Changed: len(changes), Changes: first})
}

func parseScope(key, prefix string, parsePrefix func(string) (string, error)) (scope fsm.Scope, err error) {
	switch {
	case key == "":
		scope.Prefix, err = parsePrefix(prefix)
	case prefix == "":
		scope.Key, err = api.ParseKey(key)
	default:
		err = api.ErrInvalid.Errorf("give a key or a prefix, not both")
	}
	return scope, err
}

func changeSize(change api.Change) (size int) {
	for _, side := range []*api.Item{change.Before, change.After} {
		if side != nil {
			size += itemSize(*side)
		}
	}
	return size
}
