package ownership

import (
	"fmt"
	"iter"
	"time"

	"github.com/tenure/tenure/internal/pb"
)

// Timer is a wait for the Raft leader to run. At most one of After and At is set.
// With neither it is due at once: it is the next step of some long work.
type Timer struct {
	// Key identifies the wait for as long as it stands, and never identifies another. It holds no secret.
	Key string
	// After is how long to wait, on leaders' monotonic clocks, from when one
	// first sees Key. One owner at a time depends on these waits never ending early.
	After time.Duration
	// At is when to stop waiting, by the log's clock. No safety rests on these.
	At time.Time
	// Command is what to propose then. It must not be applied in a later term.
	// It removes the timer, and is harmless if the timer has gone meanwhile.
	Command *pb.OwnershipCommand
}

// Timers yields the waits that stand. Entities that wait together share one.
func (t *Table) Timers() iter.Seq[Timer] {
	return func(yield func(Timer) bool) {
		if t.moratorium.wait > 0 && !yield(t.moratorium.timer()) {
			return
		}
		for _, l := range t.leases.Scan {
			if l.state == running && !yield(l.timer()) {
				return
			}
		}
		for h, id := range t.handovers.groups() {
			if !yield(h.timer(t.entity(id).holder.ttl)) {
				return
			}
		}
		for _, w := range t.workers.Scan {
			if w.expiring() && !yield(w.timer()) {
				return
			}
		}
		for d := range t.delays.groups() {
			if !yield(d.timer()) {
				return
			}
		}
		for _, timer := range t.placementTimers() {
			if !yield(timer) {
				return
			}
		}
	}
}

func (t *Table) placementTimers() (timers []Timer) {
	if since := t.backlog.since; since != 0 {
		timers = append(timers, Timer{
			Key:     fmt.Sprintf("backlog/%d", since),
			Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ResumeBacklog{ResumeBacklog: &pb.Resume{Since: since}}},
		})
	}
	for name, c := range t.drains.Scan {
		if t.waveIsDue(c) {
			timers = append(timers, Timer{
				Key:     fmt.Sprintf("drain/%s/%d", name, c.wave),
				Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ResumeDrain{ResumeDrain: &pb.Resume{Subject: name, Since: c.wave}}},
			})
		}
	}
	for typ, c := range t.rebalances.Scan {
		if t.waveIsDue(c) {
			timers = append(timers, Timer{
				Key:     fmt.Sprintf("rebalance/%s/%d", typ, c.wave),
				Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ResumeRebalance{ResumeRebalance: &pb.Resume{Subject: typ, Since: c.wave}}},
			})
		}
	}
	for typ, since := range t.autoRebalances.Scan {
		timers = append(timers, Timer{
			Key:     fmt.Sprintf("auto-rebalance/%s/%d", typ, since),
			After:   time.Duration(t.Policy(typ).RebalanceAfter),
			Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StartAutoRebalance{StartAutoRebalance: &pb.Resume{Subject: typ, Since: since}}},
		})
	}
	return timers
}

// TimerKey returns the key of the timer that a renewal restarts.
func (l Lease) TimerKey() string { return fmt.Sprintf("lapse/%s/%d", l.Name, l.since) }

func (l lease) timer() Timer {
	return Timer{
		Key:   Lease{Name: l.name, since: l.since}.TimerKey(),
		After: l.ttl,
		Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_LapseLease{
			LapseLease: &pb.LapseLease{Lease: l.lease, Since: l.since},
		}},
	}
}

func (h handover) timer(ttl time.Duration) Timer {
	return Timer{
		Key:   fmt.Sprintf("handover/%s/%d", h.name, h.since),
		After: ttl,
		Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ExpireHandover{
			ExpireHandover: &pb.ExpireHandover{Name: h.name, Since: h.since},
		}},
	}
}

func (w worker) timer() Timer {
	return Timer{
		Key: fmt.Sprintf("remove/%s/%d", w.name, w.downSince),
		At:  time.Unix(0, w.downAt).Add(w.removeAfter).UTC(),
		Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ExpireWorker{
			ExpireWorker: &pb.ExpireWorker{Name: w.name, Since: w.downSince},
		}},
	}
}

func (d delay) timer() Timer {
	return Timer{
		Key: fmt.Sprintf("delay/%d", d.since),
		At:  time.Unix(0, d.until).UTC(),
		Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_EndDelay{
			EndDelay: &pb.EndDelay{Until: d.until, Since: d.since},
		}},
	}
}
