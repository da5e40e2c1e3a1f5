package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/ctxtime"
)

const (
	gaugePause = 50 * time.Millisecond
	// A wake-up that is this late, or an fsync that takes this long, is a stall.
	shortestStall = 50 * time.Millisecond
)

// A Gauge measures when the machine itself stalls: when a timer fires late, or an
// fsync is slow. It asks the product nothing, so it cannot excuse the product's slowness.
type Gauge struct {
	mu     sync.Mutex
	stalls []Stall
}

// A Stall is a time during which the machine kept a process waiting.
type Stall struct{ From, To time.Time }

// StartGauge measures until t ends.
func StartGauge(t T) *Gauge {
	t.Helper()
	file, err := os.Create(filepath.Join(TempDir(t), "gauge"))
	check(t, err)
	g := new(Gauge)
	ctx, stop := context.WithCancel(context.Background())
	var measuring sync.WaitGroup
	measuring.Go(func() {
		defer file.Close()
		for due := time.Now().Add(gaugePause); ctxtime.Sleep(ctx, gaugePause); due = time.Now().Add(gaugePause) {
			_, err := file.WriteString(".")
			if err := errors.Join(err, file.Sync()); err != nil {
				t.Errorf("gauge the machine: %v", err)
				return
			}
			if now := time.Now(); now.Sub(due) >= shortestStall {
				g.mu.Lock()
				g.stalls = append(g.stalls, Stall{due, now})
				g.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		stop()
		measuring.Wait()
	})
	return g
}

// Stalls returns those that have ended, in order. None overlaps another.
func (g *Gauge) Stalls() []Stall {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.stalls)
}

// Stalled returns for how much of a time the machine stalled.
func (g *Gauge) Stalled(from time.Time, length time.Duration) (sum time.Duration) {
	for _, s := range g.Stalls() {
		sum += max(0, min(s.To.Sub(from), length)-max(s.From.Sub(from), 0))
	}
	return sum
}
