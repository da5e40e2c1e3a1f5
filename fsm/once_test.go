package fsm

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func TestARetryGetsTheFirstResult(t *testing.T) {
	r := newReplica(t)
	r.must(withID("one", 0, put("/k", "first")), put("/k", "second"))
	r = r.restarted()
	if got := r.want(nil, withID("one", 0, put("/k", "first"))).Revision; got != 1 {
		t.Errorf("the retry reports revision %d, want 1", got)
	}
	r.holds("/k=second")
}

func TestARefusalHoldsForADelayedAttempt(t *testing.T) {
	r := newReplica(t)
	r.want(api.ErrLeaseLost, withID("one", 0, putLeased("/k", "v", "l")))
	r.must(openWorker("w", "l"))
	r.want(api.ErrLeaseLost, withID("one", 0, putLeased("/k", "v", "l")))
	r.holds("")
}

func TestAForgottenIDIsNeverAppliedAgain(t *testing.T) {
	r := newReplica(t)
	r.must(withID("one", 0, put("/k", "first")))
	r.now += requestLimits.age + time.Second
	r.must(withID("two", 1, put("/k", "second")))
	r = r.restarted()
	refused := r.want(api.ErrRequestExpired, withID("one", 0, put("/k", "first")))
	r.want(api.ErrRequestExpired, withID("from another cluster", 99, put("/k", "third")))
	r.holds("/k=second")
	r.must(withID("three", refused.Revision, put("/k", "third")))
}

func TestRequestsThatChangeNothingCannotUseUpTheWindow(t *testing.T) {
	r := newReplica(t)
	idle := make([]*pb.Command, requestLimits.count+1)
	for i := range idle {
		idle[i] = withID(fmt.Sprint(i), 0, del("/absent"))
	}
	r.commit(idle...)
	if remembered := r.View().requests.queue.len; remembered != requestLimits.count {
		t.Errorf("%d requests are remembered, want %d", remembered, requestLimits.count)
	}
	r.must(withID("new", r.View().Revision(), put("/k", "v")))
}

func TestAnIdempotencyKeyLastsADay(t *testing.T) {
	r := newReplica(t)
	r.must(withID("a", 0, withKey("key", put("/k", "first"))), del("/k"))
	r.now += 24 * time.Hour
	r.must(withID("b", 2, withKey("key", put("/k", "first"))))
	r.holds("")
	r.now += time.Second
	r.must(withKey("key", put("/k", "first")))
	r.holds("/k=first")
}
