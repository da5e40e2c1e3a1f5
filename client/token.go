package client

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/tenure/tenure/api"
)

// CreateToken creates an API token, which works on every node once the call has
// returned. Nothing shows its secret again. Like the calls below it is for the admin.
func (c *Client) CreateToken(ctx context.Context, request api.TokenRequest) (api.CreatedToken, error) {
	request.Secret = cmp.Or(request.Secret, api.NewTokenSecret()) // so that every attempt asks for the same token
	r := newWrite(http.MethodPost, "/v1/tokens")
	for _, prefix := range slices.Concat(request.Read, request.Write) {
		r.check(prefix)
	}
	return call[api.CreatedToken](ctx, c, withJSON(r, request))
}

// Tokens lists the API tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context, opts ...ReadOption) (api.TokenList, error) {
	return call[api.TokenList](ctx, c, newRead(http.MethodGet, "/v1/tokens").reading(opts))
}

// RevokeToken ends an API token, and the watches that were opened with it.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.command(ctx, newWrite(http.MethodDelete, "/v1/tokens/{}", name))
}
