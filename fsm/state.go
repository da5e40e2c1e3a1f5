package fsm

import (
	"errors"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/tree"
	"github.com/tenure/tenure/ownership"
)

// contents is all that is replicated. Its trees and queues are copied on write, and what
// its other pointers lead to is replaced, never changed, so a copy costs O(1).
type contents struct {
	format   uint32
	cluster  string
	index    uint64 // of the last entry in the Raft log that was applied
	revision uint64
	now      int64 // the latest time that an entry carried, in Unix nanoseconds

	settings   *pb.Settings
	feed       *pb.Feed // nil while the feed is off
	takeover   string
	checkpoint *pb.Checkpoint

	keys  tree.Map[string, *version]
	log   changeLog
	table *ownership.Table
	// keyBytes is the sum of the sizes of the keys' versions.
	keyBytes int64
	// leased finds the keys of a lease. See leasedKey.
	leased    tree.Map[string, struct{}]
	keyLeases keyLeases
	// compacted is the revision below which the etcd API's callers have asked not to read.
	compacted uint64

	silences Silences[string] // of the table's timers

	history history
	audit   fifo[*pb.AuditRecord]
	rules   *pb.RuleSet // nil while there are none

	tokens tokens

	requests, idempotencyKeys window
}

// state is the one copy of the contents that changes, with the indexes that only Apply needs.
type state struct {
	contents
	slab   []byte // see remember
	author string // of the command being applied
	scoped bool   // its author is a token with a scope
	by     *attribution

	eviction eviction

	frozenTable *ownership.Table // the last view's, or nil if the table has changed since
	// diverged is why this replica could not do what the others did. Nobody may see the state once it is set.
	diverged error
}

func newState(strategies ...ownership.Strategy) *state {
	return &state{eviction: newEviction(), contents: contents{
		format:          1,
		settings:        defaultSettings(),
		keys:            tree.NewMap[string, *version](),
		leased:          tree.NewMap[string, struct{}](),
		keyLeases:       newKeyLeases(),
		table:           ownership.New(strategies...),
		silences:        newSilences[string](),
		history:         newHistory(moment{}),
		tokens:          newTokens(),
		requests:        newWindow(),
		idempotencyKeys: newWindow(),
	}}
}

func (s *state) freeze() *View {
	if s.frozenTable == nil {
		s.frozenTable = s.table.Clone()
	}
	v := &View{contents: s.contents, superseded: make(chan struct{})}
	v.table, v.silences = s.frozenTable, s.silences.freeze()
	v.keys, v.leased, v.keyLeases = s.keys.Copy(), s.leased.Copy(), s.keyLeases.freeze()
	v.history, v.historyBytes, v.heldBytes = s.history.freeze(), s.eviction.budgetedBytes(), s.eviction.held.bytes
	v.requests, v.idempotencyKeys = s.requests.freeze(), s.idempotencyKeys.freeze()
	return v
}

func (s *state) applyEntry(entry *pb.Entry, index, term uint64) []*pb.Result {
	s.index = index
	s.now = max(s.now, entry.Time)
	results := make([]*pb.Result, len(entry.Commands))
	for i, cmd := range entry.Commands {
		if cmd.Term != 0 && cmd.Term != term {
			results[i] = s.refuse(api.ErrNoLeader.Errorf("decided in term %d, which has ended", cmd.Term))
			continue
		}
		if s.checkedAgainstOtherRules(cmd) {
			results[i] = s.refuse(errRulesChanged)
			continue
		}
		results[i] = s.applyOnce(cmd)
	}
	s.trimLog()
	s.trimHistory()
	return results
}

