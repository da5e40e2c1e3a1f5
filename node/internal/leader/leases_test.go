package leader

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/pb"
)

const ttl = 10 * time.Second

// slowLog applies each decision after a delay.
type slowLog struct {
	mu      sync.Mutex
	machine *fsm.Machine
	delay   time.Duration
}

func (s *slowLog) Confirm(context.Context) (*fsm.View, error) { return s.machine.View(), nil }

func (s *slowLog) decide(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	ctxtime.Sleep(ctx, s.delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	data, _ := fsm.EncodeEntry(&pb.Entry{Time: time.Now().UnixNano(), Commands: []*pb.Command{cmd}}, fsm.Format)
	results, _ := fsm.Results(s.machine.Apply(&raft.Log{Index: s.machine.View().Index() + 1, Data: data}))
	return results[0], results[0].Refusal.Err()
}

// owned returns a log in which the worker w owns one entity, under the lease "l".
func owned(t *testing.T, delay time.Duration) *slowLog {
	s := &slowLog{machine: fsm.New(nil)}
	for _, cmd := range []*pb.OwnershipCommand{
		{Op: &pb.OwnershipCommand_OpenWorker{OpenWorker: &pb.OpenWorker{Name: "w", Lease: "l", Ttl: int64(ttl)}}},
		{Op: &pb.OwnershipCommand_Register{Register: &pb.Candidacy{Entity: &pb.EntityRef{Type: "t", Id: "e"}, Name: "w"}}},
	} {
		if _, err := s.decide(t.Context(), cmd.Command()); err != nil {
			t.Fatal(err)
		}
	}
	s.delay = delay
	return s
}

func (s *slowLog) lead(ctx context.Context) *leases {
	l := newLeases(s, s.machine.View)
	go l.run(ctx)
	return l
}

func (s *slowLog) wantOwnerAfter(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if e, _ := s.machine.View().Ownership().Entity(api.EntityID{Type: "t", ID: "e"}); e.Owner != want {
		t.Fatalf("the owner is %q, want %q", e.Owner, want)
	}
}

var theLease = &pb.LeaseRef{Name: "w", Lease: "l"}

func TestALeaseLapsesOneTTLAfterItsLastRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := owned(t, 0)
		l := log.lead(t.Context())
		log.wantOwnerAfter(t, ttl-time.Millisecond, "w")
		renewal, err := l.renew(t.Context(), &pb.Renew{Lease: theLease})
		if err != nil || len(renewal.Owned) != 1 || renewal.ValidForMS >= ttl.Milliseconds() {
			t.Fatalf("got %+v, %v", renewal, err)
		}
		if again, _ := l.renew(t.Context(), &pb.Renew{Lease: theLease, Seen: renewal.Changed}); again.Owned != nil {
			t.Errorf("a holder that has seen everything got %+v", again)
		}
		log.wantOwnerAfter(t, ttl-time.Millisecond, "w")
		log.wantOwnerAfter(t, time.Millisecond, "")
	})
}

func TestANewTermStartsEveryTimerInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := owned(t, 0)
		first, end := context.WithCancel(t.Context())
		log.lead(first)
		log.wantOwnerAfter(t, ttl-time.Second, "w")
		end()
		log.lead(t.Context())
		log.wantOwnerAfter(t, ttl-time.Millisecond, "w")
		log.wantOwnerAfter(t, time.Millisecond, "")
	})
}

func TestARenewalWaitsForALapseThatIsOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := owned(t, time.Second)
		l := log.lead(t.Context())
		before, _ := l.renew(t.Context(), &pb.Renew{Lease: theLease})
		log.wantOwnerAfter(t, ttl+time.Millisecond, "w")
		after, err := l.renew(t.Context(), &pb.Renew{Lease: theLease, Seen: before.Changed})
		if err != nil || len(after.Owned) != 1 || after.Owned[0].FencingToken <= before.Owned[0].FencingToken {
			t.Fatalf("got %+v, %v; want a new grant, since the old one was ending", after, err)
		}
		log.wantOwnerAfter(t, ttl+2*time.Second, "")
	})
}

func TestALeaseIsRenewedOnlyUnderItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := owned(t, 0).lead(t.Context())
		for _, ref := range []*pb.LeaseRef{{Name: "other", Lease: "l"}, {Name: "w", Lease: "other"}} {
			if _, err := l.renew(t.Context(), &pb.Renew{Lease: ref}); !errors.Is(err, api.ErrLeaseLost) {
				t.Errorf("%v: got %v", ref, err)
			}
		}
	})
}

func TestAnIncrementalRenewalListsOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := owned(t, 0)
		l := log.lead(t.Context())
		candidacy := func(id string) *pb.Candidacy {
			return &pb.Candidacy{Entity: &pb.EntityRef{Type: "t", Id: id}, Name: "w", Lease: "l"}
		}
		do := func(cmd *pb.OwnershipCommand) uint64 {
			result, err := log.decide(t.Context(), cmd.Command())
			if err != nil {
				t.Fatal(err)
			}
			return result.Revision
		}
		seen := do(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: candidacy("kept")}})
		token := do(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: candidacy("new")}})
		do(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Withdraw{Withdraw: candidacy("e")}})

		got, err := l.renew(t.Context(), &pb.Renew{Lease: theLease, Seen: seen, Incremental: true})
		want := &api.GrantChanges{Owned: []api.Grant{{EntityID: api.EntityID{Type: "t", ID: "new"}, FencingToken: token}}, Lost: []api.EntityID{{Type: "t", ID: "e"}}}
		if err != nil || got.Owned != nil || !reflect.DeepEqual(got.Changes, want) {
			t.Errorf("got %+v with %+v, %v", got, got.Changes, err)
		}
		if got, _ := l.renew(t.Context(), &pb.Renew{Lease: theLease, Seen: seen}); got.Changes != nil || len(got.Owned) != 2 {
			t.Errorf("a holder that did not ask for changes got %+v", got)
		}
	})
}
