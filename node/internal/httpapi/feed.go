package httpapi

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func listRoutes(ctx context.Context, c *call) error {
	return show(ctx, c, service.Configuration, func(view *fsm.View) (api.RouteList, error) {
		return api.RouteList{Revision: view.Revision(), Routes: view.Feed().Routes}, nil
	})
}

// routeRequest is an api.Route in which a missing topic is not "", which would stop the publishing.
type routeRequest struct {
	api.Route
	Topic *string `json:"topic"`
}

func setRoute(ctx context.Context, c *call) error {
	prefix, request := c.routePrefix(), decode[routeRequest](c)
	c.require(request.Topic != nil, `the route has no "topic"; to publish nothing, give ""`)
	c.require(request.Prefix == "" || request.Prefix == prefix || "/"+request.Prefix == prefix, "the body's prefix differs from the query's; give it in the query alone")
	route := &pb.Route{Prefix: prefix, Topic: *cmp.Or(request.Topic, new(string)), Compact: request.Compact}
	return change(ctx, c, &pb.Command{Op: &pb.Command_SetRoute{SetRoute: route}}, routeList)
}

func deleteRoute(ctx context.Context, c *call) error {
	return change(ctx, c, &pb.Command{Op: &pb.Command_DeleteRoute{DeleteRoute: &pb.DeleteRoute{Prefix: c.routePrefix()}}}, routeList)
}

func (c *call) routePrefix() string {
	c.require(c.query.Get("prefix") != "", "name the route's prefix, as in ?prefix=/app/")
	return c.parsed(api.ParseFolder(c.query.Get("prefix")))
}

func routeList(r *pb.Result) api.RouteList {
	return api.RouteList{Revision: r.Revision, Routes: pb.APIRoutes(r.Routes)}
}

func takeOver(ctx context.Context, c *call) error {
	return c.commit(ctx, &pb.Command{Op: &pb.Command_Takeover{Takeover: &pb.Takeover{}}})
}
