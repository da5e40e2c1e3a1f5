package httpapi

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func register(ctx context.Context, c *call) error {
	return c.changeEntity(ctx, registration(c.candidacy()))
}

func withdraw(ctx context.Context, c *call) error {
	return c.changeEntity(ctx, withdrawal(c.candidacy()))
}

func decline(ctx context.Context, c *call) error {
	request := decode[api.Release](c)
	grant := &pb.Release{Entity: pb.NewEntityRef(c.path.entity), Lease: request.Lease, Token: request.FencingToken}
	return c.commit(ctx, (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Decline{Decline: grant}}).Command())
}

func release(ctx context.Context, c *call) error {
	request := decode[api.Release](c)
	return c.commit(ctx, confirmation(&pb.Release{Entity: pb.NewEntityRef(c.path.entity), Lease: request.Lease, Token: request.FencingToken}))
}

func (c *call) candidacy() *pb.Candidacy {
	return &pb.Candidacy{Entity: pb.NewEntityRef(c.path.entity), Name: c.path.name, Lease: c.lease(), Ephemeral: c.flag("ephemeral", false)}
}

// changeEntity is write for a route that replies with the entity.
func (c *call) changeEntity(ctx context.Context, cmd *pb.Command) error {
	return change(ctx, c, cmd, func(r *pb.Result) api.Entity { return r.Entity.API() })
}

func registration(c *pb.Candidacy) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: c}}).Command()
}

func withdrawal(c *pb.Candidacy) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Withdraw{Withdraw: c}}).Command()
}

func confirmation(r *pb.Release) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Release{Release: r}}).Command()
}
