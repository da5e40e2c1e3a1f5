package httpapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

func getEntity(ctx context.Context, c *call) error {
	if err := names.CheckEntity(c.path.entity); err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	entity, found := view.Ownership().Explain(c.path.entity)
	if !found {
		return api.ErrNotFound.Errorf("the entity %q does not exist; declare it, or register a candidate", c.path.entity)
	}
	return reply(c, entity)
}

func listEntities(ctx context.Context, c *call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	filter := ownership.Filter{Type: c.query.Get("type"), Owner: c.query.Get("owner")}
	if filter.Unowned, err = c.flag("unowned", false); err != nil {
		return err
	}
	if after := c.query.Get("after"); after != "" {
		var whole bool
		if filter.After.Type, filter.After.ID, whole = strings.Cut(after, "/"); !whole {
			return api.ErrInvalid.Errorf("after is %.100q; give the last entity of the page before, as TYPE/ID", after)
		}
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	const candidateBytes = 64
	entities := visible(&c.caller, view.Ownership().Entities(filter), func(e api.Entity) string { return e.Type })
	first, more := page(entities, limit, func(e api.Entity) int { return len(e.ID) + candidateBytes*len(e.Candidates) })
	return reply(c, api.EntityList{Revision: view.Revision(), Entities: first, More: more})
}

func deleteEntity(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_DeleteEntity{DeleteEntity: pb.NewEntityRef(c.path.entity)}}
	return c.commit(ctx, cmd.Command())
}

func listPolicies(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	policies := visible(&c.caller, slices.Values(view.Ownership().Policies()), func(p api.Policy) string { return p.Type })
	return reply(c, api.PolicyList{Revision: view.Revision(), Policies: slices.AppendSeq([]api.Policy{}, policies)})
}

func getPolicy(ctx context.Context, c *call) error {
	if err := names.CheckType(c.path.entity.Type); err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	return reply(c, view.Ownership().Policy(c.path.entity.Type))
}

func setPolicy(ctx context.Context, c *call) error {
	policy, err := decode[api.Policy](c.body)
	if err != nil {
		return err
	}
	if policy.Type != "" && policy.Type != c.path.entity.Type {
		return api.ErrInvalid.Errorf("the body's type differs from the path's; give it in the path alone")
	}
	policy.Type, policy.Strategy = c.path.entity.Type, cmp.Or(policy.Strategy, api.StrategyFirst)
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_SetPolicy{
		SetPolicy: &pb.SetPolicy{Type: policy.Type, Strategy: string(policy.Strategy), Delay: int64(policy.Delay), RebalanceAfter: int64(policy.RebalanceAfter)},
	}}
	if _, err := c.write(ctx, cmd.Command()); err != nil {
		return err
	}
	return reply(c, policy)
}
