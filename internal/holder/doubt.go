package holder

import "context"

// A Doubt carries a write whose outcome is unknown from one call of the
// [Backend] to the next, so that all its copies go under one request id.
//
// A copy that is still on its way has no effect once the cluster has answered
// for its id. Under an id of its own, a late withdrawal could confirm the end of
// a later grant that is being acted on, and a late registration could win an
// entity that no code stands behind.
type Doubt struct {
	// RequestID is the backend's to keep. It is "" while no copy can be applied.
	RequestID string
}

type doubtKey struct{}

// Attach returns the context for the calls that repeat one write, one at a time.
func (d *Doubt) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, doubtKey{}, d)
}

// DoubtOf returns what is attached to ctx, or nil.
func DoubtOf(ctx context.Context) *Doubt {
	d, _ := ctx.Value(doubtKey{}).(*Doubt)
	return d
}
