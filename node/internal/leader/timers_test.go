package leader

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// countingLog keeps only what the tests ask about. Its first commits fail.
type countingLog struct {
	mu                         sync.Mutex
	failures, commits, largest int
	silent                     map[string]bool
	expired                    map[string]time.Time
}

func (c *countingLog) commit(ids int) error {
	if c.failures > 0 {
		c.failures--
		return errors.New("not taken")
	}
	c.commits, c.largest = c.commits+1, max(c.largest, ids)
	return nil
}

func (c *countingLog) recordSilences(_ context.Context, update fsm.SilenceUpdate[string]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.commit(max(len(update.Begun), len(update.Ended))); err != nil {
		return err
	}
	for _, id := range update.Ended {
		delete(c.silent, id)
	}
	for _, silence := range update.Begun {
		c.silent[silence.ID] = true
	}
	return nil
}

func (c *countingLog) expire(_ context.Context, ids []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.commit(len(ids)); err != nil {
		return err
	}
	for _, id := range ids {
		c.expired[id] = time.Now()
	}
	return nil
}

func (c *countingLog) counts() (commits, silent, expired int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.commits, len(c.silent), len(c.expired)
}

func runTimers(t *testing.T, failures int) (*timers[string], *countingLog) {
	log := &countingLog{failures: failures, silent: map[string]bool{}, expired: map[string]time.Time{}}
	ts := newTimers(log, func(func(string, timeout) bool) {}, fsm.New(nil).View().OwnershipSilences())
	go ts.run(t.Context())
	return ts, log
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestManyHealthyLeasesNeverEnterTheLogAndExpireInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts, log := runTimers(t, 0)
		ids := make([]string, 100_000)
		for i := range ids {
			ids[i] = string([]byte{byte(i), byte(i >> 8), byte(i >> 16)})
			ts.start(ids[i], timeout{ttl: ttl})
		}
		for range 4 {
			pass(ttl / 2)
			for _, id := range ids {
				if err := ts.renew(t.Context(), id); err != nil {
					t.Fatal(err)
				}
			}
		}
		if commits, _, _ := log.counts(); commits != 0 {
			t.Fatalf("healthy leases took %d commits", commits)
		}
		pass(ttl - time.Second)
		_, silent, expired := log.counts()
		if left, _ := ts.remaining(ids[0]); left != time.Second || silent != len(ids) || expired != 0 {
			t.Fatalf("%v is left, %d are silent and %d have expired", left, silent, expired)
		}
		pass(time.Second)
		if len(log.expired) != len(ids) || len(log.silent) != 0 || log.largest > maxSilenceBatch || log.commits > 300 {
			t.Errorf("%d have expired and %d are silent, after %d commits of up to %d", len(log.expired), len(log.silent), log.commits, log.largest)
		}
	})
}

func TestTimersOutlastFailedCommitsAndEndWhenStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts, log := runTimers(t, 3)
		began := time.Now()
		ts.start("lease", timeout{ttl: ttl})
		ts.start("stopped", timeout{ttl: ttl})
		ts.start("alarm", timeout{at: began.Add(2 * ttl)})
		ts.start("endless", timeout{ttl: 1<<63 - 1})
		pass(ttl * 9 / 10)
		ts.stop("stopped")
		pass(ttl * 9 / 10)
		if _, silent, _ := log.counts(); silent != 0 {
			t.Errorf("%d are still recorded as silent", silent)
		}
		pass(ttl)
		if len(log.expired) != 2 || log.expired["lease"].Sub(began) != ttl || log.expired["alarm"].Sub(began) != 2*ttl {
			t.Errorf("from %v, these expired: %v", began, log.expired)
		}
		if _, ok := ts.remaining("lease"); ok {
			t.Error("an expired lease has a timer")
		}
	})
}

// Its caller must be free to ask the next leader, which counts on from the silence.
func TestARenewalThatWaitsForTheLogEndsWithTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := ownedInFormat2(t, 0)
		grant := &pb.Command{Op: &pb.Command_GrantKeyLease{GrantKeyLease: &pb.KeyLease{Id: 1, Ttl: int64(ttl)}}}
		if err := log.decideNow(t.Context(), grant); err != nil {
			t.Fatal(err)
		}
		log.delay = time.Hour
		term, end := context.WithCancel(t.Context())
		workers, keys := log.lead(term), newKeyLeases(log, log.machine.View)
		go keys.run(term)
		pass(time.Second)

		failed := make(chan error, 2)
		go func() {
			_, err := workers.renew(t.Context(), &pb.Renew{Lease: theLease})
			failed <- err
		}()
		go func() {
			_, _, err := keys.answer(t.Context(), &pb.KeyLeaseQuery{Ids: []int64{1}, Renew: true})
			failed <- err
		}()
		pass(time.Second)
		end()
		if synctest.Wait(); len(failed) != 2 {
			t.Fatalf("%d of 2 renewals have returned", len(failed))
		}
		for range 2 {
			if err := <-failed; !errors.Is(err, api.ErrNoLeader) {
				t.Errorf("got %v", err)
			}
		}
	})
}

// Nobody could renew meanwhile, and with no other majority the same node leads on.
func TestTimeForWhichTheLeaderIsFrozenCountsAgainstNoLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := owned(t, 0)
		l := newLeases(log, log.machine.View)
		pass(time.Minute) // None of its goroutines runs.
		go l.run(t.Context())
		log.wantOwnerAfter(t, ttl-time.Second, "w")
		log.wantOwnerAfter(t, time.Second, "")
	})
}
