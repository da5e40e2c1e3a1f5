package mirror

import (
	"context"
	"sync"

	"github.com/tenure/tenure/api"
)

// Update is a new view, and how it differs from that of the previous Update.
// The first Update is compared with an empty view.
type Update struct {
	View *View
	// Changes lists the keys that appeared, vanished or got another value, in order.
	Changes []api.Change
	// Entities lists the entities whose Owner is not what it was.
	Entities []api.EntityID
}

func diff(before, after *View, where touched) Update {
	update := Update{View: after}
	for _, key := range differing(where.keys, before.items, after.items, sameValue) {
		change := api.Change{Key: key}
		if item, ok := before.items.Get(key); ok {
			change.Before = &item
		}
		if item, ok := after.items.Get(key); ok {
			change.After = &item
		}
		update.Changes = append(update.Changes, change)
	}
	for _, key := range differing(where.entities, before.owners, after.owners, sameOwner) {
		owner, ok := after.owners.Get(key)
		if !ok {
			owner, _ = before.owners.Get(key)
		}
		update.Entities = append(update.Entities, owner.Entity)
	}
	return update
}

// notifier hands views to a callback without ever making the follower wait. It
// holds one view, not a queue: those that arrive during a call replace one another.
type notifier struct {
	mu      sync.Mutex
	newest  *View
	touched touched
	wake    chan struct{}
}

func newNotifier() *notifier { return &notifier{wake: make(chan struct{}, 1)} }

func (n *notifier) offer(view *View, where touched) {
	n.mu.Lock()
	first := n.newest == nil
	n.newest = view
	n.touched.merge(where)
	n.mu.Unlock()
	if first || !where.empty() {
		signal(n.wake)
	}
}

func (n *notifier) take() (*View, touched) {
	n.mu.Lock()
	defer n.mu.Unlock()
	where := n.touched
	n.touched = touched{}
	return n.newest, where
}

// run tells taken of each view that the callback has had, or did not need.
func (n *notifier) run(ctx context.Context, callback func(Update), taken func(*View)) {
	delivered := emptyView()
	for first := true; ctx.Err() == nil; first = false {
		select {
		case <-ctx.Done():
			return
		case <-n.wake:
		}
		view, where := n.take()
		update := diff(delivered, view, where)
		delivered = view
		if first || len(update.Changes)+len(update.Entities) > 0 {
			callback(update)
		}
		taken(view)
	}
}

// signal leaves a token in a channel of capacity 1, unless one is already there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
