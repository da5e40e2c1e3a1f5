package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
)

func listTypes(ctx context.Context, c *call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	types := visible(&c.caller, view.Ownership().Types(c.query.Get("after")), func(t api.Census) string { return t.Type })
	first, more := page(types, limit, func(t api.Census) int { return len(t.Type) })
	return reply(c, api.TypeList{Revision: view.Revision(), Types: first, More: more})
}

func getSpread(ctx context.Context, c *call) error {
	typ := c.query.Get("type")
	limit, err := c.limit()
	if err := cmp.Or(names.CheckType(typ), err); err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	first, more := page(view.Ownership().Loads(typ, c.query.Get("after")), limit, func(l api.Load) int { return len(l.Name) })
	return reply(c, api.Spread{Revision: view.Revision(), Census: view.Ownership().Census(typ), Owners: first, More: more})
}
