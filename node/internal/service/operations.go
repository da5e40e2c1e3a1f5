package service

import (
	"cmp"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

// operation is all that the service knows of one kind of command.
type operation struct {
	// internal says that only the leader or the node itself issues it, and no caller may.
	internal bool
	// needs returns the right that a token with a scope must have. Without it, the command is the admin's.
	needs func(*pb.Command) right
	// actsFor returns a candidate that must be the token's own worker. The state machine checks that.
	actsFor func(*pb.Command) string
	// check refuses what is malformed, and gives keys their leading slash.
	check func(*pb.Command) error
	// grows says that it can make the store larger. The others have priority, so
	// that a flood of writes holds up no handover, and no revocation of its token.
	grows bool
	// scans says that applying it walks much of the state.
	scans bool
	// decided says that the leader must complete it, from what only the leader knows.
	decided bool
	// format returns the format that the cluster must write. Without it, any will do.
	format func(*pb.Command) uint32
}

// operations has a row for each field of the oneofs of pb.Command and pb.OwnershipCommand.
var operations = map[protoreflect.Name]operation{
	"txn": {
		needs: func(c *pb.Command) right { return runTxn(c.GetTxn()) },
		check: func(c *pb.Command) error { return checkTxn(c.GetTxn()) }, grows: true,
		format: format2If(func(c *pb.Command) bool { return c.GetTxn().Format() > 1 || isLarge(c.GetTxn()) }),
	},
	"forget": {
		needs:  func(c *pb.Command) right { return writeKeys(cmp.Or(c.GetForget().Key, c.GetForget().Prefix)) },
		format: format2, scans: true,
	},
	"grant_key_lease":  {needs: func(*pb.Command) right { return writeSomeKey }, grows: true, format: format2},
	"revoke_key_lease": {needs: func(*pb.Command) right { return writeSomeKey }, format: format2},
	"compact":          {format: format2},
	"delete_prefix":    {needs: func(c *pb.Command) right { return writeKeys(c.GetDeletePrefix().Prefix) }},
	"rollback": {
		needs: func(c *pb.Command) right { return writeKeys(cmp.Or(c.GetRollback().Key, c.GetRollback().Prefix)) },
		grows: true, scans: true,
	},

	"change_settings": {format: format2If(func(c *pb.Command) bool { return c.GetChangeSettings().HistoryBytes != 0 })},
	"set_rule":        {check: func(c *pb.Command) error { return checkRule(c.GetSetRule()) }, format: format2, scans: true},
	"remove_rule":     {format: format2},
	"set_route":       {},
	"delete_route":    {},
	"takeover":        {decided: true},
	"create_token":    {check: func(c *pb.Command) error { return checkToken(c.GetCreateToken()) }},
	"revoke_token":    {},
	"remove_member":   {decided: true},

	"open_worker":   workerOperation(func(c *pb.OwnershipCommand) string { return c.GetOpenWorker().Name }).growing(),
	"remove_worker": workerOperation(func(c *pb.OwnershipCommand) string { return c.GetRemoveWorker().Name }),
	"stop_lease":    workerOperation(func(c *pb.OwnershipCommand) string { return c.GetStopLease().Name }),

	"register":   candidacyOperation((*pb.OwnershipCommand).GetRegister).growing(),
	"withdraw":   candidacyOperation((*pb.OwnershipCommand).GetWithdraw),
	"join_pool":  poolOperation((*pb.OwnershipCommand).GetJoinPool).growing(),
	"leave_pool": poolOperation((*pb.OwnershipCommand).GetLeavePool),
	"release": {
		needs: func(c *pb.Command) right { return writeType(c.GetOwnership().GetRelease().Entity.GetType()) },
		check: func(c *pb.Command) error { return checkRelease(c.GetOwnership().GetRelease()) },
	},
	"decline": {
		needs:  func(c *pb.Command) right { return writeType(c.GetOwnership().GetDecline().Entity.GetType()) },
		check:  func(c *pb.Command) error { return checkRelease(c.GetOwnership().GetDecline()) },
		format: func(*pb.Command) uint32 { return 2 },
	},
	"declare": {
		needs: writesTypeOf((*pb.OwnershipCommand).GetDeclare), grows: true,
		check: func(c *pb.Command) error {
			return ownership.CheckDeclaration(c.GetOwnership().GetDeclare().Type, c.GetOwnership().GetDeclare().Ids)
		},
	},
	"delete_entity":  {needs: writesTypeOf((*pb.OwnershipCommand).GetDeleteEntity)},
	"set_policy":     {needs: writesTypeOf((*pb.OwnershipCommand).GetSetPolicy), grows: true},
	"transfer":       {needs: writesTypeOf((*pb.OwnershipCommand).GetTransfer)},
	"rebalance":      {needs: func(c *pb.Command) right { return writeType(c.GetOwnership().GetRebalance().Subject) }, scans: true},
	"stop_rebalance": {needs: func(c *pb.Command) right { return writeType(c.GetOwnership().GetStopRebalance().Subject) }},
	"drain":          {scans: true},
	"undrain":        {},

	"time_key_leases":      {internal: true},
	"record_silences":      {internal: true},
	"name_cluster":         {internal: true},
	"raise_format":         {internal: true},
	"enable_feed":          {internal: true},
	"record_checkpoint":    {internal: true},
	"refuse":               {internal: true},
	"join_member":          {internal: true},
	"observe_member":       {internal: true},
	"revive_lease":         {internal: true},
	"lapse_lease":          {internal: true},
	"expire_handover":      {internal: true},
	"expire_worker":        {internal: true},
	"end_delay":            {internal: true},
	"resume_backlog":       {internal: true},
	"resume_drain":         {internal: true},
	"resume_rebalance":     {internal: true},
	"start_auto_rebalance": {internal: true},
	"end_moratorium":       {internal: true},
}

// operationName returns the key of a command's row, or "" for an empty command.
func operationName(cmd *pb.Command) protoreflect.Name {
	message := cmd.ProtoReflect()
	if own := cmd.GetOwnership(); own != nil {
		message = own.ProtoReflect()
	}
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("op")); field != nil {
		return field.Name()
	}
	return ""
}

