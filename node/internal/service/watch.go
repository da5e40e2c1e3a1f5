package service

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/tenure/tenure/fsm"
)

// A Subscription says when, and from where, to read the change log. It has no
// queue and no goroutine, so a slow watcher slows nobody: it only falls behind,
// and below the log's floor it gets api.ErrCompacted from the view.
type Subscription struct {
	service   *Service
	caller    Caller
	selection Selection
	slots     *pool
	wake      chan<- struct{}

	// These change under the dispatcher's lock. While the subscription is not
	// pending, nothing that it selects has happened since after.
	pending atomic.Bool
	after   uint64
}

// Subscribe follows the selected changes after a revision or, with nil, after
// the view that it returns. The subscription starts out pending, outlives the
// request, and must be closed.
//
// Each time that it becomes pending again, it sends on wake without waiting. So
// give wake a buffer of one. Any number of subscriptions may share it.
func (r *Request) Subscribe(ctx context.Context, selection Selection, consistency Consistency, after *uint64, wake chan<- struct{}) (*Subscription, *fsm.View, error) {
	view, err := r.Read(ctx, Query{selection.needs, free}, consistency)
	if err == nil {
		err = r.capacity.watches.take(ctx, 1, 0)
	}
	if err != nil {
		return nil, nil, err
	}
	s := &Subscription{
		service: r.service, caller: r.caller, selection: selection, slots: r.capacity.watches,
		wake: wake, after: *cmp.Or(after, new(view.Revision())),
	}
	s.pending.Store(true)
	r.service.watches.add(s)
	return s, view, nil
}

// Pending says whether Next may have news. It takes no lock.
func (s *Subscription) Pending() bool { return s.pending.Load() }

// Next returns the newest view, and the revision after which to read its change
// log. That skips what is known to hold nothing selected, so a quiet watch is
// never compacted. The subscription then stands at the view's revision.
//
// It fails once the caller's token has been revoked, which makes it pending. A
// replaced admin token does not, so call Next every few seconds in any case.
func (s *Subscription) Next() (view *fsm.View, after uint64, err error) {
	view, after = s.service.watches.next(s)
	if err := s.service.checkStanding(s.caller, view); err != nil {
		return nil, 0, err
	}
	return view, after, nil
}

// Close ends the subscription. Call it once.
func (s *Subscription) Close() {
	s.service.watches.remove(s)
	s.slots.give(1)
}

// mark makes the subscription pending, given that nothing concerned it up to the revision.
func (s *Subscription) mark(quietUntil uint64) {
	if s.pending.Load() {
		return
	}
	s.after = max(s.after, quietUntil)
	s.pending.Store(true)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
