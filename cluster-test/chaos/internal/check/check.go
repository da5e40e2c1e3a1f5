// Package check judges the history of a chaos run. It has one checker for each
// promise, and each is a function of the history alone.
//
// Of the product the package imports only api, so that it shares no mistake with
// what it judges.
package check

import (
	"errors"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// A checker returns how many cases bore its promise out, or the first that broke it.
type checker struct {
	promise string
	// cases says what it counts.
	cases string
	check func(*history.History) (int, error)
}

// byTheLog is for a checker that needs the change log, which a run that broke off does not have.
func byTheLog(check func(*history.History) (int, error)) func(*history.History) (int, error) {
	return func(h *history.History) (int, error) {
		if h.End.Revision == 0 {
			return 0, nil
		}
		return check(h)
	}
}

var checkers = []checker{
	{"durable", "acknowledged writes", byTheLog(durable)},
	{"linearizable", "operations", linearizable},
	{"available", "waits for a write", available},
	{"applied once", "applied writes", byTheLog(appliedOnce)},
	{"complete feed", "records", byTheLog(completeFeed)},
	{"complete watches", "events", byTheLog(completeWatches)},
	{"whole views", "views", byTheLog(wholeViews)},
	{"one owner", "successions", byTheLog(oneOwner)},
	{"leases end", "leases of dead holders", byTheLog(leasesEnd)},
	{"unreachable is not removed", "candidacies kept", byTheLog(unreachableIsNotRemoved)},
	{"sticky", "moves", byTheLog(sticky)},
	{"no false comfort", "answers", noFalseComfort},
	{"equal replicas", "pairs of hashes", equalReplicas},
	{"recovers", "recoveries", recovers},
}

// A Verdict is what one checker found.
type Verdict struct {
	Promise string
	// Count says how many Cases it judged.
	Count int
	Cases string
	// Err is nil if the promise was put to the test, and kept.
	Err error
}

var errSawNothing = errors.New("the checker saw nothing, so the run proves nothing")

// All runs every checker.
func All(h *history.History) []Verdict {
	verdicts := make([]Verdict, len(checkers))
	for i, c := range checkers {
		count, err := c.check(h)
		if err == nil && count == 0 {
			err = errSawNothing
		}
		verdicts[i] = Verdict{Promise: c.promise, Count: count, Cases: c.cases, Err: err}
	}
	return verdicts
}
