package main

import (
	"testing"
	"time"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// The short run has every workload and every checker, and the faults that test the most in the least time.
func TestAShortRunKeepsEveryPromise(t *testing.T) {
	tier.Alone(t)
	execute(t, plan{
		seed: 1, duration: 18 * time.Second, leastRounds: 6, bound: wait.Patience,
		faults: []string{"power-cut-all", "publisher-stop", "partition", "cut-worker", "lost-reply", "reroute"},
	}, func(f *figures) { t.Logf("\n%v", f) })
}
