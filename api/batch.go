package api

// MaxBatchRequests bounds the requests of a batch. Its body is bounded as a transaction's is.
const MaxBatchRequests = 1000

// Batch is independent transactions that share one HTTP request. They may be
// applied in any order, and each has its own result. One that only gets keys is
// a linearizable read.
type Batch struct {
	Requests []BatchRequest `json:"requests"`
}

// BatchRequest is a transaction, with what would be its headers.
type BatchRequest struct {
	Txn
	// RequestID is as in HeaderRequestID.
	RequestID string `json:"request_id,omitempty"`
	// IdempotencyKey is as in HeaderIdempotencyKey.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// BatchReply answers a Batch, in the order of its requests.
type BatchReply struct {
	Results []BatchResult `json:"results"`
}

// BatchResult is a transaction's result, or its error.
type BatchResult struct {
	*TxnResult
	Error *Error `json:"error,omitempty"`
}
