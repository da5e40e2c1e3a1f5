package fsm

import (
	"iter"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

// View is the state at one moment. It never changes, and any goroutine may read
// it. The values and events that it returns are shared: do not change them.
type View struct {
	contents
	superseded chan struct{}

	historyBytes, heldBytes int64
}

// Superseded is closed once there is a newer view.
func (v *View) Superseded() <-chan struct{} { return v.superseded }

// Cluster returns the cluster's id, or "" before its first leader has committed it.
func (v *View) Cluster() string { return v.cluster }

// Index returns the position in the Raft log of the last command that was applied.
func (v *View) Index() uint64 { return v.index }

// Revision returns the store's revision.
func (v *View) Revision() uint64 { return v.revision }

// Oldest returns the oldest revision that can be followed from. The history may reach further back.
func (v *View) Oldest() uint64 { return v.log.floor }

// Len returns the number of keys.
func (v *View) Len() int { return v.keys.Len() }

// Item returns a key, if it exists.
func (v *View) Item(key string) (api.Item, bool) {
	if found := v.get(key); found != nil {
		return found.item(), true
	}
	return api.Item{}, false
}

// Items yields the keys under a prefix that sort after the given one.
func (v *View) Items(prefix, after string) iter.Seq[api.Item] {
	return func(yield func(api.Item) bool) {
		for found := range v.scan(prefix, after) {
			if !yield(found.item()) {
				return
			}
		}
	}
}

// Ownership returns the ownership table, for reading. Views between which no
// ownership command was applied return the same pointer.
func (v *View) Ownership() *ownership.Table { return v.table }

// OwnershipEvents yields the ownership table as the events that would build it.
func (v *View) OwnershipEvents() iter.Seq[api.Event] { return v.table.Events() }

// Settings returns the replicated settings.
func (v *View) Settings() api.Settings { return v.settings.API() }

// Feed returns the feed's settings. Its topic is "" while the feed is off.
func (v *View) Feed() api.Feed {
	return api.Feed{
		Topic: v.feed.GetTopic(), Partitions: int(v.feed.GetPartitions()),
		Prefix: v.feed.GetPrefix(), Routes: pb.APIRoutes(v.feed.GetRoutes()),
	}
}

// RoutesRevision returns the revision of the last change of the routes, or 0. Format 1 does not record it.
func (v *View) RoutesRevision() uint64 { return v.feed.GetRoutesRevision() }

// Takeover returns the epoch of another cluster whose topics an operator has said to take over, or "".
func (v *View) Takeover() string { return v.takeover }

// Checkpoint returns the last checkpoint that the publisher recorded, if it has recorded any.
func (v *View) Checkpoint() (api.Checkpoint, bool) { return v.checkpoint.API(), v.checkpoint != nil }
