package client

import (
	"context"
	"io"
	"net/http"

	"github.com/tenure/tenure/api"
)

// Status returns what the first node to answer knows of the cluster. It needs
// no quorum, and does not wait for a node to come up.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	r := newRead(http.MethodGet, "/v1/status")
	r.once = true
	return call[api.Status](ctx, c, r)
}

// StateHash returns a digest of the state of the first node to answer. To
// compare nodes, give each a client of its own.
func (c *Client) StateHash(ctx context.Context) (api.StateHash, error) {
	return call[api.StateHash](ctx, c, newRead(http.MethodGet, "/v1/hash"))
}

// Members lists the cluster's nodes.
func (c *Client) Members(ctx context.Context, opts ...ReadOption) (api.MemberList, error) {
	return call[api.MemberList](ctx, c, newRead(http.MethodGet, "/v1/members").reading(opts))
}

// Leave asks a running member to hand over what it owns, leave the cluster for good, and exit.
func (c *Client) Leave(ctx context.Context, member string) error {
	return c.command(ctx, newWrite(http.MethodPost, "/v1/members/{}/leave", member))
}

// RemoveMember takes a member's seat in Raft and its candidacies, for good. It
// is refused if that would cost the quorum.
func (c *Client) RemoveMember(ctx context.Context, member string) error {
	return c.command(ctx, newWrite(http.MethodDelete, "/v1/members/{}", member))
}

// Settings returns the replicated settings.
func (c *Client) Settings(ctx context.Context, opts ...ReadOption) (api.Settings, error) {
	return call[api.Settings](ctx, c, newRead(http.MethodGet, "/v1/settings").reading(opts))
}

// ChangeSettings changes the settings that are not 0 in change, and returns them all.
func (c *Client) ChangeSettings(ctx context.Context, change api.Settings) (api.Settings, error) {
	return call[api.Settings](ctx, c, withJSON(newWrite(http.MethodPatch, "/v1/settings"), change))
}

// Backup returns a stream of the whole state at one revision, which the caller must
// close. A stream that breaks off may end without an error: check it with node.VerifyBackup.
func (c *Client) Backup(ctx context.Context, opts ...ReadOption) (io.ReadCloser, error) {
	r := newRead(http.MethodGet, "/v1/backup").reading(opts)
	r.stream = true
	rep, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return rep.stream, nil
}
