package client

import (
	"context"
	"net/http"
	"time"

	"github.com/tenure/tenure/api"
)

// HistoryRequest selects a page of changes.
type HistoryRequest struct {
	// Key selects one key. Without it, Prefix selects those that start with it.
	Key, Prefix string
	// Since, unless it is empty, selects the changes after that moment.
	Since api.Moment
	// Deleted selects only the last DELETE of each key that no longer exists.
	Deleted bool
	// Limit is how many events to return. A page goes on to the end of its last
	// revision, unless that alone is too large: see [api.History.Partial].
	Limit int
	// Before and After select a later page: give the revision and the key of the
	// last event of the page before. Before alone selects the revisions below it.
	Before uint64
	After  string
}

// History returns the changes of a key or a prefix that are still kept, newest first.
func (c *Client) History(ctx context.Context, req HistoryRequest, opts ...ReadOption) (api.History, error) {
	r := newRead(http.MethodGet, "/v1/history").param("since", string(req.Since)).flag("deleted", req.Deleted)
	if r.page(Page{Limit: req.Limit, After: req.After}).reading(opts); req.Before != 0 {
		r.revision("before", req.Before)
	}
	if req.Prefix == "" {
		return call[api.History](ctx, c, r.key("key", req.Key))
	}
	return call[api.History](ctx, c, r.scope(req.Key, req.Prefix))
}

// scope adds the query parameter for a key or, without one, for a prefix.
func (r *request) scope(key, prefix string) *request {
	if key != "" {
		r.key("key", key)
	}
	if key == "" || prefix != "" {
		r.key("prefix", prefix)
	}
	return r
}

// RevisionRequest asks how far back a moment lies.
type RevisionRequest struct {
	// Key selects one key. Without it, Prefix selects those that start with it.
	Key, Prefix string
	At          api.Moment
}

// RevisionAt returns a revision at which a key or a prefix was as at a moment, for
// [AtRevision], [Client.Diff] or [Client.Rollback]. It says nothing of other keys.
// An age counts back from the node's clock.
func (c *Client) RevisionAt(ctx context.Context, req RevisionRequest, opts ...ReadOption) (uint64, error) {
	if revision, at, err := req.At.Parse(time.Now()); err != nil || at.IsZero() {
		return revision, err
	}
	r := newRead(http.MethodGet, "/v1/revision").scope(req.Key, req.Prefix).param("at", string(req.At)).reading(opts)
	found, err := call[api.WriteResult](ctx, c, r)
	return found.Revision, err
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
	r := newRead(http.MethodGet, "/v1/diff").scope(req.Key, req.Prefix).revision("from", req.From).page(req.Page).reading(opts)
	if req.To != 0 {
		r.revision("to", req.To)
	}
	return call[api.Diff](ctx, c, r)
}

// Rollback makes a key, or every key under a prefix, as it was at a past
// revision. It does so in one new revision for each 100,000 keys, and erases no history.
func (c *Client) Rollback(ctx context.Context, rollback api.Rollback, opts ...WriteOption) (api.RollbackResult, error) {
	r := newWrite(http.MethodPost, "/v1/rollback").check(rollback.Key).check(rollback.Prefix).writing(anyWrite, opts)
	return call[api.RollbackResult](ctx, c, withJSON(r, rollback))
}

// PreviewRollback returns what [Client.Rollback] would change, and changes nothing.
func (c *Client) PreviewRollback(ctx context.Context, rollback api.Rollback) (api.RollbackResult, error) {
	r := newRead(http.MethodPost, "/v1/rollback").check(rollback.Key).check(rollback.Prefix).flag("dry_run", true)
	return call[api.RollbackResult](ctx, c, withJSON(r, rollback))
}

// DryRun has Txn, Delete, DeletePrefix or DeleteAll change nothing, and return the result or the refusal that it would get now.
func DryRun() WriteOption {
	return WriteOption{name: "DryRun", needs: anyWrite, apply: func(r *request) { r.flag("dry_run", true).write = false }}
}

// Forget has Delete, DeletePrefix or DeleteAll erase the keys' history too, as for a
// secret that has leaked. It cannot be undone. Other copies, as in Kafka and in backups, stay.
func Forget() WriteOption {
	return WriteOption{name: "Forget", needs: anyWrite, apply: func(r *request) { r.flag("forget", true) }}
}
