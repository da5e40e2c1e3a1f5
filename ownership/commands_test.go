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
	case *pb.Declare:
		cmd.Op = &pb.OwnershipCommand_Declare{Declare: op}
	case *pb.PoolEntry:
		cmd.Op = &pb.OwnershipCommand_JoinPool{JoinPool: op}
	case *pb.Transfer:
		cmd.Op = &pb.OwnershipCommand_Transfer{Transfer: op}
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

func leavePool(typ, name, lease string) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_LeavePool{LeavePool: &pb.PoolEntry{Type: typ, Name: name, Lease: lease}}}
}

func drain(name string, maxMoves int64) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Drain{Drain: &pb.Migration{Subject: name, MaxMoves: maxMoves}}}
}

func undrain(name string) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Undrain{Undrain: &pb.Migration{Subject: name}}}
}

func rebalance(typ string, maxMoves int64) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Rebalance{Rebalance: &pb.Migration{Subject: typ, MaxMoves: maxMoves}}}
}

func stopRebalance(typ string) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopRebalance{StopRebalance: &pb.Migration{Subject: typ}}}
}

// last is a strategy of one's own. It misbehaves for the entities that are named after a fault.
type last struct{}

func (last) Name() api.Strategy { return "last" }

func (last) Choose(entity api.EntityID, contenders []Contender) int {
	switch entity.ID {
	case "panic":
		panic("a bug")
	case "beyond":
		return len(contenders)
	}
	return len(contenders) - 1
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

func decline(entity, lease string, token uint64) command {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Decline{Decline: &pb.Release{Entity: ref(entity), Lease: lease, Token: token}}}
}
