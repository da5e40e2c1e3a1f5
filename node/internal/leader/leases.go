package leader

import (
	"cmp"
	"context"
	"iter"
	"slices"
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
)

// decider is the part of the log that leases need.
type decider interface {
	Confirm(context.Context) (*fsm.View, error)
	decideNow(context.Context, ...*pb.Command) error
	decide(context.Context, *pb.Command) (*pb.Result, error)
}

// decideNow is decide for commands that get an entry of their own, ahead of the
// queue of writes, so that a full queue cannot cost a holder its lease.
func (l *log) decideNow(ctx context.Context, commands ...*pb.Command) error {
	for _, cmd := range commands {
		cmd.Term = l.term
	}
	results, err := l.append(ctx, commands)
	for _, result := range results {
		err = cmp.Or(err, result.Refusal.Err())
	}
	return err
}

// leases runs the ownership table's timers, and answers renewals.
//
// No entity is granted while its last holder may still trust its lease, because:
//   - A holder counts from when it sent a renewal. [timers] count from when the
//     renewal arrived, which is later.
//   - A renewal is answered only once this term has been confirmed after that,
//     so any later term begins after it too.
//   - A renewal of an expiring lease waits, and so is answered from a table that shows the lapse.
type leases struct {
	log    decider
	view   func() *fsm.View
	timers *timers[string] // by the keys of the table's timers
}

// newLeases needs the view to hold all that earlier terms committed.
func newLeases(log decider, view func() *fsm.View) *leases {
	l, first := &leases{log: log, view: view}, view()
	l.timers = newTimers(l, timeouts(first.Ownership()), first.OwnershipSilences())
	return l
}

func timeouts(table *ownership.Table) iter.Seq2[string, timeout] {
	return func(yield func(string, timeout) bool) {
		for t := range table.Timers() {
			if !yield(t.Key, timeout{ttl: t.After, at: t.At}) {
				return
			}
		}
	}
}

func (l *leases) run(ctx context.Context) {
	var timing sync.WaitGroup
	defer timing.Wait()
	timing.Go(func() { l.timers.run(ctx) })

	var synced *ownership.Table
	for ctx.Err() == nil {
		view := l.view()
		if view.Ownership() != synced {
			began := time.Now()
			synced = view.Ownership()
			l.timers.sync(timeouts(synced))
			ctxtime.Sleep(ctx, min(max(rescanPause, rescanRest*time.Since(began)), maxRescanPause))
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
		}
	}
}

// recordSilences does nothing in format 1, where each term starts every timer in full.
func (l *leases) recordSilences(ctx context.Context, update fsm.SilenceUpdate[string]) error {
	if l.view().Format() < 2 {
		return nil
	}
	return l.log.decideNow(ctx, fsm.RecordOwnershipSilences(update))
}

func (l *leases) expire(ctx context.Context, keys []string) error {
	keys = slices.Sorted(slices.Values(keys))
	var commands []*pb.Command
	for t := range l.view().Ownership().Timers() {
		if _, due := slices.BinarySearch(keys, t.Key); due {
			commands = append(commands, t.Command.Command())
		}
	}
	if commands == nil {
		return nil
	}
	return l.log.decideNow(ctx, commands...)
}

func (l *leases) renew(ctx context.Context, request *pb.Renew) (api.Renewal, error) {
	ref := request.GetLease()
	if lease, ok := l.view().Ownership().Lease(ref.GetLease()); ok {
		if err := l.timers.renew(ctx, lease.TimerKey()); err != nil {
			return api.Renewal{}, err
		}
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
