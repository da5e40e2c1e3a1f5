package check

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// searchLimit bounds the search for an order of one group's ops.
const searchLimit = time.Minute

// linearizable holds if the ops on each group of keys can be put in an order that
// respects real time, and if revisions never go back in real time, across all keys.
// It uses only what clients saw.
func linearizable(h *history.History) (int, error) { return linearizableWithin(h, searchLimit) }

func linearizableWithin(h *history.History, limit time.Duration) (checked int, _ error) {
	groups := make(map[string][]porcupine.Operation)
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Group == "" || op.Outcome == history.Failed {
			continue
		}
		end := int64(op.Return)
		if op.Outcome == history.Unknown {
			end = math.MaxInt64 // To come last is never to be seen.
		} else {
			checked++
		}
		groups[op.Group] = append(groups[op.Group], porcupine.Operation{Input: op, Call: int64(op.Call), Return: end})
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		switch result, info := porcupine.CheckOperationsVerbose(storeModel, groups[group], limit); result {
		case porcupine.Illegal:
			return 0, fmt.Errorf("no order of the ops on %s explains %v", group, firstUnplaced(groups[group], info))
		case porcupine.Unknown:
			return 0, fmt.Errorf("inconclusive: the %d ops on %s could not be searched in %v", len(groups[group]), group, limit)
		}
	}
	answers := newAnswers(h.Ops)
	for _, op := range answers {
		if earlier := answers.newestBefore(op.Call); op.Revision < earlier.Revision {
			return 0, fmt.Errorf("the revision goes back from %v to %v", earlier, op.Op)
		}
	}
	return checked, nil
}

// values is the model's state. It is never changed in place.
type values map[string]string

var storeModel = porcupine.Model{
	Init:  func() any { return values{} },
	Equal: func(a, b any) bool { return maps.Equal(a.(values), b.(values)) },
	Step:  func(state, op, _ any) (bool, any) { return state.(values).step(op.(*history.Op)) },
}

func (v values) step(op *history.Op) (possible bool, next values) {
	outcome, writes := history.Done, op.Then
	if !v.has(op.If) {
		outcome, writes = history.Refused, op.Else
	}
	if op.Outcome != history.Unknown && (op.Outcome != outcome || !v.has(op.Read)) {
		return false, v
	}
	next = maps.Clone(v)
	for _, cell := range writes {
		if next[cell.Key] = cell.Value; cell.Value == "" {
			delete(next, cell.Key)
		}
	}
	return true, next
}

func (v values) has(cells []history.Cell) bool {
	return !slices.ContainsFunc(cells, func(c history.Cell) bool { return v[c.Key] != c.Value })
}

// firstUnplaced returns the op at which the longest legal order got stuck.
func firstUnplaced(ops []porcupine.Operation, info porcupine.LinearizationInfo) *history.Op {
	var longest []porcupine.Operation
	for _, order := range slices.Concat(info.PartialLinearizationsOperations()...) {
		if len(order) > len(longest) {
			longest = order
		}
	}
	unplaced := slices.DeleteFunc(slices.Clone(ops), func(op porcupine.Operation) bool {
		return slices.ContainsFunc(longest, func(placed porcupine.Operation) bool { return placed.Input == op.Input })
	})
	return slices.MinFunc(unplaced, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) }).Input.(*history.Op)
}

// answers is the ops that reported a revision, in the order in which they returned.
type answers []answer

type answer struct {
	history.Op
	// newest is the place of the op with the highest revision so far.
	newest int
}

func newAnswers(ops []history.Op) (as answers) {
	for _, op := range ops {
		if op.Revision > 0 {
			as = append(as, answer{Op: op})
		}
	}
	slices.SortFunc(as, func(a, b answer) int { return cmp.Compare(a.Return, b.Return) })
	for i, newest := 0, 0; i < len(as); i++ {
		if as[i].Revision > as[newest].Revision {
			newest = i
		}
		as[i].newest = newest
	}
	return as
}

// newestBefore returns the op with the highest revision of those that returned before a time, or the zero Op.
func (as answers) newestBefore(t time.Duration) history.Op {
	if i := sort.Search(len(as), func(i int) bool { return as[i].Return >= t }); i > 0 {
		return as[as[i-1].newest].Op
	}
	return history.Op{}
}
