package rig

import (
	"log"
	"runtime"
	"sync"
	"sync/atomic"
)

// Run lends a [T] to a program that is not a test, such as a benchmark. It logs
// through package log, runs the cleanups when body ends, and reports whether
// nothing failed. As in a test, Fatalf ends the goroutine that calls it. So does
// Skipf, which counts as a failure: the program did not do its job.
func Run(name string, body func(T)) (ok bool) {
	p := &program{name: name}
	for step := func() { body(p) }; step != nil; step = p.nextCleanup() {
		var alone sync.WaitGroup
		alone.Go(step)
		alone.Wait()
	}
	return !p.Failed()
}

type program struct {
	name   string
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

func (p *program) Name() string                     { return p.name }
func (p *program) Helper()                          {}
func (p *program) Failed() bool                     { return p.failed.Load() }
func (p *program) Logf(format string, args ...any)  { log.Printf(format, args...) }
func (p *program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }

func (p *program) Errorf(format string, args ...any) {
	p.failed.Store(true)
	p.Logf(format, args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) nextCleanup() (f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.cleanups) - 1; last >= 0 {
		f, p.cleanups = p.cleanups[last], p.cleanups[:last]
	}
	return f
}
