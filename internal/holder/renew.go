package holder

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
)

// restPerGrant paces prompted renewals by the length of the last reply's whole lists.
// A burst of grants then costs a small, fixed share of a core, where a list for
// each would cost the square of their number. Ten grants wait 0.2ms, and 10,000 wait 200ms.
const restPerGrant = 20 * time.Microsecond

// attempt is one renewal, sent and perhaps answered.
type attempt struct {
	number uint64
	sent   time.Time
	reply  api.Renewal
	err    error
}

// keepRenewing renews until ctx ends, or returns the error that says that the lease is lost.
//
// An attempt that is slow to answer is overtaken by the next, and not
// cancelled: a hung one costs one interval, and a slow one still counts. Each
// lasts at most a TTL, which bounds how many are in flight.
func (h *Holder) keepRenewing(ctx context.Context) error {
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		answers  = make(chan attempt)
		interval = h.ttl() / 6 // until the leader names one
		timer    = time.NewTimer(0)
		newest   uint64
		prompts  signal    // nil unless the newest attempt has succeeded
		due      time.Time // of the next renewal that nothing prompts
		rested   time.Time // no prompted renewal goes before it
		failures = newBackoff()
	)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil

		case <-prompts:
			timer.Reset(min(time.Until(rested), time.Until(due)))

		case <-timer.C:
			a, request := h.nextAttempt()
			newest, prompts = a.number, nil
			inFlight.Go(func() { h.send(ctx, a, request, answers) })
			timer.Reset(interval)

		case a := <-answers:
			if errors.Is(a.err, api.ErrLeaseLost) {
				return a.err
			}
			if a.err == nil {
				a.err = h.count(a)
			}
			switch {
			case a.number != newest:
			case a.err != nil:
				h.log.Debug("could not renew the lease", "error", a.err)
				timer.Reset(min(failures.Next(), interval/4))
			default:
				interval = max(time.Duration(a.reply.RenewInMS)*time.Millisecond, minPause)
				due = a.sent.Add(interval)
				rested = time.Now().Add(time.Duration(len(a.reply.Owned)+len(a.reply.Releasing)) * restPerGrant)
				prompts = h.prompts
				failures.Reset()
				timer.Reset(time.Until(due))
			}
		}
	}
}

// nextAttempt starts an attempt, which answers every prompt so far.
func (h *Holder) nextAttempt() (attempt, api.RenewRequest) {
	select {
	case <-h.prompts:
	default:
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempts++
	return attempt{number: h.attempts, sent: time.Now()}, api.RenewRequest{Lease: h.lease.ID, Seen: h.seen, Incremental: true}
}

func (h *Holder) send(ctx context.Context, a attempt, request api.RenewRequest, answers chan<- attempt) {
	call, cancel := context.WithTimeout(ctx, h.ttl())
	defer cancel()
	a.reply, a.err = h.backend.RenewLease(call, h.name, request)
	select {
	case answers <- a:
	case <-ctx.Done():
	}
}

// watchGrants spares grants and handovers the wait for the next renewal. No safety rests on it.
func (h *Holder) watchGrants() {
	b := newBackoff()
	for {
		started := false
		for events, err := range h.backend.Watch(h.live, api.Watch{Owner: h.name}) {
			if err != nil {
				h.log.Debug("the watch of this holder's grants broke", "error", err)
				break
			}
			if !started { // something may have changed while nothing watched
				started = true
				b.Reset()
				h.suspectAll()
				h.prompts.raise()
			}
			h.observe(events)
		}
		if !b.Sleep(h.live) {
			return
		}
	}
}