// LeaderDecides says whether a command depends on something that only the leader knows.
func LeaderDecides(cmd *pb.Command) bool { return operations[operationName(cmd)].decided }

func format2(*pb.Command) uint32 { return 2 }

func format2If(needed func(*pb.Command) bool) func(*pb.Command) uint32 {
	return func(c *pb.Command) uint32 {
		if needed(c) {
			return 2
		}
		return 1
	}
}

func (op operation) growing() operation {
	op.grows = true
	return op
}

func writesTypeOf[M interface{ GetType() string }](get func(*pb.OwnershipCommand) M) func(*pb.Command) right {
	return func(c *pb.Command) right { return writeType(get(c.GetOwnership()).GetType()) }
}

func workerOperation(name func(*pb.OwnershipCommand) string) operation {
	return operation{
		needs:   func(*pb.Command) right { return haveWorkers },
		actsFor: func(c *pb.Command) string { return name(c.GetOwnership()) },
	}
}

func candidacyOperation(get func(*pb.OwnershipCommand) *pb.Candidacy) operation {
	return operation{
		needs:   func(c *pb.Command) right { return writeType(get(c.GetOwnership()).Entity.GetType()) },
		actsFor: func(c *pb.Command) string { return get(c.GetOwnership()).Name },
		check:   func(c *pb.Command) error { return checkCandidacy(get(c.GetOwnership())) },
	}
}

func poolOperation(get func(*pb.OwnershipCommand) *pb.PoolEntry) operation {
	return operation{needs: writesTypeOf(get), actsFor: func(c *pb.Command) string { return get(c.GetOwnership()).Name }}
}
