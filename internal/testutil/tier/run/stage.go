package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A stage is slow tests that are built and run in one way.
type stage struct {
	race               bool
	packages, parallel int
	jobs               []job
}

// A job is some tests of one package.
type job struct {
	dir   string
	tests []string
}

func (s *stage) add(dir string, tests []string) {
	if len(tests) > 0 {
		s.jobs = append(s.jobs, job{dir, tests})
	}
}

// run links every package's tests before it runs any: a linker's writes beside
// a cluster can stall every fsync for seconds, a fault that no test asked for.
func (s *stage) run() error {
	slices.SortStableFunc(s.jobs, func(a, b job) int { return cmp.Compare(len(b.tests), len(a.tests)) }) // The longest starts first.
	binaries, err := os.MkdirTemp("", "tenure-slow-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	binary := func(i int) string { return filepath.Join(binaries, strconv.Itoa(i)+".test") }
	for i, j := range s.jobs {
		link := exec.Command("go", "test", "-C", j.dir, "-c", "-vet=off", "-race="+strconv.FormatBool(s.race), "-o", binary(i))
		if out, err := link.CombinedOutput(); err != nil {
			return fmt.Errorf("%sFAIL\t%s: %w", out, j.dir, err)
		}
	}
	syscall.Sync()

	var (
		running errgroup.Group
		failed  atomic.Int32
	)
	running.SetLimit(s.packages)
	for i, j := range s.jobs {
		running.Go(func() error {
			test := exec.Command(binary(i), "-test.run", "^("+strings.Join(j.tests, "|")+")$",
				"-test.parallel", strconv.Itoa(s.parallel), "-test.timeout", "40m", "-test.paniconexit0")
			test.Dir = j.dir
			began := time.Now()
			verdict := "ok  "
			if out, err := test.CombinedOutput(); err != nil {
				failed.Add(1)
				verdict = fmt.Sprintf("%s%v\nFAIL", out, err)
			}
			fmt.Printf("%s\t%s\t%.1fs\t%d slow tests\n", verdict, j.dir, time.Since(began).Seconds(), len(j.tests))
			return nil
		})
	}
	_ = running.Wait() // None returns an error.
	if n := failed.Load(); n > 0 {
		return fmt.Errorf("FAIL\t%d of %d packages", n, len(s.jobs))
	}
	return nil
}
