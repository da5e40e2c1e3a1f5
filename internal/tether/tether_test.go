package tether

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// A stallingLine counts beats. The first takes as long as a freeze of the process would.
type stallingLine struct {
	stall time.Duration
	beats int
}

func (l *stallingLine) Write(p []byte) (int, error) {
	if l.beats++; l.beats == 1 {
		time.Sleep(l.stall)
	}
	return len(p), nil
}

func TestAThawedProcessLetsItsTimersRunBeforeItBeats(t *testing.T) {
	const stall = time.Second
	for lateness, want := range map[time.Duration]int{time.Millisecond: 1, heartbeat + time.Millisecond: 2} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), stall+heartbeat+lateness)
			defer cancel()
			line := &stallingLine{stall: stall}
			if beat(ctx, line); line.beats != want {
				t.Errorf("%d beats when the context ends %v after the thaw, want %d", line.beats, lateness, want)
			}
		})
	}
}
