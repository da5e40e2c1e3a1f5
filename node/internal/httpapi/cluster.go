package httpapi

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func listMembers(ctx context.Context, c *call) error {
	return show(ctx, c, service.Members, func(view *fsm.View) (api.MemberList, error) {
		list := api.MemberList{Revision: view.Revision()}
		for _, member := range c.service.Members(view) {
			list.Members = append(list.Members, member.Member)
		}
		// The last member may not leave, so only a cluster that is forming has none.
		if len(list.Members) == 0 {
			return list, api.ErrNoLeader.Errorf("the cluster is still forming, or this node has yet to join it; try again, or see its status")
		}
		return list, nil
	})
}

func removeMember(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveMember{RemoveMember: &pb.RemoveMember{Name: c.path.name}}}
	return c.commit(ctx, cmd.Command())
}

func leave(ctx context.Context, c *call) error {
	revision, err := c.request.Leave(ctx, c.path.name)
	if err != nil {
		return err
	}
	return reply(c, api.WriteResult{Revision: revision})
}

func getSettings(ctx context.Context, c *call) error {
	return show(ctx, c, service.Configuration, func(view *fsm.View) (api.Settings, error) { return view.Settings(), nil })
}

func changeSettings(ctx context.Context, c *call) error {
	cmd := &pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: pb.NewSettings(decode[api.Settings](c))}}
	return change(ctx, c, cmd, func(r *pb.Result) api.Settings { return r.Settings.API() })
}

func hash(ctx context.Context, c *call) error {
	view, err := c.request.Read(ctx, service.Everything, service.Stale) // It is for comparing nodes.
	if err != nil {
		return err
	}
	digest, err := view.Hash()
	if err != nil {
		return err
	}
	return reply(c, digest)
}

func status(ctx context.Context, c *call) error {
	status, err := c.request.Status(ctx)
	if err != nil {
		return err
	}
	return reply(c, status)
}

func scrape(ctx context.Context, c *call) error {
	err := c.request.Admit(ctx, service.Health)
	if err == nil {
		c.metrics.ServeHTTP(c.w, c.r)
	}
	return err
}

// probe answers a probe that passed.
type probe struct {
	OK bool `json:"ok"`
}

func healthz(_ context.Context, c *call) error { return reply(c, probe{OK: true}) }

func readyz(ctx context.Context, c *call) error {
	if err := c.service.Ready(ctx); err != nil {
		return err
	}
	return reply(c, probe{OK: true})
}
