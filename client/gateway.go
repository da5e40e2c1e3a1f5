package client

import (
	"context"
	"net/http"

	"github.com/tenure/tenure/api"
)

// Gateways returns a page of the named mirrors, with what each has applied. If no
// node can read their reports, the error is [api.ErrUnavailable].
func (c *Client) Gateways(ctx context.Context, filter api.GatewayFilter, page Page, opts ...ReadOption) (api.GatewayList, error) {
	r := newRead(http.MethodGet, "/v1/gateways").param("state", string(filter.State)).page(page).reading(opts)
	if filter.Prefix != "" {
		r.key("prefix", filter.Prefix)
	}
	if filter.Lacking > 0 {
		r.revision("lacking", filter.Lacking)
	}
	return call[api.GatewayList](ctx, c, r)
}

// ForgetGateway takes a name off the list, if it is there. A gateway that still runs comes back with its next report.
func (c *Client) ForgetGateway(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, newRead(http.MethodDelete, "/v1/gateways/{}", name))
	return err
}
