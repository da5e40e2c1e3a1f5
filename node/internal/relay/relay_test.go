package relay

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// remote is a leader elsewhere. Each call meets the next of its faults, and the last one repeats.
type remote struct {
	machine *fsm.Machine
	faults  []fault
	changed chan struct{}
}

type fault struct {
	applied bool
	err     error
	hang    bool
}

var (
	none      = fault{applied: true}
	unsent    = fault{err: api.ErrNoLeader.Errorf("refused")}
	lostReply = fault{applied: true, err: api.ErrOutcomeUnknown.Errorf("reset")}
	full      = fault{err: api.ErrOverloaded.Errorf("full")}
	frozen    = fault{hang: true, err: api.ErrOutcomeUnknown.Errorf("cancelled")}
)

func (r *remote) Leader() (string, <-chan struct{}) { return "leader", r.changed }

func (r *remote) Term() uint64 { return 1 }

func (r *remote) Call(ctx context.Context, _ string, call *pb.Call) (*pb.Answer, error) {
	f := r.faults[0]
	if len(r.faults) > 1 {
		r.faults = r.faults[1:]
	}
	answer := &pb.Answer{Index: r.machine.View().Index()}
	if f.applied && call.GetPropose() != nil {
		answer.Results = apply(r.machine, call.GetPropose())
	}
	if f.hang {
		<-ctx.Done()
	}
	return answer, f.err
}

func apply(m *fsm.Machine, entry *pb.Entry) []*pb.Result {
	data, _ := fsm.EncodeEntry(entry, fsm.Format)
	results, _ := fsm.Results(m.Apply(&raft.Log{Index: m.View().Index() + 1, Data: data}))
	return results
}

func put() *pb.Command {
	return &pb.Command{Op: &pb.Command_Txn{Txn: &pb.Txn{Then: []*pb.Op{{Key: "/k"}}}}}
}

func start(t *testing.T, faults ...fault) (context.Context, *Relay, *remote) {
	leader := &remote{machine: fsm.New(nil), faults: faults, changed: make(chan struct{})}
	r := New("follower", fsm.New(nil), leader)
	go r.Run(t.Context())
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx, r, leader
}

func TestAWriteIsAppliedOnceAndItsOutcomeIsTrue(t *testing.T) {
	for name, c := range map[string]struct {
		faults  []fault
		want    error
		applied uint64
	}{
		"an election":                {[]fault{unsent, unsent, none}, nil, 1},
		"lost replies":               {[]fault{lostReply, lostReply, unsent, none}, nil, 1},
		"no leader":                  {[]fault{unsent}, api.ErrNoLeader, 0},
		"overload":                   {[]fault{full}, api.ErrOverloaded, 0},
		"a lost reply and no leader": {[]fault{lostReply, unsent}, api.ErrOutcomeUnknown, 1},
		"a lost reply and overload":  {[]fault{lostReply, full}, api.ErrOutcomeUnknown, 1},
		"a frozen leader":            {[]fault{frozen}, api.ErrOutcomeUnknown, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, r, leader := start(t, c.faults...)
			if _, err := r.Write(ctx, put()); !errors.Is(err, c.want) || leader.machine.View().Revision() != c.applied {
				t.Errorf("%s: got %v and %d writes, want %v and %d", name, err, leader.machine.View().Revision(), c.want, c.applied)
			}
		})
	}
}

func TestAnExpiredIDIsReplacedOnlyIfNothingIsInDoubt(t *testing.T) {
	for want, faults := range map[error][]fault{nil: {none}, api.ErrOutcomeUnknown: {lostReply, none}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, r, leader := start(t, faults...)
			// The leader forgets a request, while the follower still stands at revision 0.
			for i, at := range []time.Duration{0, time.Hour} {
				cmd := put()
				cmd.Request = &pb.RequestID{Id: []byte{byte(i)}}
				apply(leader.machine, &pb.Entry{Time: int64(at), Commands: []*pb.Command{cmd}})
			}
			if _, err := r.Write(ctx, put()); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestAFollowerReadsOnlyOnceItHasCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, r, leader := start(t, unsent, none)
		entry := &pb.Entry{Commands: []*pb.Command{put()}}
		apply(leader.machine, entry)
		if _, err := r.ReadStale(); !errors.Is(err, api.ErrNoLeader) {
			t.Errorf("a stale read before the node has loaded: got %v", err)
		}
		time.AfterFunc(500*time.Millisecond, func() { apply(r.machine, entry) })
		if view, err := r.Read(ctx); err != nil || view.Revision() != 1 {
			t.Errorf("got %v, want a view with the leader's write", err)
		}
		apply(leader.machine, entry)
		if _, err := r.Read(ctx); !errors.Is(err, api.ErrNoLeader) {
			t.Errorf("while behind: got %v", err)
		}
		if view, err := r.ReadStale(); err != nil || view.Revision() != 1 {
			t.Errorf("a stale read while behind: got %v", err)
		}
	})
}
