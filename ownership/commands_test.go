package ownership

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

type command = *pb.OwnershipCommand

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// wrap makes a command of an operation.
func wrap(op any) command {
	cmd := new(pb.OwnershipCommand)
	switch op := op.(type) {
	case *pb.JoinMember:
		cmd.Op = &pb.OwnershipCommand_JoinMember{JoinMember: op}
	case *pb.ObserveMember:
		cmd.Op = &pb.OwnershipCommand_ObserveMember{ObserveMember: op}
	case *pb.RemoveMember:
		cmd.Op = &pb.OwnershipCommand_RemoveMember{RemoveMember: op}
	case *pb.OpenWorker:
		cmd.Op = &pb.OwnershipCommand_OpenWorker{OpenWorker: op}
	case *pb.RemoveWorker:
		cmd.Op = &pb.OwnershipCommand_RemoveWorker{RemoveWorker: op}
	case *pb.Release:
		cmd.Op = &pb.OwnershipCommand_Release{Release: op}
	case *pb.SetPolicy:
		cmd.Op = &pb.OwnershipCommand_SetPolicy{SetPolicy: op}
	default:
		panic(fmt.Sprintf("%T does not say which command it is", op))
	}
	return cmd
}

func stop(name, lease string) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopLease{StopLease: &pb.LeaseRef{Name: name, Lease: lease}}}
}

func revive(name, lease string) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_ReviveLease{ReviveLease: &pb.LeaseRef{Name: name, Lease: lease}}}
}

func register(entity, name, lease string, ephemeral bool) command {
	c := &pb.Candidacy{Entity: ref(entity), Name: name, Lease: lease, Ephemeral: ephemeral}
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: c}}
}

func withdraw(entity, name, lease string) command {
	c := &pb.Candidacy{Entity: ref(entity), Name: name, Lease: lease}
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Withdraw{Withdraw: c}}
}

func deleteEntity(entity string) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_DeleteEntity{DeleteEntity: ref(entity)}}
}

func ref(entity string) *pb.EntityRef {
	id := entityID(entity)
	return &pb.EntityRef{Type: id.Type, Id: id.ID}
}

func entityID(entity string) api.EntityID {
	typ, id, _ := strings.Cut(entity, "/")
	return api.EntityID{Type: typ, ID: id}
}

// leaseID returns the id of a name's nth lease. No other text in these tests holds its mark.
func leaseID(name string, n int) string { return fmt.Sprint(name, leaseMark, n) }

const leaseMark = "~"
