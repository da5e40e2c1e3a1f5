package httpapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/ownership"
)

func getEntity(ctx context.Context, c *call) error {
	c.fail(names.CheckEntity(c.path.entity))
	return show(ctx, c, service.Entity(c.path.entity.Type), func(view *fsm.View) (api.Entity, error) {
		entity, found := view.Ownership().Explain(c.path.entity)
		if !found {
			return entity, api.ErrNotFound.Errorf("the entity %q does not exist; declare it, or register a candidate", c.path.entity)
		}
		return entity, nil
	})
}

func listEntities(ctx context.Context, c *call) error {
	const maxExplained = 100 // Each explanation walks the type's pool.
	filter := ownership.Filter{Type: c.query.Get("type"), Owner: c.query.Get("owner"), Unowned: c.flag("unowned", false), Contains: c.query.Get("contains")}
	limit, why := c.limit(), c.flag("why", false)
	if why {
		limit = min(cmp.Or(limit, maxExplained), maxExplained)
	}
	if after := c.query.Get("after"); after != "" {
		var whole bool
		filter.After.Type, filter.After.ID, whole = strings.Cut(after, "/")
		c.require(whole, "after is %.100q; give the last entity of the page before, as TYPE/ID", after)
	}
	return show(ctx, c, service.Entities(filter.Type), func(view *fsm.View) (api.EntityList, error) {
		const candidateBytes = 64
		entities := service.Visible(c.request, view.Ownership().Entities(filter), func(e api.Entity) string { return e.Type })
		first, more, err := service.Page(ctx, c.request, entities, limit, func(e api.Entity) int { return len(e.ID) + candidateBytes*(1+len(e.Candidates)) })
		for i, e := range first {
			if why && e.State == api.Unowned {
				explained, _ := view.Ownership().Explain(e.EntityID)
				first[i].Why = explained.Why
			}
		}
		return api.EntityList{Revision: view.Revision(), Entities: first, More: more}, err
	})
}

func deleteEntity(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_DeleteEntity{DeleteEntity: pb.NewEntityRef(c.path.entity)}}
	return c.commit(ctx, cmd.Command())
}

type moveList struct {
	Revision uint64      `json:"revision"`
	Moves    []api.Event `json:"moves"`
	More     bool        `json:"more"`
	// OldestRevision is the one after which every move is kept.
	OldestRevision uint64 `json:"oldest_revision"`
}

func listMoves(ctx context.Context, c *call) error {
	typ, limit := c.query.Get("type"), c.limit()
	c.fail(names.CheckType(typ))
	return show(ctx, c, service.Entities(typ), func(view *fsm.View) (moveList, error) {
		first, more, err := service.Page(ctx, c.request, view.Moves(typ), limit, func(e api.Event) int { return len(e.EntityID) })
		return moveList{Revision: view.Revision(), Moves: first, More: more, OldestRevision: view.Oldest()}, err
	})
}

func listTypes(ctx context.Context, c *call) error {
	limit, unowned := c.limit(), c.flag("unowned", false)
	return show(ctx, c, service.Entities(""), func(view *fsm.View) (api.TypeList, error) {
		selected := func(yield func(api.Census) bool) {
			for t := range view.Ownership().Types(c.query.Get("after")) {
				if (!unowned || t.Unowned > 0) && !yield(t) {
					return
				}
			}
		}
		types := service.Visible(c.request, selected, func(t api.Census) string { return t.Type })
		first, more, err := service.Page(ctx, c.request, types, limit, func(t api.Census) int { return len(t.Type) })
		return api.TypeList{Revision: view.Revision(), Types: first, More: more}, err
	})
}

func getSpread(ctx context.Context, c *call) error {
	typ, limit := c.query.Get("type"), c.limit()
	c.fail(names.CheckType(typ))
	return show(ctx, c, service.Entities(typ), func(view *fsm.View) (api.Spread, error) {
		first, more, err := service.Page(ctx, c.request, view.Ownership().Loads(typ, c.query.Get("after")), limit, func(l api.Load) int { return len(l.Name) })
		return api.Spread{Revision: view.Revision(), Census: view.Ownership().Census(typ), Owners: first, More: more}, err
	})
}

func listPolicies(ctx context.Context, c *call) error {
	return show(ctx, c, service.Entity(""), func(view *fsm.View) (api.PolicyList, error) {
		policies := service.Visible(c.request, slices.Values(view.Ownership().Policies()), func(p api.Policy) string { return p.Type })
		return api.PolicyList{Revision: view.Revision(), Policies: slices.AppendSeq([]api.Policy{}, policies)}, nil
	})
}

func getPolicy(ctx context.Context, c *call) error {
	typ := c.path.entity.Type
	c.fail(names.CheckType(typ))
	return show(ctx, c, service.Entity(typ), func(view *fsm.View) (api.Policy, error) { return view.Ownership().Policy(typ), nil })
}

func setPolicy(ctx context.Context, c *call) error {
	policy := decode[api.Policy](c)
	c.require(policy.Type == "" || policy.Type == c.path.entity.Type, "the body's type differs from the path's; give it in the path alone")
	policy.Type, policy.Strategy = c.path.entity.Type, cmp.Or(policy.Strategy, api.StrategyFirst)
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_SetPolicy{
		SetPolicy: &pb.SetPolicy{Type: policy.Type, Strategy: string(policy.Strategy), Delay: int64(policy.Delay), RebalanceAfter: int64(policy.RebalanceAfter)},
	}}
	return change(ctx, c, cmd.Command(), func(*pb.Result) api.Policy { return policy })
}
