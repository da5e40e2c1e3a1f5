package client

import (
	"context"
	"net/http"

	"github.com/tenure/tenure/api"
)

// Rules returns the rules. A token with a scope gets those that concern the keys it may read.
func (c *Client) Rules(ctx context.Context, opts ...ReadOption) (api.RuleList, error) {
	return call[api.RuleList](ctx, c, newRead(http.MethodGet, "/v1/rules").reading(opts))
}

// SetRule gives a prefix a rule, in place of any that it has, and returns the keys that break it already.
func (c *Client) SetRule(ctx context.Context, rule api.Rule, opts ...WriteOption) (api.RuleResult, error) {
	r := newWrite(http.MethodPut, "/v1/rules").folder(rule.Prefix).writing(anyWrite, opts)
	rule.Prefix = ""
	return call[api.RuleResult](ctx, c, withJSON(r, rule))
}

// RemoveRule removes the rule of a prefix, or fails with [api.ErrNotFound].
func (c *Client) RemoveRule(ctx context.Context, prefix string, opts ...WriteOption) error {
	return c.command(ctx, newWrite(http.MethodDelete, "/v1/rules").folder(prefix).writing(anyWrite, opts))
}
