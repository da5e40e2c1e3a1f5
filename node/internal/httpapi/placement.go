package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

// declarationBody fits api.MaxDeclared of the longest ids, with their escapes.
const declarationBody = 4 << 20

// decodeOptional is decode for a body that may be left out.
func decodeOptional[T any](body []byte) (v T, err error) {
	if len(body) == 0 {
		return v, nil
	}
	return decode[T](body)
}

// changeEntity is write for a route that replies with the entity.
func (c *call) changeEntity(ctx context.Context, cmd *pb.OwnershipCommand) error {
	result, err := c.write(ctx, cmd.Command())
	if err != nil {
		return err
	}
	return reply(c, result.Entity.API())
}

func declaration(typ string, ids ...string) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Declare{Declare: &pb.Declare{Type: typ, Ids: ids}}}
}

func declareEntity(ctx context.Context, c *call) error {
	return c.changeEntity(ctx, declaration(c.path.entity.Type, c.path.entity.ID))
}

func declareEntities(ctx context.Context, c *call) error {
	request, err := decode[api.Declaration](c.body)
	if err := cmp.Or(err, ownership.CheckDeclaration(c.path.entity.Type, request.IDs)); err != nil {
		return err
	}
	return c.commit(ctx, declaration(c.path.entity.Type, request.IDs...).Command())
}

func transfer(ctx context.Context, c *call) error {
	request, err := decode[api.Transfer](c.body)
	if err != nil {
		return err
	}
	if request.To == "" {
		return api.ErrInvalid.Errorf(`the body has no "to"; give the name of the candidate that is to own the entity`)
	}
	return c.planOr(ctx, func(t *ownership.Table) (api.Plan, error) { return t.PlanTransfer(c.path.entity, request) }, func() error {
		return c.changeEntity(ctx, &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Transfer{
			Transfer: &pb.Transfer{Type: c.path.entity.Type, Id: c.path.entity.ID, To: request.To},
		}})
	})
}

func getPool(ctx context.Context, c *call) error {
	if err := names.CheckType(c.path.entity.Type); err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	pool, err := view.Ownership().Pool(c.path.entity.Type)
	if err != nil {
		return err
	}
	pool.Revision = view.Revision()
	return reply(c, pool)
}

// share is an api.Share in which 0 is an error, and not the default.
type share struct {
	Weight   *int64 `json:"weight"`
	Capacity *int64 `json:"capacity"`
}

func joinPool(ctx context.Context, c *call) error {
	request, bodyErr := decodeOptional[share](c.body)
	lease, leaseErr := c.lease()
	ephemeral, flagErr := c.flag("ephemeral", false)
	if err := cmp.Or(bodyErr, leaseErr, flagErr); err != nil {
		return err
	}
	if request.Capacity != nil && *request.Capacity == 0 {
		return api.ErrInvalid.Errorf("the capacity is 0; leave it out for no limit, or drain a candidate that is to own nothing")
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinPool{JoinPool: &pb.Seat{
		Type: c.path.entity.Type, Name: c.path.name, Lease: lease, Ephemeral: ephemeral,
		Weight: *cmp.Or(request.Weight, new(int64(1))), Capacity: *cmp.Or(request.Capacity, new(int64)),
	}}}
	return c.commit(ctx, cmd.Command())
}

func leavePool(ctx context.Context, c *call) error {
	lease, err := c.lease()
	if err != nil {
		return err
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_LeavePool{LeavePool: &pb.Seat{Type: c.path.entity.Type, Name: c.path.name, Lease: lease}}}
	return c.commit(ctx, cmd.Command())
}

// planOr replies with the plan in a dry run, and otherwise acts.
func (c *call) planOr(ctx context.Context, plan func(*ownership.Table) (api.Plan, error), act func() error) error {
	dryRun, err := c.flag("dry_run", false)
	if err != nil {
		return err
	}
	if !dryRun {
		return act()
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	planned, err := plan(view.Ownership())
	if err != nil {
		return err
	}
	planned.Revision = view.Revision()
	return reply(c, planned)
}

func drain(ctx context.Context, c *call) error {
	request, err := decodeOptional[api.DrainRequest](c.body)
	if err != nil {
		return err
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Drain{Drain: &pb.Campaign{Subject: c.path.name, MaxMoves: int64(request.MaxMoves)}}}
	return c.planOr(ctx,
		func(t *ownership.Table) (api.Plan, error) { return t.PlanDrain(c.path.name, request) },
		func() error { return c.commit(ctx, cmd.Command()) })
}

func undrain(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Undrain{Undrain: &pb.Campaign{Subject: c.path.name}}}
	return c.commit(ctx, cmd.Command())
}

func getDrain(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	progress, found := view.Ownership().Drain(c.path.name)
	if !found {
		return api.ErrNotFound.Errorf("%.100q is not being drained", c.path.name)
	}
	return reply(c, progress)
}

func listDrains(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	return reply(c, api.DrainList{Revision: view.Revision(), Drains: view.Ownership().Drains()})
}

func rebalance(ctx context.Context, c *call) error {
	request, err := decode[api.RebalanceRequest](c.body)
	if err := cmp.Or(err, c.mayWriteType(request.Type)); err != nil {
		return err
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Rebalance{Rebalance: &pb.Campaign{Subject: request.Type, MaxMoves: int64(request.MaxMoves)}}}
	return c.planOr(ctx,
		func(t *ownership.Table) (api.Plan, error) { return t.PlanRebalance(request) },
		func() error { return c.commit(ctx, cmd.Command()) })
}

func getRebalance(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	progress, err := view.Ownership().Rebalance(c.query.Get("type"))
	if err != nil {
		return err
	}
	return reply(c, progress)
}

func stopRebalance(ctx context.Context, c *call) error {
	if err := c.mayWriteType(c.query.Get("type")); err != nil {
		return err
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopRebalance{StopRebalance: &pb.Campaign{Subject: c.query.Get("type")}}}
	return c.commit(ctx, cmd.Command())
}
