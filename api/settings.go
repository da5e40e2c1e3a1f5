package api

// Settings is the replicated settings. In a change, a field that is 0 stays as it was.
type Settings struct {
	// ChangeLogBytes is how much of the newest changes is kept for watches and Kafka.
	ChangeLogBytes int64 `json:"change_log_bytes,omitempty"`
	// ChangeLogMaxBytes is how far the change log may grow to keep what Kafka has not yet received.
	ChangeLogMaxBytes int64 `json:"change_log_max_bytes,omitempty"`
	// HistoryBytes is how much of the keys' past versions is kept, for history and rollback. It is 0 in format 1.
	HistoryBytes int64 `json:"history_bytes,omitempty"`
	// QuotaBytes is how much the keys and the entities may take up.
	QuotaBytes int64 `json:"quota_bytes,omitempty"`
	// MaxWorkerTTL is the longest TTL that a worker may choose, and so how long a restored cluster grants nothing.
	MaxWorkerTTL Duration `json:"max_worker_ttl,omitempty"`
}

// Usage is how much of its limits a cluster uses. The bytes are roughly those in a node's memory.
type Usage struct {
	StoreBytes        int64 `json:"store_bytes"`
	QuotaBytes        int64 `json:"quota_bytes"`
	ChangeLogBytes    int64 `json:"change_log_bytes"`
	ChangeLogMaxBytes int64 `json:"change_log_max_bytes"`
	HistoryBytes      int64 `json:"history_bytes"`
	HistoryMaxBytes   int64 `json:"history_max_bytes"`
	// HistoryHeldBytes is what recent deletes and large writes keep on top of HistoryBytes, up to QuotaBytes.
	HistoryHeldBytes int64 `json:"history_held_bytes"`
}
