package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// A measure is one line of the table.
type measure struct{ title, unit string }

// A result is what one side measured in one row.
type result struct {
	measures []measure // in the order of their first samples
	samples  map[measure][]float64
	failure  string
}

// record adds one round's sample.
func (t *trial) record(m measure, sample float64) {
	r := &t.result
	if r.samples == nil {
		r.samples = make(map[measure][]float64)
	}
	if r.samples[m] == nil {
		r.measures = append(r.measures, m)
	}
	r.samples[m] = append(r.samples[m], sample)
}

// recordBurst records a rate, and the CPU time that explains it.
func (t *trial) recordBurst(m measure, what string, b burst) {
	t.record(m, b.rate())
	t.record(measure{title: fmt.Sprintf("↳ CPU per %s, three nodes", what), unit: "µs"}, micros(b.nodeCPU)/float64(b.done))
	t.record(measure{title: fmt.Sprintf("↳ CPU per %s, clients", what), unit: "µs"}, micros(b.clientCPU)/float64(b.done))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// quantile returns the least sample that a share q of them do not exceed.
func quantile[V cmp.Ordered](samples []V, q float64) V {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}
