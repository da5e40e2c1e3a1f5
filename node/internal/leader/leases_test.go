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
	if ctxtime.Sleep(ctx, s.delay); ctx.Err() != nil {
		return nil, errNotLeader
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	data, _ := fsm.EncodeEntry(&pb.Entry{Time: time.Now().UnixNano(), Commands: []*pb.Command{cmd}}, fsm.Format)
	results, _ := fsm.Results(s.machine.Apply(&raft.Log{Index: s.machine.View().Index() + 1, Data: data}))
	return results[0], results[0].Refusal.Err()
}

func (s *slowLog) decideNow(ctx context.Context, commands ...*pb.Command) error {
	for _, cmd := range commands {
		if _, err := s.decide(ctx, cmd); err != nil {
			return err
		}
	}
	return nil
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

func TestInFormat1ANewTermStartsEveryTimerInFull(t *testing.T) {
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

// ownedInFormat2 is owned, with the format raised.
func ownedInFormat2(t *testing.T, delay time.Duration) *slowLog {
	s := owned(t, 0)
	if err := s.decideNow(t.Context(), fsm.RaiseFormat()); err != nil {
		t.Fatal(err)
	}
	s.delay = delay
	return s
}

// term leads for a while, and then starts the machine again from its snapshot.
func (s *slowLog) term(t *testing.T, lead func(*leases)) {
	ctx, end := context.WithCancel(t.Context())
	lead(s.lead(ctx))
	end()
	synctest.Wait()
	store := raft.NewInmemSnapshotStore()
	sink, _ := store.Create(1, 1, 1, raft.Configuration{}, 0, nil)
	snapshot, _ := s.machine.Snapshot()
	err := snapshot.Persist(sink)
	_, source, _ := store.Open(sink.ID())
	s.machine = fsm.New(nil)
	if err := errors.Join(err, s.machine.Restore(source)); err != nil {
		t.Fatal(err)
	}
}

func (s *slowLog) hasOwner() bool {
	e, _ := s.machine.View().Ownership().Entity(api.EntityID{Type: "t", ID: "e"})
	return e.Owner != ""
}

func TestUnderAnyRateOfElectionsAWaitEndsWithinOneToTwoTTLs(t *testing.T) {
	removal := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveWorker{RemoveWorker: &pb.RemoveWorker{Name: "w"}}}
	lastWords := map[string]func(context.Context, *leases) error{
		"lease": func(ctx context.Context, l *leases) error {
			_, err := l.renew(ctx, &pb.Renew{Lease: theLease})
			return err
		},
		"handover": func(ctx context.Context, l *leases) error { return l.log.decideNow(ctx, removal.Command()) },
	}
	for kind, lastWord := range lastWords {
		for _, first := range []time.Duration{time.Millisecond, ttl*3/5 - time.Millisecond, ttl - time.Millisecond} {
			for length := 199 * time.Millisecond; length < 2*ttl; length += length / 2 {
				synctest.Test(t, func(t *testing.T) {
					log := ownedInFormat2(t, 0)
					log.term(t, func(l *leases) {
						if err := lastWord(t.Context(), l); err != nil {
							t.Fatal(err)
						}
						pass(first)
					})
					led := first
					for log.hasOwner() && led <= 2*ttl {
						pass(time.Minute) // with no leader
						log.term(t, func(*leases) {
							for end := led + length; led < end && log.hasOwner(); led += length / 8 {
								pass(length / 8)
							}
						})
					}
					if led < ttl || led > 2*ttl {
						t.Errorf("a %s, after a term of %v and then terms of %v: %v under leaders", kind, first, length, led)
					}
				})
			}
		}
	}
}

// The renewal may arrive before its silence is recorded, while that is on its way, or after.
func TestAnAnsweredRenewalHasAWholeTTLInTheNextTerm(t *testing.T) {
	for silence := 5 * time.Second; silence < ttl; silence += 700 * time.Millisecond {
		for _, inLaterTerm := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				log := ownedInFormat2(t, 900*time.Millisecond)
				if inLaterTerm {
					log.term(t, func(*leases) { pass(silence) })
				}
				log.term(t, func(l *leases) {
					if !inLaterTerm {
						pass(silence)
					}
					if _, err := l.renew(t.Context(), &pb.Renew{Lease: theLease}); err != nil {
						t.Fatal(err)
					}
				})
				log.delay = 0
				log.lead(t.Context())
				log.wantOwnerAfter(t, ttl-time.Millisecond, "w")
				log.wantOwnerAfter(t, time.Millisecond, "")
			})
		}
	}
}

func TestAHealthyLeaseEntersTheLogOnlyAfterAnElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := ownedInFormat2(t, 0)
		l := log.lead(t.Context())
		var index uint64
		for i := range 20 {
			pass(ttl / 3)
			if _, err := l.renew(t.Context(), &pb.Renew{Lease: theLease}); err != nil {
				t.Fatal(err)
			}
			if i == 0 {
				index = log.machine.View().Index()
			}
		}
		if now := log.machine.View().Index(); now != index {
			t.Errorf("the log grew from %d to %d", index, now)
		}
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
