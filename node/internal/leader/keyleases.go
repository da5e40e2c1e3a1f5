package leader

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/pb"
)

// keyLeases times the leases for keys, and answers their renewals. It is safe for the same reasons as [leases].
type keyLeases struct {
	log    decider
	view   func() *fsm.View
	timers *timers[uint64] // by serial
}

// newKeyLeases needs the view to hold all that earlier terms committed.
func newKeyLeases(log decider, view func() *fsm.View) *keyLeases {
	l, first := &keyLeases{log: log, view: view}, view()
	l.timers = newTimers(l, keyLeaseTimeouts(first, 0), first.KeyLeaseSilences())
	return l
}

func keyLeaseTimeouts(view *fsm.View, after uint64) iter.Seq2[uint64, timeout] {
	return func(yield func(uint64, timeout) bool) {
		for lease := range view.KeyLeases(after) {
			if !yield(lease.Serial, timeout{ttl: time.Duration(lease.Ttl)}) {
				return
			}
		}
	}
}

// run starts a timer for each new lease. To find those that have ended takes a
// look at all of them, so it waits until they are an eighth of the rest.
func (l *keyLeases) run(ctx context.Context) {
	var timing sync.WaitGroup
	defer timing.Wait()
	timing.Go(func() { l.timers.run(ctx) })

	var newest uint64
	for timed := 0; ctxtime.Sleep(ctx, rescanPause); {
		view := l.view()
		for serial, timeout := range keyLeaseTimeouts(view, newest) {
			l.timers.start(serial, timeout)
			newest, timed = serial, timed+1
		}
		if live := view.KeyLeaseCount(); timed-live > live/8 {
			l.timers.sync(keyLeaseTimeouts(view, 0))
			timed = live
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
		}
	}
}

func (l *keyLeases) recordSilences(ctx context.Context, update fsm.SilenceUpdate[uint64]) error {
	return l.log.decideNow(ctx, fsm.RecordKeyLeaseSilences(update))
}

func (l *keyLeases) expire(ctx context.Context, serials []uint64) error {
	return l.log.decideNow(ctx, &pb.Command{Op: &pb.Command_TimeKeyLeases{TimeKeyLeases: &pb.KeyLeaseTimes{Expired: serials}}})
}

// answer returns a time for each lease, and the revision at which they were true.
func (l *keyLeases) answer(ctx context.Context, query *pb.KeyLeaseQuery) (times []*pb.KeyLeaseTime, revision uint64, err error) {
	if query.Renew {
		if err := l.renew(ctx, query); err != nil {
			return nil, 0, err
		}
	}
	view, err := l.log.Confirm(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, id := range query.Ids {
		lease := view.KeyLease(id)
		remaining, timed := l.timers.remaining(lease.GetSerial())
		if !timed {
			remaining = time.Duration(lease.GetTtl())
		}
		times = append(times, &pb.KeyLeaseTime{Ttl: lease.GetTtl(), Remaining: int64(remaining)})
	}
	return times, view.Revision(), nil
}

// renew restarts all the timers before it waits for any, so that their silences are cleared together.
func (l *keyLeases) renew(ctx context.Context, query *pb.KeyLeaseQuery) error {
	view := l.view()
	var commits []<-chan struct{}
	for _, id := range query.Ids {
		lease := view.KeyLease(id)
		if lease == nil {
			continue
		}
		if err := fsm.CheckLeaseOwner(lease, query.Token); err != nil {
			return err
		}
		if pending := l.timers.restart(lease.Serial); pending != nil {
			commits = append(commits, pending)
		}
	}
	for _, committed := range commits {
		if err := l.timers.await(ctx, committed); err != nil {
			return err
		}
	}
	return nil
}
