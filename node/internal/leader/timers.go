package leader

import (
	"cmp"
	"container/heap"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/backoff"
)

const (
	// A lease that was renewed in this term is recorded as silent after three
	// fifths of its TTL. A healthy holder renews well before that.
	silentFifths = 3

	// While any lease is silent, the leader clock is committed each time that the
	// term has grown by an eighth, so that a term's end loses little of it.
	tickFraction = 8
	minTick      = 50 * time.Millisecond

	// These bound the ids in one commit.
	maxSilenceBatch = 4096
	maxExpiryBatch  = 1024
)

// timerLog commits what [timers] decide. Its calls come one at a time, and one that fails is repeated.
type timerLog[ID cmp.Ordered] interface {
	// recordSilences commits the update in this term.
	recordSilences(context.Context, fsm.SilenceUpdate[ID]) error
	// expire ends the leases in this term. Some may be gone already.
	expire(context.Context, []ID) error
}

// A timeout says when a timer fires: after a TTL, or at a time of day if that
// is set. The second kind is never renewed, and needs no record to outlast a term.
type timeout struct {
	ttl time.Duration
	at  time.Time
}

// timers times leases of one kind for one term. Any other wait is timed as a
// lease that nobody renews. An ID must never be used for a second lease.
//
// A lease expires a TTL after its last renewal arrived, on the leader clock of
// [fsm.Silences], and never sooner:
//   - A lease with no committed silence gets a whole TTL from the term's start.
//   - Once its silence or its expiry may be in the log, a renewal waits until the
//     silence has been cleared there, or the expiry has been applied.
//
// Nor do elections put it off for long. The term of the last renewal fails to
// count at most three fifths of a TTL, and each later one an eighth of its length
// or minTick. For terms of 200 ms or more that is within two TTLs in all. The price
// is that after an election, a lease's first renewal may go through the log.
type timers[ID cmp.Ordered] struct {
	log     timerLog[ID]
	clock   *clock
	base    time.Duration // its reading at the term's start
	wake    chan struct{}
	stopped chan struct{} // closed once the term has ended

	mu       sync.Mutex
	byID     map[ID]*timer[ID]
	queue    timerHeap[ID]
	ended    []*timerBatch[ID] // silences to clear, oldest first
	silent   int               // how many timers are recorded
	nextTick time.Duration
	syncs    uint64
}

type timer[ID cmp.Ordered] struct {
	id    ID
	ttl   time.Duration
	since time.Duration // when it was started, or last renewed
	next  time.Duration // when its silence is to be recorded, or else when it expires
	index int           // in the heap, or -1 once it is expiring
	// recorded says that the log may hold its silence, with nothing queued to clear that.
	recorded bool
	// pending is closed once the last commit that a renewal must wait for is done. It may be nil.
	pending <-chan struct{}
	synced  uint64 // the last sync that listed it
}

type timerBatch[ID cmp.Ordered] struct {
	ids  []ID
	done chan struct{}
}

// newTimers takes over the leases and silences of a view that holds all that earlier terms committed.
func newTimers[ID cmp.Ordered](log timerLog[ID], leases iter.Seq2[ID, timeout], silences fsm.Silences[ID]) *timers[ID] {
	ts := &timers[ID]{
		log: log, clock: newClock(silences.Clock()), base: silences.Clock(),
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), byID: map[ID]*timer[ID]{},
	}
	ts.nextTick = ts.base + minTick
	for id, timeout := range leases {
		if t := ts.add(id, timeout, ts.base); timeout.at.IsZero() {
			ts.schedule(t, min(t.ttl, minTick)) // It may have been silent for long, and this term may be short.
		}
	}
	for id, since := range silences.All() {
		t := ts.byID[id]
		if t == nil {
			ts.queueClear(id)
			continue
		}
		t.since, t.recorded = since, true
		ts.silent++
		ts.schedule(t, t.ttl)
	}
	return ts
}

// sync starts the timers of the listed leases that have none, and stops all the others.
func (ts *timers[ID]) sync(leases iter.Seq2[ID, timeout]) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.syncs++
	now := ts.clock.now()
	for id, timeout := range leases {
		ts.add(id, timeout, now).synced = ts.syncs
	}
	for _, t := range ts.byID {
		if t.synced != ts.syncs {
			ts.remove(t)
		}
	}
}

// start and stop are for leases that are too many to list at every change.
// Call start only once the lease has committed. It leaves a running timer alone.
func (ts *timers[ID]) start(id ID, timeout timeout) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.add(id, timeout, ts.clock.now())
}

func (ts *timers[ID]) stop(id ID) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.byID[id]; t != nil {
		ts.remove(t)
	}
}

// renew starts a lease's TTL again, unless it is expiring. Before the renewal is
// answered, the caller must confirm the term, and find the lease in that view.
// A lease with no timer yet needs none of this: its timer will start later.
func (ts *timers[ID]) renew(ctx context.Context, id ID) error {
	return ts.await(ctx, ts.restart(id))
}

// await waits for what restart has returned. The context is a caller's, which outlasts the term.
func (ts *timers[ID]) await(ctx context.Context, pending <-chan struct{}) error {
	if pending == nil {
		return nil
	}
	select {
	case <-pending:
		return nil
	case <-ts.stopped:
	case <-ctx.Done():
	}
	return errNotLeader
}

