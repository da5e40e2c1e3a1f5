package kafkaout

import "time"

const (
	// A transaction holds about so many bytes, but for the revision that crosses the limit.
	minTransactionBytes   = 32 << 10
	firstTransactionBytes = 256 << 10
	maxTransactionBytes   = 4 << 20

	// tolerableWait is how long a quota may hold up one transaction.
	tolerableWait = 2 * time.Second
)

// pace sizes transactions so that each takes a few seconds at most under a quota.
// Kafka does not tell a client its quota, only how long to wait after exceeding it.
type pace struct{ bytes int }

// adjust takes in a transaction's size, and the wait that it earned.
func (p *pace) adjust(sent int, wait time.Duration) {
	switch {
	case wait > tolerableWait:
		p.bytes = max(min(p.bytes, sent)/2, minTransactionBytes)
	case wait < tolerableWait/2 && sent >= p.bytes:
		p.bytes = min(2*p.bytes, maxTransactionBytes)
	}
}