// apply carries out a command. One that is refused changes nothing.
func (s *state) apply(cmd *pb.Command) *pb.Result {
	err := s.admit(cmd)
	if err != nil {
		return s.refuse(err)
	}
	s.attribute(cmd.Message)
	result, audited := new(pb.Result), s.auditRecord(cmd)
	switch op := cmd.Op.(type) {
	case *pb.Command_Txn:
		err = s.txn(op.Txn, result)
	case *pb.Command_GrantKeyLease:
		result.KeyLease, err = s.grantKeyLease(op.GrantKeyLease)
	case *pb.Command_RevokeKeyLease:
		err = s.revokeKeyLease(op.RevokeKeyLease)
	case *pb.Command_TimeKeyLeases:
		s.timeKeyLeases(op.TimeKeyLeases)
	case *pb.Command_Compact:
		err = s.compact(op.Compact)
	case *pb.Command_DeletePrefix:
		result.Changed = s.deletePrefix(op.DeletePrefix.Prefix)
	case *pb.Command_Rollback:
		result.Changed, err = s.rollback(op.Rollback)
	case *pb.Command_Forget:
		result.Changed = s.forget(op.Forget)
	case *pb.Command_SetRule:
		err = s.setRule(op.SetRule)
	case *pb.Command_RemoveRule:
		err = s.removeRule(op.RemoveRule)
	case *pb.Command_Ownership:
		err = s.own(op.Ownership, result)
	case *pb.Command_RecordSilences:
		s.silences.apply(decodeSilences(op.RecordSilences))
	case *pb.Command_NameCluster:
		if s.cluster == "" {
			s.cluster = op.NameCluster.Id
		}
	case *pb.Command_RaiseFormat:
		s.raiseFormat(op.RaiseFormat)
	case *pb.Command_ChangeSettings:
		err = s.changeSettings(op.ChangeSettings)
		result.Settings = s.settings
	case *pb.Command_EnableFeed:
		err = s.enableFeed(s.withholdSecrets(op.EnableFeed))
	case *pb.Command_SetRoute:
		err = s.setRoute(op.SetRoute)
		result.Routes = s.feed.GetRoutes()
	case *pb.Command_DeleteRoute:
		err = s.deleteRoute(op.DeleteRoute.Prefix)
		result.Routes = s.feed.GetRoutes()
	case *pb.Command_Takeover:
		err = s.takeOver(op.Takeover)
	case *pb.Command_CreateToken:
		err = s.createToken(op.CreateToken)
	case *pb.Command_RevokeToken:
		err = s.revokeToken(op.RevokeToken)
	case *pb.Command_Refuse:
		err = op.Refuse.Err()
	case *pb.Command_RecordCheckpoint:
		s.checkpoint, s.takeover = op.RecordCheckpoint, ""
	}
	if err != nil {
		return s.refuse(err)
	}
	s.addToAudit(audited)
	result.Revision = s.revision
	return result
}

func (c *contents) refuse(err error) *pb.Result {
	return &pb.Result{Refusal: pb.NewRefusal(err), Revision: c.revision}
}

// own takes one step of the ownership table, and deletes the keys of the leases that it ends.
func (s *state) own(cmd *pb.OwnershipCommand, result *pb.Result) error {
	if err := s.checkOwnership(cmd); err != nil {
		return err
	}
	outcome, err := s.table.Apply(cmd, s.stamp())
	if errors.Is(err, ownership.ErrMissingStrategy) {
		s.diverged = err
	}
	if err != nil {
		return err
	}
	s.frozenTable = nil
	for _, events := range outcome.Revisions {
		s.revision++
		if len(events) > 0 {
			s.log.append(&revision{number: s.revision, time: s.now, events: events})
		}
	}
	for _, lease := range outcome.EndedLeases {
		before := s.revision
		if s.deleteLeased(lease); s.revision != before && s.format >= 2 {
			s.table.MarkKeysLost(lease)
		}
	}

	switch op := cmd.Op.(type) {
	case *pb.OwnershipCommand_Register:
		if !op.Register.Terse {
			result.Entity = s.entityResult(op.Register.Entity.API())
		}
	case *pb.OwnershipCommand_Withdraw:
		result.Entity = s.entityResult(op.Withdraw.Entity.API())
	case *pb.OwnershipCommand_Transfer:
		result.Entity = s.entityResult(api.EntityID{Type: op.Transfer.Type, ID: op.Transfer.Id})
	case *pb.OwnershipCommand_Declare:
		if ids := op.Declare.Ids; len(ids) == 1 {
			result.Entity = s.entityResult(api.EntityID{Type: op.Declare.Type, ID: ids[0]})
		}
	case *pb.OwnershipCommand_OpenWorker:
		result.Lease = op.OpenWorker.Lease
	}
	return nil
}

func (s *state) stamp() ownership.Stamp {
	return ownership.Stamp{Revision: s.revision + 1, Time: timeOf(s.now), Format: s.format}
}

func (s *state) entityResult(id api.EntityID) *pb.EntityResult {
	entity, ok := s.table.Entity(id)
	if !ok {
		entity = api.Entity{EntityID: id, State: api.Unowned}
	}
	return pb.NewEntityResult(entity)
}

func timeOf(unixNano int64) time.Time { return time.Unix(0, unixNano).UTC() }
