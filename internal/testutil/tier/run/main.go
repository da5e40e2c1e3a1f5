// Command run serves the two tiers of tests, which it tells apart by reading
// their source. Run it in the repository's root.
//
//	run quick MODULE     lists the module's packages that have a quick test, so that no other is compiled
//	run slow [flags]     runs the slow tests of every module, and no others
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	log.SetFlags(0)
	suites, err := scan(".")
	switch {
	case err != nil:
		log.Fatal(err)
	case len(os.Args) == 3 && os.Args[1] == "quick":
		for _, dir := range quickPackages(suites, os.Args[2]) {
			fmt.Println(dir)
		}
	case len(os.Args) >= 2 && os.Args[1] == "slow":
		if err := runSlow(suites, os.Args[2:]); err != nil {
			log.Fatal(err)
		}
	default:
		log.Fatal("usage: run quick MODULE | run slow [-race] [-p PACKAGES] [-parallel TESTS]")
	}
}

// quickPackages returns paths from the module's directory.
func quickPackages(suites []suite, module string) (dirs []string) {
	for _, s := range suites {
		if dir, err := filepath.Rel(module, s.dir); err == nil && s.hasQuick && moduleOf(s.dir) == filepath.Clean(module) {
			dirs = append(dirs, "./"+dir)
		}
	}
	return dirs
}

func moduleOf(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
		return dir
	}
	return moduleOf(filepath.Dir(dir))
}

// runSlow links every package's tests before it runs any: a linker's writes beside
// a cluster can stall every fsync for seconds, a fault that no test asked for.
func runSlow(suites []suite, args []string) error {
	flags := flag.NewFlagSet("slow", flag.ExitOnError)
	race := flags.Bool("race", false, "use the race detector")
	packages := flags.Int("p", 2, "how many `packages` run at a time")
	parallel := flags.Int("parallel", 4, "how many `tests` of a package run at a time")
	_ = flags.Parse(args) // It exits on an error.

	suites = slices.DeleteFunc(suites, func(s suite) bool { return s.slow == nil })
	slices.SortStableFunc(suites, func(a, b suite) int { return cmp.Compare(len(b.slow), len(a.slow)) }) // The longest starts first.
	binaries, err := os.MkdirTemp("", "tenure-slow-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	binary := func(i int) string { return filepath.Join(binaries, strconv.Itoa(i)+".test") }
	for i, s := range suites {
		link := exec.Command("go", "test", "-C", s.dir, "-c", "-vet=off", "-race="+strconv.FormatBool(*race), "-o", binary(i))
		if out, err := link.CombinedOutput(); err != nil {
			return fmt.Errorf("%sFAIL\t%s: %w", out, s.dir, err)
		}
	}
	syscall.Sync()

	var (
		running errgroup.Group
		failed  atomic.Int32
	)
	running.SetLimit(max(1, *packages))
	for i, s := range suites {
		running.Go(func() error {
			test := exec.Command(binary(i), "-test.run", s.pattern(), "-test.parallel", strconv.Itoa(*parallel), "-test.timeout", "40m", "-test.paniconexit0")
			test.Dir = s.dir
			began := time.Now()
			verdict := "ok  "
			if out, err := test.CombinedOutput(); err != nil {
				failed.Add(1)
				verdict = fmt.Sprintf("%s%v\nFAIL", out, err)
			}
			fmt.Printf("%s\t%s\t%.1fs\t%d slow tests\n", verdict, s.dir, time.Since(began).Seconds(), len(s.slow))
			return nil
		})
	}
	_ = running.Wait() // None returns an error.
	if n := failed.Load(); n > 0 {
		return fmt.Errorf("FAIL\t%d of %d packages", n, len(suites))
	}
	return nil
}
