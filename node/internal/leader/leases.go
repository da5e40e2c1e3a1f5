package leader

import (
	"context"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

const (
	// A holder renews six times a TTL, so that most of its lease is left when an election begins.
	renewalsPerTTL = 6
	// A holder trusts nine tenths of its TTL. The rest is for clocks that run
	// at different rates, and for its work to stop.
	trustedTenths = 9

	// To list one grant costs about as much as to look through this many revisions of the change log.
	revisionsPerGrant = 64

	// rescanPause bounds how often the table's timers are read. Starting one late is safe.
	rescanPause = 5 * time.Millisecond
	// With thousands of timers the pause is this many times what reading them took, which bounds their share of a core.
	rescanRest     = 9
	maxRescanPause = 50 * time.Millisecond
	// retryPause follows a timer's command that the log did not take.
	retryPause = 50 * time.Millisecond
)

// decider is the part of the log that leases need.
type decider interface {
	Confirm(context.Context) (*fsm.View, error)
	decide(context.Context, *pb.Command) (*pb.Result, error)
}

// leases runs the ownership table's timers, and answers renewals.
//
// No entity is granted while its last holder may still trust its lease, because:
//   - A holder counts from when it sent a renewal. The timer restarts when the
//     renewal arrives, which is later.
//   - A renewal is answered only after a Barrier in this term. Any later term
//     begins after that, and starts every timer in full.
//   - Once a timer has fired, its lease's renewals wait for the outcome, and so
//     are answered from a table that shows the lapse.
type leases struct {
	log  decider
	view func() *fsm.View

	mu      sync.Mutex
	byKey   map[string]*timer
	byLease map[string]*timer
	rearmed chan struct{}
}

type timer struct {
	ownership.Timer
	due   time.Time
	fired chan struct{} // non-nil while its command is on its way; closed once that has an outcome
}

func newLeases(log decider, view func() *fsm.View) *leases {
	return &leases{log: log, view: view, rearmed: make(chan struct{}, 1)}
}

func (l *leases) run(ctx context.Context) {
	var firing sync.WaitGroup
	defer firing.Wait()
	for ctx.Err() == nil {
		view, began := l.view(), time.Now()
		due, next := l.scan(view.Ownership())
		for _, t := range due {
			firing.Go(func() { l.fire(ctx, t) })
		}
		rest := min(max(rescanPause, rescanRest*time.Since(began)), maxRescanPause)
		ctxtime.Sleep(ctx, rest)
		l.await(ctx, view, next-rest)
	}
}

// await returns once the table differs from the view's, a timer needs attention, or the time is up.
func (l *leases) await(ctx context.Context, view *fsm.View, limit time.Duration) {
	alarm := time.NewTimer(limit)
	defer alarm.Stop()
	for table := view.Ownership(); view.Ownership() == table; view = l.view() {
		select {
		case <-view.Superseded():
			continue
		case <-l.rearmed:
		case <-alarm.C:
		case <-ctx.Done():
		}
		return
	}
}

// scan starts the table's new timers and drops those that are gone. It marks
// the due ones as fired, and returns them with the time until the next.
func (l *leases) scan(table *ownership.Table) (due []*timer, next time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, known := time.Now(), l.byKey
	l.byKey, l.byLease = make(map[string]*timer, len(known)), make(map[string]*timer, len(l.byLease))
	next = time.Minute
	for wanted := range table.Timers() {
		t := known[wanted.Key]
		if t == nil {
			t = &timer{due: now.Add(wanted.After)}
		}
		if t.Timer = wanted; !wanted.At.IsZero() {
			t.due = wanted.At
		}
		l.byKey[t.Key] = t
		if t.Lease != "" {
			l.byLease[t.Lease] = t
		}
		switch left := t.due.Sub(now); {
		case t.fired != nil:
		case left > 0:
			next = min(next, left)
		default:
			t.fired = make(chan struct{})
			due = append(due, t)
		}
	}
	return due, next
}

func (l *leases) fire(ctx context.Context, t *timer) {
	l.mu.Lock()
	cmd := t.Command.Command()
	l.mu.Unlock()
	// The outcome stays unknown only if the term ends, and then no renewal is confirmed in it.
	if _, err := l.log.decide(ctx, cmd); err != nil {
		ctxtime.Sleep(ctx, retryPause)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	close(t.fired)
	t.fired = nil
	select {
	case l.rearmed <- struct{}{}:
	default:
	}
}

// restart begins a lease's timer again. If it has fired, restart waits for the outcome first.
func (l *leases) restart(ctx context.Context, lease string) error {
	for {
		var fired chan struct{}
		l.mu.Lock()
		if t := l.byLease[lease]; t != nil {
			if fired = t.fired; fired == nil {
				t.due = time.Now().Add(t.After)
			}
		}
		l.mu.Unlock()
		if fired == nil {
			return nil
		}
		select {
		case <-fired:
		case <-ctx.Done():
			return errNotLeader
		}
	}
}

func (l *leases) renew(ctx context.Context, request *pb.Renew) (api.Renewal, error) {
	ref := request.GetLease()
	if err := l.restart(ctx, ref.GetLease()); err != nil {
		return api.Renewal{}, err
	}
	view, err := l.log.Confirm(ctx)
	if err != nil {
		return api.Renewal{}, err
	}
	lease, ok := view.Ownership().Lease(ref.GetLease())
	if !ok || lease.Name != ref.GetName() {
		return api.Renewal{}, api.ErrLeaseLost.Errorf(
			"this is not the current lease of %q: it was stopped, superseded or removed; stop its work and open a new one", ref.GetName())
	}
	if lease.Lapsed {
		revive := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ReviveLease{ReviveLease: ref}}
		if _, err := l.log.decide(ctx, revive.Command()); err != nil {
			return api.Renewal{}, err
		}
		return l.renew(ctx, request)
	}
	renewal := api.Renewal{
		Changed:    lease.Changed,
		RenewInMS:  lease.TTL.Milliseconds() / renewalsPerTTL,
		ValidForMS: lease.TTL.Milliseconds() * trustedTenths / 10,
	}
	if request.Seen >= lease.Changed {
		return renewal, nil
	}
	if request.Incremental {
		renewal.Changes = changesSince(view, request, lease)
	}
	if renewal.Changes == nil {
		renewal.Owned, renewal.Releasing = view.Ownership().Grants(ref.Lease)
	}
	return renewal, nil
}

// changesSince returns nil if the change log no longer reaches back far enough, or the whole lists cost less.
func changesSince(view *fsm.View, request *pb.Renew, lease ownership.Lease) *api.GrantChanges {
	if view.Revision()-request.Seen > revisionsPerGrant*uint64(lease.Grants) {
		return nil
	}
	revisions, err := view.Watched(api.Watch{Owner: lease.Name}, request.Seen)
	if err != nil {
		return nil
	}
	return view.Ownership().GrantChanges(request.Lease.Lease, revisions)
}
