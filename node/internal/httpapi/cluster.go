package httpapi

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func listMembers(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	list := api.MemberList{Revision: view.Revision(), Members: []api.Member{}}
	for _, member := range view.Ownership().Members() {
		list.Members = append(list.Members, member.Member)
	}
	// The last member may not leave, so only a cluster that is forming has none.
	if len(list.Members) == 0 {
		return api.ErrNoLeader.Errorf("the cluster is still forming, or this node has yet to join it; try again, or see its status")
	}
	return reply(c, list)
}

func removeMember(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveMember{RemoveMember: &pb.RemoveMember{Name: c.path.name}}}
	return c.commit(ctx, cmd.Command())
}

func leave(ctx context.Context, c *call) error {
	revision, err := c.backend.Leave(ctx, c.path.name)
	if err != nil {
		return err
	}
	return reply(c, api.WriteResult{Revision: revision})
}

func getSettings(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	return reply(c, view.Settings())
}

func changeSettings(ctx context.Context, c *call) error {
	change, err := decode[api.Settings](c.body)
	if err != nil {
		return err
	}
	result, err := c.write(ctx, &pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: pb.NewSettings(change)}})
	if err != nil {
		return err
	}
	return reply(c, result.Settings.API())
}

func hash(_ context.Context, c *call) error {
	digest, err := c.backend.View().Hash()
	if err != nil {
		return err
	}
	return reply(c, digest)
}

func status(ctx context.Context, c *call) error { return reply(c, c.backend.Status(ctx)) }

func (a *API) scrape(_ context.Context, c *call) error {
	a.metrics.ServeHTTP(c.w, c.r)
	return nil
}

// probe answers a probe that passed.
type probe struct {
	OK bool `json:"ok"`
}

func healthz(_ context.Context, c *call) error { return reply(c, probe{OK: true}) }

func readyz(ctx context.Context, c *call) error {
	if err := c.backend.Ready(ctx); err != nil {
		return err
	}
	return reply(c, probe{OK: true})
}
