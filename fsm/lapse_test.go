package fsm

import (
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func TestFromFormat2ALeaseThatLostKeysIsNotRevived(t *testing.T) {
	revive := func(name string) *pb.Command {
		return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_ReviveLease{ReviveLease: &pb.LeaseRef{Name: name, Lease: name}}}).Command()
	}
	for _, want := range []error{nil, api.ErrLeaseLost} {
		r := newReplica(t)
		if want != nil {
			r.must(RaiseFormat())
		}
		r.must(openWorker("keyed", "keyed"), openWorker("emptied", "emptied"), putLeased("/a", "1", "keyed"), putLeased("/b", "1", "emptied"), del("/b"))
		for timer := range r.View().Ownership().Timers() {
			r.must(timer.Command.Command())
		}
		r = r.restarted()
		r.holds("")
		r.want(nil, revive("emptied"))
		r.want(want, revive("keyed"))
		r.must(stopLease("keyed", "keyed"), openWorker("keyed", "next"))
	}
}

func TestFromFormat2APoolsOwnerCanBeWithdrawn(t *testing.T) {
	for _, want := range []api.EntityState{api.Owned, api.Releasing} {
		r := newReplica(t)
		if want == api.Releasing {
			r.must(RaiseFormat())
		}
		r.must(openWorker("w", "l"),
			(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinPool{JoinPool: &pb.PoolEntry{Type: "t", Name: "w", Weight: 1}}}).Command(),
			(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Declare{Declare: &pb.Declare{Type: "t", Ids: []string{"e"}}}}).Command())
		if got := r.want(nil, withdraw("e", "w")).Entity.API().State; got != want {
			t.Errorf("the entity is %s, want %s", got, want)
		}
	}
}
