package client

import (
	"context"
	"net/http"

	"github.com/tenure/tenure/api"
)

// HistoryRequest selects a page of one key's changes.
type HistoryRequest struct {
	Key string
	// Limit is the most events to return.
	Limit int
	// Before, unless it is 0, selects the events below that revision: give that
	// of the last event of the page before.
	Before uint64
}

// History returns the changes of a key that are still kept, newest first.
func (c *Client) History(ctx context.Context, req HistoryRequest, opts ...ReadOption) (api.History, error) {
	r := newRead(http.MethodGet, "/v1/history").key("key", req.Key).page(Page{Limit: req.Limit}).reading(opts)
	if req.Before != 0 {
		r.revision("before", req.Before)
	}
	return call[api.History](ctx, c, r)
}

// DiffRequest selects the keys and the revisions to compare.
type DiffRequest struct {
	// Key selects one key. Without it, Prefix selects those that start with it.
	Key, Prefix string
	// To is the newest revision if it is 0. For a later page, give that of the first.
	From, To uint64
	Page     Page
}

// Diff returns a page of the keys whose values differ between two revisions.
func (c *Client) Diff(ctx context.Context, req DiffRequest, opts ...ReadOption) (api.Diff, error) {
	r := newRead(http.MethodGet, "/v1/diff").revision("from", req.From).page(req.Page).reading(opts)
	if req.Key != "" {
		r.key("key", req.Key)
	}
	if req.Key == "" || req.Prefix != "" {
		r.key("prefix", req.Prefix)
	}
	if req.To != 0 {
		r.revision("to", req.To)
	}
	return call[api.Diff](ctx, c, r)
}

// Rollback makes a key, or every key under a prefix, as it was at a past
// revision. It does so in one new revision, and erases no history.
func (c *Client) Rollback(ctx context.Context, rollback api.Rollback, opts ...WriteOption) (api.RollbackResult, error) {
	r := newWrite(http.MethodPost, "/v1/rollback").check(rollback.Key).check(rollback.Prefix).writing(anyWrite, opts)
	return call[api.RollbackResult](ctx, c, withJSON(r, rollback))
}

// PreviewRollback returns what [Client.Rollback] would change, and changes nothing.
func (c *Client) PreviewRollback(ctx context.Context, rollback api.Rollback) (api.RollbackResult, error) {
	r := newRead(http.MethodPost, "/v1/rollback").check(rollback.Key).check(rollback.Prefix).flag("dry_run", true)
	return call[api.RollbackResult](ctx, c, withJSON(r, rollback))
}
