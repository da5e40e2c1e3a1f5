// Command chaos runs real nodes and Apache Kafka under clients and faults, records
// what happens, and then judges the record. See docs/guarantees.md.
//
// To add to it, add a row to [workloads] or [faults]; a new promise gets a checker
// in package check.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/cluster-test/chaos/internal/check"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

func main() {
	log.SetFlags(log.Ltime)
	var c campaign
	flag.Uint64Var(&c.first.seed, "seed", 1, "the first run's seed")
	flag.DurationVar(&c.first.duration, "duration", 3*time.Minute, "how long each run starts new faults for")
	flag.DurationVar(&c.first.bound, "bound", 30*time.Second, "how long any recovery may take")
	flag.Func("nodes", "3 or 5 (default: 3 if the seed is odd, else 5)", func(text string) (err error) {
		if c.first.nodes, err = strconv.Atoi(text); c.first.nodes != 3 && c.first.nodes != 5 {
			return errors.New("it must be 3 or 5")
		}
		return err
	})
	flag.Func("faults", "the `kinds` of fault, separated by commas (default: all)", func(text string) error {
		c.first.faults = strings.Split(text, ",")
		return checkFaultNames(c.first.faults)
	})
	flag.Func("brokers", "1 or 3 (default 1)", func(text string) (err error) {
		if c.first.brokers, err = strconv.Atoi(text); c.first.brokers != 1 && c.first.brokers != 3 {
			return errors.New("it must be 1 or 3")
		}
		return err
	})
	flag.BoolVar(&c.first.released, "released", false, "run the nodes of the last release, to see which of its faults are found")
	flag.IntVar(&c.runs, "runs", 1, "how many runs, with consecutive seeds")
	flag.IntVar(&c.parallel, "parallel", 1, "how many runs at a time")
	kept := flag.String("judge", "", "run nothing, and judge the history in this `file`")
	flag.Parse()

	var passed bool
	switch {
	case flag.NArg() > 0, c.runs < 1, c.parallel < 1, c.first.duration <= 0, c.first.bound <= 0:
		fmt.Fprintln(os.Stderr, "chaos takes no arguments, and its numbers must be positive")
		flag.Usage()
		os.Exit(2)
	case *kept != "":
		h, err := history.Load(*kept)
		if err != nil {
			log.Fatal(err)
		}
		passed = rig.Run("judge", func(t rig.T) {
			figures := figuresOf(h, append(check.All(h), judgeEtcd(t, h, *kept)...))
			if fmt.Print(figures); len(figures.failed) > 0 {
				t.Errorf("the history breaks a promise")
			}
		})
	default:
		passed = c.run(os.Stdout)
	}
	if !passed {
		os.Exit(1)
	}
}
