package fsm

import (
	"iter"
	"math"

	"github.com/tenure/tenure/api"
)

// History is HistoryOf for one key.
func (v *View) History(key string) iter.Seq[api.Event] {
	return v.HistoryOf(HistoryQuery{Scope: Scope{Key: key}})
}

// Diff is Compare for a whole scope.
func (v *View) Diff(scope Scope, from, to uint64) ([]api.Change, error) {
	return v.Compare(scope, from, to, "", math.MaxInt)
}

// PlanRollback is PreviewRollback for all the changes.
func (v *View) PlanRollback(scope Scope, revision uint64) ([]api.Change, error) {
	_, changes, err := v.PreviewRollback(scope, revision, math.MaxInt)
	return changes, err
}
