package fsm

import (
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func grantLease(id int64) *pb.Command {
	return &pb.Command{Op: &pb.Command_GrantKeyLease{GrantKeyLease: &pb.KeyLease{Id: id, Ttl: int64(time.Minute)}}}
}

func TestARollbackRestoresAKeysSpelling(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	good := r.want(nil, ops(&pb.Op{Key: "/a/k", Spelling: pb.Spelling_BARE})).Revision
	for _, mistake := range [][]*pb.Command{
		{del("/a/k")},
		{del("/a/k"), ops(&pb.Op{Key: "/a/k", Spelling: pb.Spelling_SLASH})},
	} {
		r.must(mistake...)
		if changes, err := r.View().Diff(Scope{Prefix: "/a/"}, good, r.View().Revision(), "", 10); len(changes) != 1 {
			t.Errorf("the diff is %v, %v", changes, err)
		}
		r.must(rollBack("/a/", good))
		if item, _ := r.restarted().View().Item("/a/k"); item.Spelling != api.SpellingBare || item.Version != 1 {
			t.Errorf("got %+v", item)
		}
	}
}

func TestARollbackLeavesLocksToTheirHolders(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	r.must(grantLease(1), grantLease(2), put("/a/conf", "good"), put("/a/seized", "good"))
	good := r.want(nil, putLeased("/a/released", "1", pb.KeyLeaseName(1))).Revision
	r.must(del("/a/released"), putLeased("/a/taken", "2", pb.KeyLeaseName(2)))
	r.must(put("/a/conf", "bad"), putLeased("/a/seized", "bad", pb.KeyLeaseName(2)), rollBack("/a/", good))
	r.holds("/a/conf=good /a/seized=good /a/taken=2")
}

func TestARollbackRestoresTheValueOfAKeyThatKeptItsLease(t *testing.T) {
	r, lease := newHistoryReplica(t, api.Settings{}), pb.KeyLeaseName(1)
	r.must(grantLease(1), putLeased("/a/kept", "good", lease))
	good := r.want(nil, putLeased("/a/retaken", "old", lease)).Revision
	r.must(putLeased("/a/kept", "bad", lease), del("/a/retaken"), putLeased("/a/retaken", "new", lease), rollBack("/a/", good))
	r.holds("/a/kept=good /a/retaken=new")
}

func TestARollbackTakesBackATTL(t *testing.T) {
	r := newHistoryReplica(t, api.Settings{})
	good := r.want(nil, put("/a/k", "v")).Revision
	r.must(ops(&pb.Op{Key: "/a/k", Value: []byte("v"), Ttl: int64(time.Minute)}), rollBack("/a/", good))
	if item, found := r.View().Item("/a/k"); !found || item.Leased || r.View().KeyLeaseCount() != 0 {
		t.Errorf("got %+v, and %d leases", item, r.View().KeyLeaseCount())
	}
}
