package holder

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/tenure/tenure/api"
)

// listener tells one function about one type's entities, on a goroutine of its own.
//
// It merges two sources. The type's watch gives the order of owners. The
// holder's view says whether a grant is this lease's and still holds, and is
// read just before each call, so a listener that lags is never told that it
// owns what it has lost. Changes to the view go ahead of the watch's backlog.
type listener struct {
	h      *Holder
	hear   func(api.OwnershipChange)
	closed context.Context
	close  context.CancelFunc

	// touched holds the entities in told whose grants have changed. Holder.mu guards it.
	touched map[api.EntityID]struct{}
	wake    signal

	// told holds what was last heard of each entity that then had an owner.
	told map[api.EntityID]toldState
}

type toldState struct {
	api.Ownership
	grant *grant // set with IsOwner
}

// RegisterListener calls hear with the present state of each entity of the
// type, and then with every change, one call at a time. It returns once that
// state has been read, so hear misses nothing that happens afterwards. ctx
// bounds only that wait.
func (h *Holder) RegisterListener(ctx context.Context, entityType string, hear func(api.OwnershipChange)) (api.ListenerRegistration, error) {
	if entityType == "" || hear == nil {
		return nil, api.ErrInvalid.Errorf("a listener needs an entity type and a function")
	}
	l := &listener{
		h:       h,
		hear:    hear,
		touched: map[api.EntityID]struct{}{},
		wake:    newSignal(),
		told:    map[api.EntityID]toldState{},
	}
	l.closed, l.close = context.WithCancel(context.Background())
	active, cancel := h.bind(l.closed)
	batches, started := make(chan batch), make(chan error, 1)

	h.mu.Lock()
	h.spawn(func() {
		defer cancel()
		h.follow(active, entityType, batches, started)
	})
	h.mu.Unlock()

	var err error
	select {
	case err = <-started:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-h.live.Done():
		err = context.Cause(h.live)
	}
	if err != nil {
		l.close()
		return nil, fmt.Errorf("listening to the type %q: %w", entityType, err)
	}
	go l.run(active, batches) // Stop cannot wait for it: hear may never return
	return l, nil
}

// Close implements [api.ListenerRegistration].
func (l *listener) Close() { l.close() }

func (l *listener) run(ctx context.Context, batches <-chan batch) {
	defer l.finish()
	for first := true; ; {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
			l.review()
		case b := <-batches:
			if b.restated {
				b.owners = append(b.owners, l.missingFrom(b.owners)...)
			}
			for _, o := range b.owners {
				if !l.catchUp(ctx, o) {
					return
				}
				l.tell(o, first)
			}
			first = false
		}
	}
}

// missingFrom returns the loss of each entity that has vanished while the watch was broken.
func (l *listener) missingFrom(owners []api.Ownership) []api.Ownership {
	missing := maps.Clone(l.told)
	for _, o := range owners {
		delete(missing, o.Entity)
	}
	var losses []api.Ownership
	for id := range missing {
		losses = append(losses, api.Ownership{Entity: id, Reason: api.ReasonDeleted})
	}
	return losses
}

// catchUp waits until the view has caught up with o, and meanwhile tells what changes
// in it. It reports whether ctx is still live.
func (l *listener) catchUp(ctx context.Context, o api.Ownership) bool {
	for ctx.Err() == nil {
		advanced := l.h.behind(o)
		l.review()
		if advanced == nil {
			return true
		}
		select {
		case <-advanced:
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	return false
}

// review tells what has become of the grants that were touched.
func (l *listener) review() {
	l.h.mu.Lock()
	touched := slices.Collect(maps.Keys(l.touched))
	if len(touched) > 0 {
		l.touched = map[api.EntityID]struct{}{}
	}
	l.h.mu.Unlock()
	for _, id := range touched {
		if b, ok := l.told[id]; ok {
			l.tell(b.Ownership, false)
		}
	}
}

// tell calls the listener if o, as the view now has it, is news or is part of the present state.
func (l *listener) tell(o api.Ownership, present bool) {
	was := l.told[o.Entity]
	if was.IsOwner && o.Owner == was.Owner && o.Token != was.Token {
		// A new grant to the same name: the earlier one ends first.
		l.tell(was.lost(o.Reason), false)
		was = toldState{}
	}
	now := l.annotate(was, o)
	if now.HasOwner {
		l.told[o.Entity] = now
	} else {
		delete(l.told, o.Entity)
	}
	if present || now.Token != was.Token || now.IsOwner != was.IsOwner || now.InJeopardy != was.InJeopardy {
		l.call(api.OwnershipChange{Ownership: now.Ownership, WasOwner: was.IsOwner})
	}
	if was.grant != nil && now.grant == nil {
		l.forgetGrant(was.grant)
	}
}

// annotate returns what the listener is to be told next, and has a handover wait for it to hear the end of that.
func (l *listener) annotate(was toldState, o api.Ownership) toldState {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	if g := was.grant; g != nil && g.FencingToken == o.Token && g.revoked != "" {
		if g.gone && was.InJeopardy {
			return was // it has stopped acting, so it can wait for the watch to name the successor
		}
		return toldState{Ownership: was.lost(g.revoked)}
	}
	o, g := l.h.annotate(o)
	if g != nil && g.toldListeners[l] == nil {
		if g.toldListeners == nil {
			g.toldListeners = map[*listener]chan struct{}{}
		}
		g.toldListeners[l] = make(chan struct{})
	}
	return toldState{Ownership: o, grant: g}
}

func (b toldState) lost(reason api.Reason) api.Ownership {
	return api.Ownership{Entity: b.Entity, Reason: reason}
}

// forgetGrant lets a handover of g go ahead as far as this listener is concerned.
func (l *listener) forgetGrant(g *grant) {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	close(g.toldListeners[l])
	delete(g.toldListeners, l)
}

func (l *listener) call(change api.OwnershipChange) {
	defer func() {
		if p := recover(); p != nil {
			l.h.log.Error("a listener panicked", "entity", change.Entity, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	if l.closed.Err() == nil {
		l.hear(change)
	}
}

// finish tells a listener whose holder has ended that it owns nothing. A closed one hears none of it.
func (l *listener) finish() {
	l.h.mu.Lock()
	var losses []api.Ownership
	for _, b := range l.told {
		if b.grant != nil {
			losses = append(losses, b.lost(b.grant.revoked))
		}
	}
	l.h.mu.Unlock()
	for _, loss := range losses {
		l.tell(loss, false)
	}
	l.close()
}
