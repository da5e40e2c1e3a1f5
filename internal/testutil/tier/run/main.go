// Command run serves the two tiers of tests, which it tells apart by reading
// their source. Run it in the repository's root.
//
//	run quick MODULE     lists the module's packages that have a quick test, so that no other is compiled
//	run slow [flags]     runs the slow tests of every module, and no others
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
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

func runSlow(suites []suite, args []string) error {
	flags := flag.NewFlagSet("slow", flag.ExitOnError)
	race := flags.Bool("race", false, "use the race detector")
	packages := flags.Int("p", 2, "how many `packages` run at a time")
	parallel := flags.Int("parallel", 4, "how many `tests` of a package run at a time")
	_ = flags.Parse(args) // It exits on an error.

	together := stage{race: *race, packages: max(1, *packages), parallel: *parallel}
	oneByOne := stage{packages: 1, parallel: 1}
	for _, s := range suites {
		together.add(s.dir, s.slow)
		oneByOne.add(s.dir, s.alone)
	}
	return errors.Join(together.run(), oneByOne.run())
}
