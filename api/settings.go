package api

// Settings is the replicated settings. In a change, a field that is 0 stays as it was.
type Settings struct {
	// ChangeLogBytes is how much of the newest changes is kept for history, watches and rollback.
	ChangeLogBytes int64 `json:"change_log_bytes,omitempty"`
	// ChangeLogMaxBytes is how far the change log may grow to keep what Kafka has not yet received.
	ChangeLogMaxBytes int64 `json:"change_log_max_bytes,omitempty"`
}
