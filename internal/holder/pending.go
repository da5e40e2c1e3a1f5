package holder

import "context"

// A PendingWrite carries a write whose outcome is unknown from one call of the
// [Backend] to the next, so that all its copies go under one request id.
//
// A copy that is still on its way has no effect once the cluster has answered
// for its id. Under an id of its own, a late withdrawal could confirm the end of
// a later grant that is being acted on, and a late registration could win an
// entity that no code stands behind.
type PendingWrite struct {
	// RequestID is the backend's to keep. It is "" while no copy can be applied.
	RequestID string
}

type pendingWriteKey struct{}

// Attach returns the context for the calls that repeat one write, one at a time.
func (d *PendingWrite) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, pendingWriteKey{}, d)
}

// PendingWriteOf returns what is attached to ctx, or nil.
func PendingWriteOf(ctx context.Context) *PendingWrite {
	d, _ := ctx.Value(pendingWriteKey{}).(*PendingWrite)
	return d
}
