// Package wait is the one way in which tests wait for a condition.
package wait

import (
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/internal/backoff"
)

// T is the part of [testing.TB] that waiting needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Patience bounds every wait that names no limit. It is long enough for a
// machine that is very busy, so it says nothing of how soon things happen.
const Patience = 90 * time.Second

// Poll calls check until it returns nil. Once the limit has passed it returns check's last error.
func Poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := (backoff.Backoff{Min: 2 * time.Millisecond, Max: 100 * time.Millisecond}); ; time.Sleep(pause.Next()) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Within fails the test unless check returns nil within the limit. Its error should say what is still amiss.
func Within(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	if err := Poll(limit, check); err != nil {
		t.Fatalf("waited %v for %s: %v", limit, what, err)
	}
}

// For is [Within] with [Patience] as the limit.
func For(t T, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Until is [For] with a condition that has nothing to say for itself.
func Until(t T, what string, holds func() bool) {
	t.Helper()
	For(t, what, func() error {
		if !holds() {
			return errors.New("it did not happen")
		}
		return nil
	})
}

// Equal is for checks: it returns an error unless got is want.
func Equal[V comparable](got, want V) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
