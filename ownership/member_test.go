package ownership

import (
	"errors"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func TestALateJoinOfADeadProcessLeavesItsSuccessorAlone(t *testing.T) {
	d := &driver{Table: New(), t: t}
	joinAsOfNow := func(n int) command {
		return wrap(&pb.JoinMember{Name: "m1", Id: "id-m1", Lease: leaseID("m1", n), Ttl: int64(minTTL), Seen: new(d.revision)})
	}
	applied := joinAsOfNow(1)
	d.must(applied)
	delayed := joinAsOfNow(2)
	running := joinAsOfNow(3)
	d.must(running)

	for _, late := range []command{applied, delayed} {
		if _, err := d.apply(late); !errors.Is(err, api.ErrConflict) {
			t.Errorf("%v: got %v, want a conflict", late, err)
		}
	}
	d.must(running) // A repeat is still harmless.
	if _, ok := d.Lease(leaseID("m1", 3)); !ok {
		t.Error("the running process has lost its lease")
	}
	d.must(joinAsOfNow(4))
}
