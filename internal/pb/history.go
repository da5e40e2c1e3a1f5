package pb

import (
	"time"

	"github.com/tenure/tenure/api"
)

// API converts the rule.
func (r *Rule) API() api.Rule {
	return api.Rule{Prefix: r.Prefix, Schema: r.Schema, KeyPatterns: r.KeyPatterns, Secret: r.Secret, Revision: r.Revision}
}

// API converts the record.
func (r *AuditRecord) API() api.AuditRecord {
	return api.AuditRecord{
		Number: r.Number, Revision: r.Revision, Time: time.Unix(0, r.Time).UTC(), Author: r.Author, Message: r.Message,
		Action: api.AuditAction(r.Action), Subject: r.Subject, Detail: r.Detail,
	}
}
