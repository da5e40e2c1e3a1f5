package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tenure/tenure/internal/ctxtime"
)

// paceCollector sets the garbage collector's pace by the size of the heap, until
// ctx ends, unless the user has set it. It is for a process that is only a node.
//
// A node's heap is its state, which lasts. By default a small one would be marked
// many times a second under load, and a large one would need twice its size.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for set := 0; ; {
		metrics.Read(live)
		if percent := headroomPercent(live[0].Value.Uint64()); percent != set {
			debug.SetGCPercent(percent)
			set = percent
		}
		if !ctxtime.Sleep(ctx, 250*time.Millisecond) {
			return
		}
	}
}

// headroomPercent is how far a heap may grow past what is live before it is collected.
func headroomPercent(live uint64) int {
	const (
		headroomBytes             = 128 << 20
		leastPercent, mostPercent = 30, 400
	)
	return int(min(max(100*headroomBytes/max(live, 1), leastPercent), mostPercent))
}
