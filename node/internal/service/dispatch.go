package service

import (
	"context"
	"slices"
	"sync"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
)

// dispatcher reads each change once, and wakes the subscriptions that it
// concerns. A key is looked up once for each length of prefix that is in the
// index, so the cost of a write does not grow with the watchers of other keys.
type dispatcher struct {
	newest func() *fsm.View

	mu      sync.Mutex
	view    *fsm.View // every change up to it has been dispatched
	index   map[topic]map[*Subscription]struct{}
	lengths map[int]int // how many prefixes of each length the index has
}

func newDispatcher(newest func() *fsm.View) *dispatcher {
	return &dispatcher{newest: newest, view: newest(), index: map[topic]map[*Subscription]struct{}{}, lengths: map[int]int{}}
}

func (d *dispatcher) run(ctx context.Context) {
	for {
		d.mu.Lock()
		view := d.advance()
		d.mu.Unlock()
		select {
		case <-view.Superseded():
		case <-ctx.Done():
			return
		}
	}
}

func (d *dispatcher) add(s *Subscription) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range s.selection.topics {
		if d.index[t] == nil {
			d.index[t] = map[*Subscription]struct{}{}
			d.count(t, 1)
		}
		d.index[t][s] = struct{}{}
	}
}

func (d *dispatcher) remove(s *Subscription) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range s.selection.topics {
		if delete(d.index[t], s); len(d.index[t]) == 0 {
			delete(d.index, t)
			d.count(t, -1)
		}
	}
}

func (d *dispatcher) count(t topic, change int) {
	if n := len(t.name); t.kind == keyPrefix {
		if d.lengths[n] += change; d.lengths[n] == 0 {
			delete(d.lengths, n)
		}
	}
}

func (d *dispatcher) next(s *Subscription) (view *fsm.View, after uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	view, after = d.advance(), s.after
	if s.after = max(s.after, view.Revision()); !s.pending.Swap(false) {
		after = s.after
	}
	return view, after
}

// advance dispatches what the newest view adds, and returns that view.
func (d *dispatcher) advance() *fsm.View {
	old := d.view
	if d.view = d.newest(); d.view == old {
		return old
	}
	revisions, err := d.view.Changes(old.Revision())
	if err != nil || !d.view.SameTokens(old) { // Changes were missed, or a token may have been revoked.
		for t := range d.index {
			d.mark(t, "", old.Revision())
		}
		return d.view
	}
	for events := range revisions {
		for i := range events {
			d.dispatch(&events[i])
		}
	}
	return d.view
}

func (d *dispatcher) dispatch(e *api.Event) {
	if e.Key == "" {
		for _, t := range [...]topic{{allOwnership, ""}, {entityType, e.EntityType}, {owner, e.Owner}, {owner, e.PreviousOwner}, {owner, e.Candidate}} {
			d.mark(t, "", e.Revision-1)
		}
		return
	}
	for n := range d.lengths {
		if n <= len(e.Key) {
			d.mark(topic{keyPrefix, e.Key[:n]}, e.Key, e.Revision-1)
		}
	}
}

// mark marks a topic's subscriptions: those that select the key, if one is given.
func (d *dispatcher) mark(t topic, key string, quietUntil uint64) {
	for s := range d.index[t] {
		if key == "" || slices.ContainsFunc(s.selection.keys, func(i Interval) bool { return i.Contains(key) }) {
			s.mark(quietUntil)
		}
	}
}
