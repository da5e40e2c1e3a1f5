package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

// Replicas trim by these, so they and the wording of the records are part of the format.
const (
	maxAuditRecords     = 10_000
	maxAuditDetailRunes = 500
)

// Audit yields the changes to tokens, routes, rules, settings and members, newest first.
func (v *View) Audit() iter.Seq[api.AuditRecord] {
	return func(yield func(api.AuditRecord) bool) {
		for i := v.audit.len - 1; i >= 0; i-- {
			if !yield((*v.audit.at(i)).API()) {
				return
			}
		}
	}
}

// auditRecord describes a command that is about to be applied. It is nil for one that the audit log leaves out.
func (c *contents) auditRecord(cmd *pb.Command) *pb.AuditRecord {
	if c.format == 1 || cmd.GetTxn() != nil {
		return nil
	}
	record := func(action api.AuditAction, subject string, details ...string) *pb.AuditRecord {
		detail := strings.Join(slices.DeleteFunc(details, func(d string) bool { return d == "" }), " ")
		return &pb.AuditRecord{Action: string(action), Subject: subject, Detail: fmt.Sprintf("%.*s", maxAuditDetailRunes, detail)}
	}
	switch op := cmd.Op.(type) {
	case *pb.Command_CreateToken:
		t := op.CreateToken
		return record(api.AuditTokenCreated, t.Name, listed("read", t.Read), listed("write", t.Write),
			listed("read_types", t.ReadTypes), listed("write_types", t.WriteTypes))
	case *pb.Command_RevokeToken:
		return record(api.AuditTokenRevoked, op.RevokeToken)
	case *pb.Command_SetRoute:
		return record(api.AuditRouteSet, op.SetRoute.Prefix, fmt.Sprintf("topic=%q", op.SetRoute.Topic), field("compact", op.SetRoute.Compact))
	case *pb.Command_DeleteRoute:
		return record(api.AuditRouteRemoved, op.DeleteRoute.Prefix)
	case *pb.Command_Takeover:
		return record(api.AuditTopicsTakenOver, c.feed.GetTopic())
	case *pb.Command_SetRule:
		r := op.SetRule
		return record(api.AuditRuleSet, r.Prefix, field("secret", r.Secret), field("schema_bytes", len(r.Schema)), listed("key_patterns", r.KeyPatterns))
	case *pb.Command_RemoveRule:
		return record(api.AuditRuleRemoved, op.RemoveRule)
	case *pb.Command_ChangeSettings:
		s := op.ChangeSettings
		return record(api.AuditSettingsChanged, "", field("change_log_bytes", s.ChangeLogBytes), field("change_log_max_bytes", s.ChangeLogMaxBytes),
			field("history_bytes", s.HistoryBytes), field("quota_bytes", s.QuotaBytes), field("max_worker_ttl", time.Duration(s.MaxWorkerTtl)))
	case *pb.Command_Forget:
		return record(api.AuditHistoryErased, cmp.Or(op.Forget.Key, op.Forget.Prefix), field("prefix", op.Forget.Key == ""))
	}
	if join := cmd.GetOwnership().GetJoinMember(); join != nil && !c.isMember(join.Id) {
		return record(api.AuditMemberAdded, join.Name)
	}
	if removal := cmd.GetOwnership().GetRemoveMember(); removal != nil && c.isMember(removal.Id) {
		return record(api.AuditMemberRemoved, removal.Name)
	}
	return nil
}

func (c *contents) isMember(id string) bool {
	return slices.ContainsFunc(c.table.Members(), func(m ownership.Member) bool { return m.ID == id && m.Status != api.Removed })
}

// field spells a detail, or is "" for a zero.
func field[T comparable](name string, value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprintf("%s=%v", name, value)
}

func listed(name string, values []string) string { return field(name, strings.Join(values, ",")) }

// addToAudit completes the record of a command that has been applied.
func (s *state) addToAudit(r *pb.AuditRecord) {
	if r == nil {
		return
	}
	if r.Number = 1; s.audit.len > 0 {
		r.Number += (*s.audit.at(s.audit.len - 1)).Number
	}
	r.Revision, r.Time, r.Author, r.Message = s.revision, s.now, s.by.get().author, s.by.get().message
	if s.audit.push(r); s.audit.len > maxAuditRecords {
		s.audit.drop(0)
	}
}
