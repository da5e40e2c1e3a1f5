package main

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// A campaign is runs that differ only in their seeds.
type campaign struct {
	first          plan
	runs, parallel int
}

// run carries on past a run that fails, and reports whether none did.
func (c campaign) run(out io.Writer) (passed bool) {
	var (
		mu    sync.Mutex
		total = newFigures()
		runs  errgroup.Group
	)
	runs.SetLimit(c.parallel)
	for i := range c.runs {
		p := c.first
		p.seed += uint64(i)
		runs.Go(func() error {
			one := newFigures() // stands if the run cannot even start
			ok := rig.Run(fmt.Sprint("chaos-", p.seed), func(t rig.T) { execute(t, p, func(f *figures) { one = f }) })
			if !ok && !slices.Contains(one.failed, p.seed) {
				one.failed = append(one.failed, p.seed)
			}
			mu.Lock()
			defer mu.Unlock()
			fmt.Fprintln(out, one)
			total.add(one)
			return nil
		})
	}
	_ = runs.Wait() // No run returns an error.
	if c.runs > 1 {
		fmt.Fprint(out, "IN ALL\n", total)
	}
	return len(total.failed) == 0
}
