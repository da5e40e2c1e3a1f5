package ownership

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

func TestChecks(t *testing.T) {
	checkID := func(id string) error { return names.CheckEntity(api.EntityID{Type: "t", ID: id}) }
	long := func(n int) string { return strings.Repeat("x", n) }
	for what, c := range map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"name": {names.Check, []string{"n1", "7", "tenure-0.svc_a:80@x", long(253)}, []string{"a b", "a/b", ".", "-a", "é", "aé", long(254)}},
		"type": {names.CheckType, []string{"topology-netconf", "é é", "..", long(256)}, []string{"a/b", long(257)}},
		"id":   {checkID, []string{"/e:e[e:name='é']", "a/../b", " ", long(1024)}, []string{long(1025)}},
	} {
		for _, s := range c.good {
			if err := c.check(s); err != nil {
				t.Errorf("the %s %q: %v", what, s, err)
			}
		}
		for _, s := range append(c.bad, "", "a\x00", "a\n", "a\u0085", "a\xff", long(1<<20)) {
			if err := c.check(s); !errors.Is(err, api.ErrInvalid) || len(err.Error()) > 200 {
				t.Errorf("the %s %.40q: got %.300v, want a short ErrInvalid", what, s, err)
			}
		}
	}
}

// TestMalformedCommands covers what a transcript cannot spell.
func TestMalformedCommands(t *testing.T) {
	join := func(spoil func(*pb.JoinMember)) command {
		op := &pb.JoinMember{Name: "m", Id: "id", Lease: leaseID("m", 1), Ttl: int64(minTTL)}
		spoil(op)
		return wrap(op)
	}
	r := newReferee(t)
	for _, cmd := range []command{
		nil,
		{},
		{Op: &pb.OwnershipCommand_JoinMember{}},
		{Op: &pb.OwnershipCommand_RemoveMember{}},
		{Op: &pb.OwnershipCommand_OpenWorker{}},
		{Op: &pb.OwnershipCommand_RemoveWorker{}},
		{Op: &pb.OwnershipCommand_StopLease{}},
		{Op: &pb.OwnershipCommand_ReviveLease{}},
		{Op: &pb.OwnershipCommand_Register{}},
		{Op: &pb.OwnershipCommand_Withdraw{}},
		{Op: &pb.OwnershipCommand_Release{}},
		{Op: &pb.OwnershipCommand_DeleteEntity{}},
		{Op: &pb.OwnershipCommand_SetPolicy{}},
		join(func(op *pb.JoinMember) { op.Id = "" }),
		join(func(op *pb.JoinMember) { op.Lease += "\n" }),
		join(func(op *pb.JoinMember) { op.Lease += strings.Repeat("x", maxIDBytes) }),
		join(func(op *pb.JoinMember) { op.Version = "\x1b" }),
		join(func(op *pb.JoinMember) { op.Endpoint = strings.Repeat("x", maxTextBytes+1) }),
		wrap(&pb.RemoveMember{Id: "\n"}),
	} {
		if _, err := r.apply(cmd); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("%v: got %v, want ErrInvalid", cmd, err)
		}
	}
	for _, cmd := range []command{
		{Op: &pb.OwnershipCommand_LapseLease{}},
		{Op: &pb.OwnershipCommand_ExpireHandover{}},
		{Op: &pb.OwnershipCommand_ExpireWorker{}},
		{Op: &pb.OwnershipCommand_EndDelay{}},
	} {
		if out, err := r.apply(cmd); err != nil || out.Revisions != nil {
			t.Errorf("%v: got %v, %v, want nothing", cmd, out, err)
		}
	}
	if _, err := r.table.Apply(join(func(*pb.JoinMember) {}), Stamp{}); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("at revision 0: got %v, want ErrInvalid", err)
	}
}
