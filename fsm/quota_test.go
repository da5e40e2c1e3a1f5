package fsm

import (
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func settle(change api.Settings) *pb.Command {
	return &pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: pb.NewSettings(change)}}
}

func TestAFullStoreRefusesOnlyGrowth(t *testing.T) {
	r := newReplica(t)
	big := strings.Repeat("x", 2000)
	r.must(put("/gone", big))
	before := r.View().Revision()
	r.must(del("/gone"), put("/a", big), put("/b", big), openWorker("w1", "l1"), openWorker("w2", "l2"), register("e", "w1"))
	r.must(settle(api.Settings{QuotaBytes: 2500}))

	for _, growth := range []*pb.Command{put("/c", ""), put("/a", big+"x"), register("new", "w1"), openWorker("w3", "l3"), rollBack("/gone", before)} {
		r.want(api.ErrQuotaExceeded, growth)
	}
	r.must(put("/a", big), put("/b", big[1:]), ops(&pb.Op{Kind: pb.Op_DELETE, Key: "/b"}, putOp("/c", big[1:])))
	r.must(register("e", "w2"), stopLease("w1", "l1"), openWorker("w1", "l4"))
	if live, loaded := r.View().Usage(), r.restarted().View().Usage(); live != loaded {
		t.Errorf("usage is %+v, and %+v after a restart", live, loaded)
	}

	r.must(delPrefix("/"), put("/c", "fits"), register("new", "w1"))
	r.must(del("/c"), withdraw("new", "w1"), withdraw("e", "w1"), withdraw("e", "w2"), stopLease("w1", "l4"), stopLease("w2", "l2"))
	workersOnly := newReplica(t)
	workersOnly.must(openWorker("w1", "l1"), openWorker("w2", "l2"))
	if got, want := r.View().Usage().StoreBytes, workersOnly.View().Usage().StoreBytes; got != want {
		t.Errorf("%d bytes are in use, want %d", got, want)
	}
}

func TestTheLongestTTLIsASetting(t *testing.T) {
	r := newReplica(t)
	long := openWorker("w", "l")
	long.GetOwnership().GetOpenWorker().Ttl = int64(61 * time.Second)
	r.want(api.ErrInvalid, long)
	r.want(api.ErrInvalid, settle(api.Settings{MaxWorkerTTL: api.Duration(time.Hour)}))
	r.must(settle(api.Settings{MaxWorkerTTL: api.Duration(61 * time.Second)}), long)
}
