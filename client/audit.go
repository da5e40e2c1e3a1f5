package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/tenure/tenure/api"
)

// WithMessage says why a write was made, as with a commit's id. It shows in the
// history or the audit log, and is at most [api.MaxMessageBytes] long.
func WithMessage(message string) WriteOption {
	return WriteOption{name: "WithMessage", needs: anyWrite, apply: func(r *request) {
		if message != "" {
			r.header.Set(api.HeaderMessage, url.PathEscape(message))
		}
	}}
}

// AuditRequest selects a page of the audit log.
type AuditRequest struct {
	// Since, unless it is empty, selects the records after that moment.
	Since api.Moment
	// Limit is the most records to return.
	Limit int
	// Before, unless it is 0, selects the records below that number: give that of the last one of the page before.
	Before uint64
}

// Audit returns the changes to tokens, routes, rules, settings and members, newest first.
func (c *Client) Audit(ctx context.Context, req AuditRequest, opts ...ReadOption) (api.Audit, error) {
	r := newRead(http.MethodGet, "/v1/audit").param("since", string(req.Since)).page(Page{Limit: req.Limit}).reading(opts)
	if req.Before != 0 {
		r.revision("before", req.Before)
	}
	return call[api.Audit](ctx, c, r)
}
