package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
)

func listGateways(ctx context.Context, c *call) error {
	filter := api.GatewayFilter{Prefix: c.optionalKey("prefix"), State: api.GatewayState(c.query.Get("state")), Lacking: *cmp.Or(c.number("lacking"), new(uint64))}
	states := []api.GatewayState{"", api.GatewayCurrent, api.GatewayBehind, api.GatewayFailed, api.GatewaySilent}
	c.require(slices.Contains(states, filter.State), "state is %.100q; it must be current, behind, failed or silent", filter.State)
	limit, consistency := c.limit(), c.consistency()
	if c.err != nil {
		return c.err
	}
	list, err := c.request.Gateways(ctx, filter, c.query.Get("after"), limit, consistency)
	if err != nil {
		return err
	}
	return reply(c, list)
}

func forgetGateway(ctx context.Context, c *call) error {
	if c.err != nil {
		return c.err
	}
	if err := c.request.ForgetGateway(ctx, c.path.name); err != nil {
		return err
	}
	return reply(c, struct{}{})
}
