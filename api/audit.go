package api

import "time"

// MaxMessageBytes bounds the message of a write.
const MaxMessageBytes = 1024

// AuditAction says what an AuditRecord reports.
type AuditAction string

// The actions in the audit log. Readers skip those that they do not know.
const (
	AuditTokenCreated    AuditAction = "token_created"
	AuditTokenRevoked    AuditAction = "token_revoked"
	AuditRouteSet        AuditAction = "route_set"
	AuditRouteRemoved    AuditAction = "route_removed"
	AuditTopicsTakenOver AuditAction = "topics_taken_over"
	AuditRuleSet         AuditAction = "rule_set"
	AuditRuleRemoved     AuditAction = "rule_removed"
	AuditSettingsChanged AuditAction = "settings_changed"
	AuditMemberAdded     AuditAction = "member_added"
	AuditMemberRemoved   AuditAction = "member_removed"
	AuditHistoryErased   AuditAction = "history_erased"
)

// AuditRecord is one change to how the cluster is run. Changes to keys are in their [History].
type AuditRecord struct {
	// Number counts the records from 1, so a first one above 1 shows that older ones have been dropped.
	Number uint64 `json:"number"`
	// Revision is the store's after the change.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// Author is the name of the API token that asked for the change, if any did.
	Author  string      `json:"author,omitempty"`
	Message string      `json:"message,omitempty"`
	Action  AuditAction `json:"action"`
	// Subject is the token, prefix, key, topic or member that changed, and Detail says how, for people to read.
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Audit is a page of the audit log, newest first.
type Audit struct {
	Records []AuditRecord `json:"records"`
	// More says that older records follow the last one.
	More bool `json:"more"`
}
