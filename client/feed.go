package client

import (
	"context"
	"net/http"

	"github.com/tenure/tenure/api"
)

// Routes lists which prefixes go to which Kafka topics.
func (c *Client) Routes(ctx context.Context, opts ...ReadOption) (api.RouteList, error) {
	return call[api.RouteList](ctx, c, newRead(http.MethodGet, "/v1/kafka/routes").reading(opts))
}

// SetRoute adds or changes the route of a prefix, which must end in a slash.
// The topics that this affects are resynced.
func (c *Client) SetRoute(ctx context.Context, route api.Route) (api.RouteList, error) {
	body := struct {
		Topic   string `json:"topic"`
		Compact bool   `json:"compact"`
	}{route.Topic, route.Compact}
	return call[api.RouteList](ctx, c, withJSON(newWrite(http.MethodPut, "/v1/kafka/routes").folder(route.Prefix), body))
}

// RemoveRoute removes the route of a prefix, whose keys then follow the next longest.
func (c *Client) RemoveRoute(ctx context.Context, prefix string) (api.RouteList, error) {
	return call[api.RouteList](ctx, c, newWrite(http.MethodDelete, "/v1/kafka/routes").folder(prefix))
}

// TakeOverTopics lets a feed that is blocked by another cluster's checkpoint
// take that cluster's topics, and with them its consumers.
func (c *Client) TakeOverTopics(ctx context.Context) error {
	return c.command(ctx, newWrite(http.MethodPost, "/v1/kafka/takeover"))
}
