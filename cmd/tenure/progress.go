package main

import (
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress shows on stderr how far long work has come: as a bar on a terminal,
// and elsewhere as a line every few seconds. Short work shows nothing.
type progress struct {
	done    atomic.Int64
	count   func(int) string
	stop    chan struct{}
	stopped chan struct{}
}

// startProgress takes the number of keys that the work covers, or -1 if it cannot be counted.
func (p *printer) startProgress(what string, total int) *progress {
	return p.startCounting(what, total, countKeys)
}

// startCounting is startProgress for work on whatever count spells.
func (p *printer) startCounting(what string, total int, count func(int) string) *progress {
	g := &progress{count: count, stop: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(g.stopped)
		switch {
		case !g.wait(500 * time.Millisecond):
		case isTerminal(p.stderr):
			g.drawBar(p, what, total)
		default:
			g.printLines(p, what, total)
		}
	}()
	return g
}

func (g *progress) set(done int) { g.done.Store(int64(done)) }

// end returns once nothing more is shown.
func (g *progress) end() {
	close(g.stop)
	<-g.stopped
}

func (g *progress) wait(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-g.stop:
		return false
	}
}

func (g *progress) drawBar(p *printer, what string, total int) {
	bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(p.stderr), progressbar.OptionSetDescription(escapeLine(what)),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	for more := true; more; more = g.wait(100 * time.Millisecond) {
		_ = bar.Set64(g.done.Load())
	}
	_ = bar.Clear()
}

func (g *progress) printLines(p *printer, what string, total int) {
	for more := true; more; more = g.wait(5 * time.Second) {
		if total < 0 {
			p.notef("%s...", what)
		} else {
			p.notef("%s: %d of %s", what, g.done.Load(), g.count(total))
		}
	}
}
