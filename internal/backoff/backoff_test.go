package backoff

import (
	"testing"
	"time"
)

func TestPausesDoubleUpToTheMaximum(t *testing.T) {
	b := Backoff{Min: 10 * time.Second, Max: 50 * time.Second}
	for range 100 {
		for _, seconds := range []int{10, 20, 40, 50, 50} {
			full := time.Duration(seconds) * time.Second
			if got := b.Next(); got < full/2 || got > full {
				t.Fatalf("paused for %v, want %v to %v", got, full/2, full)
			}
		}
		b.Reset()
	}
}
