package fsm

import (
	"runtime"
	"slices"
	"testing"
	"weak"

	"pgregory.net/rapid"
)

func TestACopyOfAFifoIsFrozen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q, frozen fifo[int]
		var model, frozenModel []int
		next := 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 2*chunkLen).Draw(t, "n") {
					next++
					q.push(next)
					model = append(model, next)
				}
			},
			"drop": func(t *rapid.T) {
				bytes := pick[int64](t, 0, lingerBytes+1)
				for range rapid.IntRange(0, len(model)).Draw(t, "n") {
					q.drop(bytes)
					model = model[1:]
				}
			},
			"freeze": func(*rapid.T) { frozen, frozenModel = q, model },
			"": func(t *rapid.T) {
				equal := func(got *int, want int) bool { return *got == want }
				if !slices.EqualFunc(slices.Collect(q.from(0)), model, equal) || !slices.EqualFunc(slices.Collect(frozen.from(0)), frozenModel, equal) {
					t.Fatalf("the queue or its copy differs from its model")
				}
			},
		})
	})
}

func TestAFifoLetsGoOfALargeElementAtOnce(t *testing.T) {
	var q fifo[*[2 * lingerBytes]byte]
	q.push(new([2 * lingerBytes]byte))
	q.push(nil)
	large := weak.Make(*q.at(0))
	q.drop(2 * lingerBytes)
	if runtime.GC(); large.Value() != nil {
		t.Error("it is still reachable")
	}
	runtime.KeepAlive(q)
}
