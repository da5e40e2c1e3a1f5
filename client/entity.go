package client

import (
	"context"
	"net/http"

	"github.com/tenure/tenure/api"
)

const entityRoute = "/v1/entities/{}/{}"

// Entity returns an entity with its owner, its queue and its pool, and why that is the owner; or [api.ErrNotFound].
func (c *Client) Entity(ctx context.Context, entity api.EntityID) (api.Entity, error) {
	return call[api.Entity](ctx, c, newRead(http.MethodGet, entityRoute, entity.Type, entity.ID))
}

// EntityFilter selects entities. A field that is empty selects all.
type EntityFilter struct {
	Type  string
	Owner string
	// Unowned selects the entities that nobody holds.
	Unowned bool
}

// Entities returns one page of the entities that the filter selects.
func (c *Client) Entities(ctx context.Context, filter EntityFilter, page Page, opts ...ReadOption) (api.EntityList, error) {
	r := newRead(http.MethodGet, "/v1/entities").param("type", filter.Type).param("owner", filter.Owner).flag("unowned", filter.Unowned)
	return call[api.EntityList](ctx, c, r.page(page).reading(opts))
}

// DeleteEntity deletes an entity with its candidacies.
func (c *Client) DeleteEntity(ctx context.Context, entity api.EntityID) error {
	return c.command(ctx, newWrite(http.MethodDelete, entityRoute, entity.Type, entity.ID))
}

// Policies lists the policies that have been set.
func (c *Client) Policies(ctx context.Context, opts ...ReadOption) (api.PolicyList, error) {
	return call[api.PolicyList](ctx, c, newRead(http.MethodGet, "/v1/policies").reading(opts))
}

// Policy returns the policy of a type of entity: the default one, if none was set.
func (c *Client) Policy(ctx context.Context, entityType string, opts ...ReadOption) (api.Policy, error) {
	return call[api.Policy](ctx, c, newRead(http.MethodGet, "/v1/policies/{}", entityType).reading(opts))
}

// SetPolicy sets how the owners of policy.Type are chosen from now on. It moves no entity.
func (c *Client) SetPolicy(ctx context.Context, policy api.Policy) (api.Policy, error) {
	r := newWrite(http.MethodPut, "/v1/policies/{}", policy.Type)
	policy.Type = ""
	return call[api.Policy](ctx, c, withJSON(r, policy))
}