func (ts *timers[ID]) restart(id ID) (pending <-chan struct{}) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byID[id]
	if t == nil {
		return nil
	}
	if t.index >= 0 {
		ts.endSilence(t)
		t.since = ts.clock.now()
		ts.schedule(t, t.ttl/5*silentFifths)
	}
	return t.pending
}

// remaining returns how long a lease has left in this term, or false if it has no timer.
func (ts *timers[ID]) remaining(id ID) (time.Duration, bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byID[id]
	if t == nil {
		return 0, false
	}
	return max(t.ttl-(ts.clock.now()-t.since), 0), true
}

// run commits silences and expiries until the term ends.
func (ts *timers[ID]) run(ctx context.Context) {
	defer close(ts.stopped)
	var ticking sync.WaitGroup
	defer ticking.Wait()
	ticking.Go(func() { ts.clock.run(ctx) })

	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case <-alarm.C:
		case <-ts.wake:
		case <-ctx.Done():
			return
		}
		expired, update, done := ts.takeDue()
		if len(expired.ids) > 0 {
			if !persist(ctx, func() error { return ts.log.expire(ctx, expired.ids) }) {
				return
			}
			for _, id := range expired.ids {
				ts.stop(id)
			}
			close(expired.done)
		}
		if done != nil {
			if !persist(ctx, func() error { return ts.log.recordSilences(ctx, update) }) {
				return
			}
			close(done)
		}
		alarm.Reset(ts.untilDue())
	}
}

// persist repeats a commit until it succeeds, and reports false if the term ends first.
func persist(ctx context.Context, commit func() error) bool {
	for pause := (backoff.Backoff{Min: 10 * time.Millisecond, Max: 100 * time.Millisecond}); commit() != nil; {
		if !pause.Sleep(ctx) {
			return false
		}
	}
	return true
}

// takeDue returns what to commit now. done is to be closed after the update, and is nil if none is needed.
func (ts *timers[ID]) takeDue() (expired timerBatch[ID], update fsm.SilenceUpdate[ID], done chan struct{}) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	now := ts.clock.now()
	expired.done, update.Clock = make(chan struct{}), now
	for len(ts.queue) > 0 && ts.queue[0].next <= now && len(expired.ids) < maxExpiryBatch && len(update.Begun) < maxSilenceBatch {
		t := ts.queue[0]
		if now-t.since >= t.ttl {
			heap.Pop(&ts.queue)
			t.pending, expired.ids = expired.done, append(expired.ids, t.id)
			continue
		}
		t.recorded, update.Begun = true, append(update.Begun, fsm.Silence[ID]{ID: t.id, Since: t.since})
		ts.silent++
		ts.schedule(t, t.ttl)
	}
	switch {
	case len(ts.ended) > 0:
		update.Ended, done = ts.ended[0].ids, ts.ended[0].done
		ts.ended = ts.ended[1:]
	case len(update.Begun) > 0 || ts.silent > 0 && now >= ts.nextTick:
		done = make(chan struct{})
	default:
		return expired, update, nil
	}
	ts.nextTick = now + max(minTick, (now-ts.base)/tickFraction)
	return expired, update, done
}

func (ts *timers[ID]) untilDue() time.Duration {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.ended) > 0 {
		return 0
	}
	now, wait := ts.clock.now(), time.Hour
	if len(ts.queue) > 0 {
		wait = min(wait, ts.queue[0].next-now)
	}
	if ts.silent > 0 {
		wait = min(wait, ts.nextTick-now)
	}
	return wait
}

// The caller of each method below holds ts.mu.

// add returns a lease's timer, which it starts if there is none.
func (ts *timers[ID]) add(id ID, timeout timeout, now time.Duration) *timer[ID] {
	if t := ts.byID[id]; t != nil {
		return t
	}
	t := &timer[ID]{id: id, ttl: timeout.ttl, since: now}
	wait := t.ttl / 5 * silentFifths
	if !timeout.at.IsZero() {
		t.ttl = time.Until(timeout.at)
		wait = t.ttl
	}
	ts.byID[id], t.next = t, now+min(wait, longestWait)
	heap.Push(&ts.queue, t)
	ts.schedule(t, wait)
	return t
}

func (ts *timers[ID]) remove(t *timer[ID]) {
	ts.endSilence(t)
	if t.index >= 0 {
		heap.Remove(&ts.queue, t.index)
	}
	delete(ts.byID, t.id)
}

// longestWait keeps sums on the leader clock from overflowing.
const longestWait = 100 * 365 * 24 * time.Hour

// schedule has run look at a timer once it has been silent for so long.
func (ts *timers[ID]) schedule(t *timer[ID], silence time.Duration) {
	t.next = t.since + min(silence, longestWait)
	if heap.Fix(&ts.queue, t.index); t.index == 0 {
		ts.wakeUp()
	}
}

func (ts *timers[ID]) endSilence(t *timer[ID]) {
	if t.recorded {
		t.recorded, t.pending = false, ts.queueClear(t.id)
		ts.silent--
	}
}

func (ts *timers[ID]) queueClear(id ID) (done <-chan struct{}) {
	if n := len(ts.ended); n == 0 || len(ts.ended[n-1].ids) == maxSilenceBatch {
		ts.ended = append(ts.ended, &timerBatch[ID]{done: make(chan struct{})})
	}
	last := ts.ended[len(ts.ended)-1]
	last.ids = append(last.ids, id)
	ts.wakeUp()
	return last.done
}

func (ts *timers[ID]) wakeUp() {
	select {
	case ts.wake <- struct{}{}:
	default:
	}
}
