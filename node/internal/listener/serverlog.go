package listener

import (
	"log/slog"
	"strings"
	"sync"
	"time"
)

const handshakeWarningInterval = time.Minute

// serverLog takes the lines of an http.Server. Anyone who reaches the port can
// fail a TLS handshake, so few of those lines are warnings.
type serverLog struct {
	log *slog.Logger

	mu       sync.Mutex
	warned   time.Time
	failures int // since warned
}

func (l *serverLog) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	if failure, ok := strings.CutPrefix(line, "http: TLS handshake error from "); ok {
		from, cause, _ := strings.Cut(failure, ": ")
		l.handshakeFailed(from, cause)
	} else {
		l.log.Warn(line)
	}
	return len(p), nil
}

func (l *serverLog) handshakeFailed(from, cause string) {
	const message = "a client of the API failed its TLS handshake"
	l.mu.Lock()
	defer l.mu.Unlock()
	// A load balancer's check connects and hangs up, and that is no trouble.
	if cause != "EOF" {
		if l.failures++; time.Since(l.warned) >= handshakeWarningInterval {
			l.log.Warn(message, "from", from, "error", cause, "failures", l.failures)
			l.warned, l.failures = time.Now(), 0
			return
		}
	}
	l.log.Debug(message, "from", from, "error", cause)
}
