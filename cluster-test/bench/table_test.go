package main

import (
	"strings"
	"testing"

	"github.com/tenure/tenure/internal/testutil/tier"
)

func TestPrintRow(t *testing.T) {
	tier.Slow(t) // It is quick, but the package compiles etcd.
	rate, delay := measure{title: "rate"}, measure{"delay", "ms"}
	of := func(m measure, samples ...float64) result {
		return result{measures: []measure{m}, samples: map[measure][]float64{m: samples}}
	}
	for _, c := range []struct {
		tenure, etcd result
		want         string
	}{
		{of(rate, 9000, 5000, 4000), of(rate, 1000), "| rate | 5,000 (4,000–9,000) | 1,000 | 5× |\n"},
		{of(rate, 4000, 5000), of(rate, 1000), "| rate | 4,500 (4,000–5,000) | 1,000 | 4.5× |\n"},
		{of(delay, 12), of(delay, 1200), "| delay | 12 ms | 1,200 ms | 1/100 |\n"},
		{of(delay, 12), result{}, "| delay | 12 ms |  |  |\n"},
		{of(rate, 0), result{failure: "a|b\nc"}, "| rate | 0 |  |  |\n| The row `r` |  | a\\|b | **failed** |\n"},
	} {
		var got strings.Builder
		printRow(&got, "r", map[side]result{tenure: c.tenure, etcd: c.etcd})
		if got.String() != c.want {
			t.Errorf("got  %q\nwant %q", got.String(), c.want)
		}
	}
}
