package httpapi

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// moment is a point in the past that a request names: a time or, if that is zero, a revision.
type moment struct {
	revision uint64
	time     time.Time
}

// moment returns nil for a parameter that is absent.
func (c *call) moment(name string) *moment {
	if !c.query.Has(name) {
		return nil
	}
	return c.parseMoment(name, api.Moment(c.query.Get(name)))
}

// momentInJSON takes a number or a string.
func (c *call) momentInJSON(name string, value json.RawMessage) *moment {
	var text api.Moment
	if json.Unmarshal(value, &text) != nil {
		text = api.Moment(value)
	}
	return c.parseMoment(name, text)
}

func (c *call) parseMoment(name string, text api.Moment) *moment {
	revision, at, err := text.Parse(time.Now())
	if err != nil {
		c.require(false, "%s: %s", name, pb.AsError(err).Message)
	}
	return &moment{revision, at}
}

// in returns the revision at which a scope was as at the moment. For a nil moment it is the view's.
func (m *moment) in(view *fsm.View, scope fsm.Scope) uint64 {
	switch {
	case m == nil:
		return view.Revision()
	case m.time.IsZero():
		return m.revision
	}
	return view.RevisionAt(scope, m.time)
}

func revisionAt(ctx context.Context, c *call) error {
	scope, at := c.queryScope(), c.moment("at")
	c.require(at != nil, "give an age or a time, as ?at=")
	return show(ctx, c, pastOf(scope), func(view *fsm.View) (api.WriteResult, error) {
		return api.WriteResult{Revision: at.in(view, scope)}, nil
	})
}
