package api

// The HTTP headers of the API, beside the standard ones.
const (
	// HeaderIdempotencyKey names a write, in the caller's own words. A write
	// repeated under the same key is answered as before, and not applied again.
	HeaderIdempotencyKey = "Idempotency-Key"
	// HeaderRequestID names a write as "REVISION.HEX": a revision that the caller
	// saw before its first attempt, and 16 random bytes. The revision lets the
	// cluster tell an id that is new from one that it has forgotten, which gets
	// ErrRequestExpired.
	HeaderRequestID = "Tenure-Request-Id"
	// HeaderMessage says why a write was made, in percent-encoded UTF-8 of at most MaxMessageBytes.
	HeaderMessage = "Tenure-Message"
	// HeaderRevision is on every reply: a recent revision of the store.
	HeaderRevision = "Tenure-Revision"
	// HeaderCluster is on every reply of a node that knows its cluster: that
	// cluster's id. Send it back with a request that goes on from the reply. Another
	// cluster then refuses a read with ErrCompacted, and a write with ErrRequestExpired.
	HeaderCluster = "Tenure-Cluster"
	// HeaderTimeout is a duration, such as "2s", after which the node stops
	// waiting for a leader or a commit, and says what it knows.
	HeaderTimeout = "Tenure-Timeout"
)
