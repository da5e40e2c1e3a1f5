package ownership

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// TestMalformedCommands covers what a transcript cannot spell.
func TestMalformedCommands(t *testing.T) {
	join := func(spoil func(*pb.JoinMember)) command {
		op := &pb.JoinMember{Name: "m", Id: "id", Lease: leaseID("m", 1), Ttl: int64(minTTL)}
		spoil(op)
		return wrap(op)
	}
	r := newInvariantChecker(t)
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
