package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

func register(ctx context.Context, c *call) error { return c.changeCandidacy(ctx, registration) }

func withdraw(ctx context.Context, c *call) error { return c.changeCandidacy(ctx, withdrawal) }

func (c *call) changeCandidacy(ctx context.Context, command func(*pb.Candidacy) *pb.OwnershipCommand) error {
	lease, leaseErr := c.lease()
	ephemeral, flagErr := c.flag("ephemeral", false)
	candidacy := &pb.Candidacy{Entity: pb.NewEntityRef(c.path.entity), Name: c.path.name, Lease: lease, Ephemeral: ephemeral}
	if err := cmp.Or(checkCandidacy(candidacy), leaseErr, flagErr); err != nil {
		return err
	}
	return c.changeEntity(ctx, command(candidacy))
}

// batchedCandidacy judges a request of a batch as its own route would.
func (who *caller) batchedCandidacy(candidacy *pb.Candidacy, command func(*pb.Candidacy) *pb.OwnershipCommand) batched {
	cmd := command(candidacy).Command()
	if who.token != nil {
		cmd.ActsFor = candidacy.Name
	}
	return batched{cmd, cmp.Or(who.mayWriteType(candidacy.Entity.GetType()), checkCandidacy(candidacy))}
}

func checkCandidacy(c *pb.Candidacy) error {
	return cmp.Or(names.CheckEntity(c.Entity.API()), names.Check(c.Name))
}

func registration(c *pb.Candidacy) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: c}}
}

func withdrawal(c *pb.Candidacy) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Withdraw{Withdraw: c}}
}

func release(ctx context.Context, c *call) error {
	request, err := decode[api.Release](c.body)
	confirmed := &pb.Release{Entity: pb.NewEntityRef(c.path.entity), Lease: request.Lease, Token: request.FencingToken}
	if err := cmp.Or(err, checkRelease(confirmed)); err != nil {
		return err
	}
	return c.commit(ctx, confirmation(confirmed))
}

// batchedRelease judges a request of a batch as its own route would.
func (who *caller) batchedRelease(r *pb.Release) batched {
	return batched{confirmation(r), cmp.Or(who.mayWriteType(r.Entity.GetType()), checkRelease(r))}
}

func checkRelease(r *pb.Release) error {
	if r.Lease == "" || r.Token == 0 {
		return api.ErrInvalid.Errorf(`give the holder's "lease", and the "fencing_token" of the grant that it has stopped acting on`)
	}
	return names.CheckEntity(r.Entity.API())
}

func confirmation(r *pb.Release) *pb.Command {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Release{Release: r}}
	return cmd.Command()
}

// maxBatchQueued bounds the candidates in the queues that a batch's results repeat.
const maxBatchQueued = 100_000

func checkQueues(view *fsm.View, commands []*pb.Command) error {
	queued := 0
	for _, cmd := range commands {
		candidacy := cmd.GetOwnership().GetWithdraw()
		if register := cmd.GetOwnership().GetRegister(); register != nil && !register.Terse {
			candidacy = register
		}
		if candidacy == nil {
			continue
		}
		entity, _ := view.Ownership().Entity(candidacy.Entity.API())
		if queued += len(entity.Candidates); queued > maxBatchQueued {
			return api.ErrTooLarge.Errorf("the results of a batch list at most %d candidates; split it", maxBatchQueued)
		}
	}
	return nil
}
