package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/ownership"
)

// declarationBody fits api.MaxDeclared of the longest ids, with their escapes.
const declarationBody = 4 << 20

func declaration(typ string, ids ...string) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Declare{Declare: &pb.Declare{Type: typ, Ids: ids}}}).Command()
}

func declareEntity(ctx context.Context, c *call) error {
	return c.changeEntity(ctx, declaration(c.path.entity.Type, c.path.entity.ID))
}

func declareEntities(ctx context.Context, c *call) error {
	return c.commit(ctx, declaration(c.path.entity.Type, decode[api.Declaration](c).IDs...))
}

func transfer(ctx context.Context, c *call) error {
	entity, request := c.path.entity, decode[api.Transfer](c)
	c.require(request.To != "", `the body has no "to"; give the name of the candidate that is to own the entity`)
	if c.flag("dry_run", false) {
		return c.plan(ctx, service.Moves(entity.Type), func(t *ownership.Table) (api.Plan, error) { return t.PlanTransfer(entity, request) })
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Transfer{Transfer: &pb.Transfer{Type: entity.Type, Id: entity.ID, To: request.To}}}
	return c.changeEntity(ctx, cmd.Command())
}

func getPool(ctx context.Context, c *call) error {
	c.fail(names.CheckType(c.path.entity.Type))
	return show(ctx, c, service.Entity(c.path.entity.Type), func(view *fsm.View) (api.Pool, error) {
		pool, err := view.Ownership().Pool(c.path.entity.Type)
		pool.Revision = view.Revision()
		return pool, err
	})
}

// share is an api.Share in which 0 is an error, and not the default.
type share struct {
	Weight   *int64 `json:"weight"`
	Capacity *int64 `json:"capacity"`
}

func joinPool(ctx context.Context, c *call) error {
	request := decodeOptional[share](c)
	c.require(request.Capacity == nil || *request.Capacity != 0, "the capacity is 0; leave it out for no limit, or drain a candidate that is to own nothing")
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinPool{JoinPool: &pb.PoolEntry{
		Type: c.path.entity.Type, Name: c.path.name, Lease: c.lease(), Ephemeral: c.flag("ephemeral", false),
		Weight: *cmp.Or(request.Weight, new(int64(1))), Capacity: *cmp.Or(request.Capacity, new(int64)),
	}}}
	return c.commit(ctx, cmd.Command())
}

func leavePool(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_LeavePool{LeavePool: &pb.PoolEntry{Type: c.path.entity.Type, Name: c.path.name, Lease: c.lease()}}}
	return c.commit(ctx, cmd.Command())
}

// plan answers a dry run.
func (c *call) plan(ctx context.Context, q service.Query, plan func(*ownership.Table) (api.Plan, error)) error {
	return show(ctx, c, q, func(view *fsm.View) (api.Plan, error) {
		planned, err := plan(view.Ownership())
		planned.Revision = view.Revision()
		return planned, err
	})
}

func drain(ctx context.Context, c *call) error {
	request := decodeOptional[api.DrainRequest](c)
	if c.flag("dry_run", false) {
		return c.plan(ctx, service.Drains, func(t *ownership.Table) (api.Plan, error) { return t.PlanDrain(c.path.name, request) })
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Drain{Drain: &pb.Migration{Subject: c.path.name, MaxMoves: int64(request.MaxMoves)}}}
	return c.commit(ctx, cmd.Command())
}

func undrain(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Undrain{Undrain: &pb.Migration{Subject: c.path.name}}}
	return c.commit(ctx, cmd.Command())
}

func getDrain(ctx context.Context, c *call) error {
	return show(ctx, c, service.Drains, func(view *fsm.View) (api.Drain, error) {
		progress, found := view.Ownership().Drain(c.path.name)
		if !found {
			return progress, api.ErrNotFound.Errorf("%.100q is not being drained", c.path.name)
		}
		return progress, nil
	})
}

func listDrains(ctx context.Context, c *call) error {
	return show(ctx, c, service.Drains, func(view *fsm.View) (api.DrainList, error) {
		return api.DrainList{Revision: view.Revision(), Drains: view.Ownership().Drains()}, nil
	})
}

func rebalance(ctx context.Context, c *call) error {
	request := decode[api.RebalanceRequest](c)
	if c.flag("dry_run", false) {
		return c.plan(ctx, service.Moves(request.Type), func(t *ownership.Table) (api.Plan, error) { return t.PlanRebalance(request) })
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Rebalance{Rebalance: &pb.Migration{Subject: request.Type, MaxMoves: int64(request.MaxMoves)}}}
	return c.commit(ctx, cmd.Command())
}

func getRebalance(ctx context.Context, c *call) error {
	typ := c.query.Get("type")
	return show(ctx, c, service.Entity(typ), func(view *fsm.View) (api.Rebalance, error) { return view.Ownership().Rebalance(typ) })
}

func stopRebalance(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopRebalance{StopRebalance: &pb.Migration{Subject: c.query.Get("type")}}}
	return c.commit(ctx, cmd.Command())
}
