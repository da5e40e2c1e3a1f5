package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// A side is one of the two systems.
type side string

const (
	tenure side = "Tenure"
	etcd   side = "etcd"
)

// bench is what all rows share.
type bench struct {
	settings
	sides      []side
	data       dataset
	etcdBinary string
	// kafka returns the address of the broker, which its first call starts.
	kafka func() (string, error)
}

func newBench(t rig.T, s settings, sides []side) *bench {
	b := &bench{settings: s, sides: sides, data: newDataset(s.valueBytes)}
	b.kafka = sync.OnceValues(func() (string, error) { return openKafka(t) })
	if slices.Contains(sides, tenure) {
		rig.Tenure(t)
	}
	if slices.Contains(sides, etcd) {
		b.etcdBinary = buildEtcd(t)
	}
	return b
}

// A trial is one side's run of one row. The two trials of a row are coroutines:
// each runs until it asks for its next round, and then waits for the other.
// When one fails, the other carries on.
type trial struct {
	rig.T
	*bench
	side    side
	cluster cluster // once started
	result  result
	// pause gives the other side its turn.
	pause func()
}

// run lets the sides take turns until both have finished the row.
func (b *bench) run(r row) map[side]result {
	results := make(map[side]result)
	var queue []func() (struct{}, bool)
	for _, s := range b.sides {
		if r.tenureOnly && s != tenure {
			continue
		}
		resume, stop := iter.Pull(func(yield func(struct{}) bool) {
			t := &trial{bench: b, side: s, pause: func() { yield(struct{}{}) }}
			var failure firstFailure
			rig.Run(r.name+"-"+string(s), func(inner rig.T) {
				failure.T, t.T = inner, &failure
				r.run(t)
			})
			t.result.failure = failure.message
			results[s] = t.result
		})
		defer stop()
		queue = append(queue, resume)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if _, paused := queue[0](); paused {
			queue = append(queue, queue[0])
		}
	}
	return results
}

// turns yields n times, and before each lets the other side have a turn.
func (t *trial) turns(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for round := range n {
			t.settle()
			t.pause()
			if !yield(round) {
				return
			}
		}
	}
}

// settle waits for the cluster to finish what it does in the background, so that
// the other side does not pay for it.
func (t *trial) settle() {
	const window, quiet, bound = 100 * time.Millisecond, 15 * time.Millisecond, 20 * time.Second
	for deadline := time.Now().Add(bound); time.Now().Before(deadline); {
		before := t.nodeCPU()
		time.Sleep(window)
		if t.nodeCPU()-before < quiet {
			return
		}
	}
	log.Printf("%s is still busy after %v without load", t.side, bound)
}

// background runs work until the trial ends.
func (t *trial) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

func (t *trial) must(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// firstFailure remembers why a trial failed, for the table.
type firstFailure struct {
	rig.T
	mu      sync.Mutex
	message string
}

func (f *firstFailure) Errorf(format string, args ...any) {
	f.note(fmt.Sprintf(format, args...))
	f.T.Errorf(format, args...)
}

func (f *firstFailure) Fatalf(format string, args ...any) {
	f.note(fmt.Sprintf(format, args...))
	f.T.Fatalf(format, args...)
}

func (f *firstFailure) note(message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.message = cmp.Or(f.message, message)
}
