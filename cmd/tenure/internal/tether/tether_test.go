package tether

import (
	"context"
	"errors"
	"os/exec"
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

func TestRunEndsWithTheCommandTheContextOrTheGuard(t *testing.T) {
	const faithful, forever = "printf x; exec cat >/dev/null", "exec sleep 600"
	run := func(ctx context.Context, command, guard string) error {
		return Run(ctx, exec.Command("sh", "-c", command), exec.Command("sh", "-c", guard), time.Minute, nil)
	}
	if exit, ok := errors.AsType[*exec.ExitError](run(t.Context(), "exit 7", faithful)); !ok || exit.ExitCode() != 7 {
		t.Errorf("a command that exits with 7 gave %v", exit)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*heartbeat)
	defer cancel()
	if err := run(ctx, forever, faithful); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the end of the context gave %v", err)
	}
	if err := run(t.Context(), forever, "printf x; read group; head -c 3 >/dev/null"); !errors.Is(err, ErrCut) {
		t.Errorf("a guard that dies after three beats gave %v", err)
	}
}
