package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func listRoutes(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	return reply(c, api.RouteList{Revision: view.Revision(), Routes: view.Feed().Routes})
}

// routeRequest is an api.Route in which a missing topic is not "", which would stop the publishing.
type routeRequest struct {
	api.Route
	Topic *string `json:"topic"`
}

func setRoute(ctx context.Context, c *call) error {
	prefix, prefixErr := c.routePrefix()
	request, bodyErr := decode[routeRequest](c.body)
	switch err := cmp.Or(prefixErr, bodyErr); {
	case err != nil:
		return err
	case request.Topic == nil:
		return api.ErrInvalid.Errorf(`the route has no "topic"; to publish nothing, give ""`)
	case request.Prefix != "" && request.Prefix != prefix && "/"+request.Prefix != prefix:
		return api.ErrInvalid.Errorf("the body's prefix differs from the query's; give it in the query alone")
	}
	return c.changeRoutes(ctx, &pb.Command{Op: &pb.Command_SetRoute{
		SetRoute: &pb.Route{Prefix: prefix, Topic: *request.Topic, Compact: request.Compact},
	}})
}

func deleteRoute(ctx context.Context, c *call) error {
	prefix, err := c.routePrefix()
	if err != nil {
		return err
	}
	return c.changeRoutes(ctx, &pb.Command{Op: &pb.Command_DeleteRoute{DeleteRoute: &pb.DeleteRoute{Prefix: prefix}}})
}

func (c *call) routePrefix() (string, error) {
	if c.query.Get("prefix") == "" {
		return "", api.ErrInvalid.Errorf("name the route's prefix, as in ?prefix=/app/")
	}
	return api.ParseFolder(c.query.Get("prefix"))
}

func (c *call) changeRoutes(ctx context.Context, cmd *pb.Command) error {
	result, err := c.write(ctx, cmd)
	if err != nil {
		return err
	}
	return reply(c, api.RouteList{Revision: result.Revision, Routes: pb.APIRoutes(result.Routes)})
}

func takeOver(ctx context.Context, c *call) error {
	return c.commit(ctx, &pb.Command{Op: &pb.Command_Takeover{Takeover: &pb.Takeover{}}})
}
