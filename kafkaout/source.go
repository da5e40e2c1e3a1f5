package kafkaout

import (
	"context"
	"iter"

	"github.com/tenure/tenure/api"
)

// Source is the replicated state, as a leader sees it during one term.
// Record may be called at the same time as the other methods.
type Source interface {
	// Confirm proves that the node still led, in this term, at some moment
	// after the call. It returns a view with all that was committed by then.
	Confirm(ctx context.Context) (View, error)
	// Newest returns the newest view, with no proof.
	Newest() View
	// Record copies a committed checkpoint into the state. It takes no
	// revision, and clears Takeover.
	Record(ctx context.Context, checkpoint api.Checkpoint) error
	// Overtake lifts the revision past that of a checkpoint that is being taken over.
	Overtake(ctx context.Context, checkpoint api.Checkpoint) error
}

// View is the state at one revision. It never changes.
type View interface {
	// Cluster returns the cluster's id.
	Cluster() string
	Revision() uint64
	// Feed returns the feed's settings. A change of routes takes a revision.
	Feed() api.Feed
	// Takeover returns the epoch of the checkpoint whose topics an operator has said to take over, or "".
	Takeover() string
	// Checkpoint returns the last checkpoint that was recorded.
	Checkpoint() (api.Checkpoint, bool)
	// Oldest returns the least revision that Changes accepts. It is 0 while the change log is whole.
	Oldest() uint64
	// Changes yields the events of each later revision that has any, or fails with api.ErrCompacted.
	Changes(after uint64) (iter.Seq[[]api.Event], error)
	// Items yields in order the keys under the prefix that sort after the given one.
	Items(prefix, after string) iter.Seq[api.Item]
	Item(key string) (api.Item, bool)
	// OwnershipEvents restates the members, the workers and the entities, with
	// each entity's candidates in the order of its queue.
	OwnershipEvents() iter.Seq[api.Event]
	// Superseded returns a channel that is closed once there is a newer view.
	Superseded() <-chan struct{}
}
