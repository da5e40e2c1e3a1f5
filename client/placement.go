package client

import (
	"context"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
)

const (
	poolEntryRoute = "/v1/pools/{}/{}"
	drainRoute     = "/v1/drains/{}"
	rebalanceRoute = "/v1/rebalance"
)

// Declare makes entities exist for their type's pool, until they are deleted. It
// sends [api.MaxDeclared] at a time, so after a failure some may have been
// declared. Declaring an entity again changes nothing.
func (c *Client) Declare(ctx context.Context, entityType string, ids ...string) error {
	if i := slices.IndexFunc(ids, func(id string) bool { return !utf8.ValidString(id) }); i >= 0 {
		return api.ErrInvalid.Errorf("the entity id %.100q is not valid UTF-8", ids[i])
	}
	for chunk := range slices.Chunk(ids, api.MaxDeclared) {
		if err := c.command(ctx, withJSON(newWrite(http.MethodPost, "/v1/entities/{}", entityType), api.Declaration{IDs: chunk})); err != nil {
			return err
		}
	}
	return nil
}

// Pool returns a type's pool, which may be empty. A type that has no entities, pool or policy is [api.ErrNotFound].
func (c *Client) Pool(ctx context.Context, entityType string, opts ...ReadOption) (api.Pool, error) {
	return call[api.Pool](ctx, c, newRead(http.MethodGet, "/v1/pools/{}", entityType).reading(opts))
}

// JoinPool makes a member or a worker a candidate for every entity of a type, or
// replaces its share if it is one. It takes nothing from any owner: see [Client.Rebalance].
func (c *Client) JoinPool(ctx context.Context, candidacy api.PoolCandidacy) error {
	r := newWrite(http.MethodPut, poolEntryRoute, candidacy.Type, candidacy.Name).param("lease", candidacy.Lease)
	return c.command(ctx, withJSON(r.flag("ephemeral", candidacy.Ephemeral), candidacy.Share))
}

// LeavePool takes a member or a worker out of a type's pool. What it owns through the pool is handed over.
func (c *Client) LeavePool(ctx context.Context, candidacy api.PoolCandidacy) error {
	return c.command(ctx, newWrite(http.MethodDelete, poolEntryRoute, candidacy.Type, candidacy.Name).param("lease", candidacy.Lease))
}

// Transfer begins to hand an entity over to one of its candidates. One that
// cannot take it is [api.ErrConflict], and nothing moves.
func (c *Client) Transfer(ctx context.Context, entity api.EntityID, to string) (api.Entity, error) {
	return call[api.Entity](ctx, c, withJSON(newWrite(http.MethodPost, entityRoute+"/transfer", entity.Type, entity.ID), api.Transfer{To: to}))
}

// PlanTransfer returns what Transfer would do, or its refusal, and changes nothing.
func (c *Client) PlanTransfer(ctx context.Context, entity api.EntityID, to string) (api.Plan, error) {
	r := newRead(http.MethodPost, entityRoute+"/transfer", entity.Type, entity.ID).flag("dry_run", true)
	return call[api.Plan](ctx, c, withJSON(r, api.Transfer{To: to}))
}

// Drain has a member or a worker hand over what it owns, and be given nothing
// more until [Client.Undrain]. It returns once the drain has begun.
func (c *Client) Drain(ctx context.Context, name string, req api.DrainRequest) error {
	return c.command(ctx, withJSON(newWrite(http.MethodPut, drainRoute, name), req))
}

// PlanDrain returns what Drain would do, and changes nothing.
func (c *Client) PlanDrain(ctx context.Context, name string, req api.DrainRequest) (api.Plan, error) {
	return call[api.Plan](ctx, c, withJSON(newRead(http.MethodPut, drainRoute, name).flag("dry_run", true), req))
}

// DrainStatus returns the progress of a drain, or [api.ErrNotFound].
func (c *Client) DrainStatus(ctx context.Context, name string, opts ...ReadOption) (api.Drain, error) {
	return call[api.Drain](ctx, c, newRead(http.MethodGet, drainRoute, name).reading(opts))
}

// Drains lists the drains in force.
func (c *Client) Drains(ctx context.Context, opts ...ReadOption) (api.DrainList, error) {
	return call[api.DrainList](ctx, c, newRead(http.MethodGet, "/v1/drains").reading(opts))
}

// Undrain ends a drain. What has moved stays where it is.
func (c *Client) Undrain(ctx context.Context, name string) error {
	return c.command(ctx, newWrite(http.MethodDelete, drainRoute, name))
}

// Rebalance evens out the load of a type. It returns once that has begun.
func (c *Client) Rebalance(ctx context.Context, req api.RebalanceRequest) error {
	return c.command(ctx, withJSON(newWrite(http.MethodPost, rebalanceRoute), req))
}

// PlanRebalance returns what Rebalance would do, and changes nothing.
func (c *Client) PlanRebalance(ctx context.Context, req api.RebalanceRequest) (api.Plan, error) {
	return call[api.Plan](ctx, c, withJSON(newRead(http.MethodPost, rebalanceRoute).flag("dry_run", true), req))
}

// RebalanceStatus returns the progress of a type's latest rebalance.
func (c *Client) RebalanceStatus(ctx context.Context, entityType string, opts ...ReadOption) (api.Rebalance, error) {
	return call[api.Rebalance](ctx, c, newRead(http.MethodGet, rebalanceRoute).param("type", entityType).reading(opts))
}

// StopRebalance has a rebalance begin no more handovers.
func (c *Client) StopRebalance(ctx context.Context, entityType string) error {
	return c.command(ctx, newWrite(http.MethodDelete, rebalanceRoute).param("type", entityType))
}
