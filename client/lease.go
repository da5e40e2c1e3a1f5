package client

import (
	"context"
	"net/http"

	"github.com/tenure/tenure/api"
)

// OpenLease starts a worker's lease, which the caller must then renew. A name
// whose lease still runs is [api.ErrConflict], with the time to wait in RetryAfter.
func (c *Client) OpenLease(ctx context.Context, req api.WorkerRequest) (api.Lease, error) {
	return call[api.Lease](ctx, c, withJSON(newWrite(http.MethodPost, "/v1/workers"), req))
}

// RenewLease renews the lease of a worker or a member. The renewal's times
// count from before the call. However near the context's deadline, every node
// gets its turn.
func (c *Client) RenewLease(ctx context.Context, name string, req api.RenewRequest) (api.Renewal, error) {
	return call[api.Renewal](ctx, c, withJSON(newRead(http.MethodPost, "/v1/workers/{}/renew", name), req))
}

// StopLease ends a lease, and confirms that its holder has stopped acting on all its entities.
func (c *Client) StopLease(ctx context.Context, name, lease string) error {
	return c.command(ctx, withJSON(newWrite(http.MethodPost, "/v1/workers/{}/stop", name), api.Stop{Lease: lease}))
}

// RemoveWorker removes a worker with its candidacies. A worker that removes
// itself gives its lease, to confirm that it has stopped; others give "".
func (c *Client) RemoveWorker(ctx context.Context, name, lease string) error {
	return c.command(ctx, newWrite(http.MethodDelete, "/v1/workers/{}", name).param("lease", lease))
}

// Workers returns one page of the workers.
func (c *Client) Workers(ctx context.Context, page Page, opts ...ReadOption) (api.WorkerList, error) {
	return call[api.WorkerList](ctx, c, newRead(http.MethodGet, "/v1/workers").page(page).reading(opts))
}

// WorkerStatus returns what the cluster knows of one worker, or [api.ErrNotFound].
func (c *Client) WorkerStatus(ctx context.Context, name string, opts ...ReadOption) (api.Worker, error) {
	return call[api.Worker](ctx, c, newRead(http.MethodGet, "/v1/workers/{}", name).reading(opts))
}
