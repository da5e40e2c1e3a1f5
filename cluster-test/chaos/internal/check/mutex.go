package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// Mutex holds if no two of etcd's clients could trust that they held the lock at one time.
func Mutex(h *history.History) Verdict {
	holds := slices.DeleteFunc(slices.Clone(h.Etcd.Holds), func(hold history.Hold) bool { return hold.To <= hold.From })
	slices.SortFunc(holds, func(a, b history.Hold) int { return cmp.Compare(a.From, b.From) })
	verdict := Verdict{Promise: "one holder of a Mutex", Count: len(holds), Cases: "holds"}
	if len(holds) < 2 {
		verdict.Err = errSawNothing
	}
	for i := 1; i < len(holds); i++ {
		if holds[i].From < holds[i-1].To {
			verdict.Err = fmt.Errorf("%v overlaps %v", holds[i], holds[i-1])
		}
	}
	return verdict
}
