// Placement-bench measures placement at scale: how the ownership table's time and
// memory grow with its entities, and on real processes how evenly they are spread,
// how often workers renew, how soon a dead worker's entities move and how long that
// holds up writes. It fails if a figure misses its target.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

const entityType = "device"

func main() {
	entities := flag.Int("entities", 100_000, "how many entities the cluster holds; the table is measured at this and at ten times as many")
	only := flag.String("only", "", `measure only the "failover", the "spread" or the "table"`)
	flag.Parse()
	parts := slices.DeleteFunc([]part{{"failover", measureFailover}, {"spread", measureSpread}, {"table", measureGrowth}},
		func(p part) bool { return *only != "" && p.name != *only })
	if *entities < 1000 || flag.NArg() > 0 || len(parts) == 0 {
		flag.Usage()
		os.Exit(2)
	}
	met := true
	for _, p := range parts { // Each run stops its processes before the next begins.
		met = rig.Run("placement-bench", func(t rig.T) { p.measure(t, *entities) }) && met
	}
	if !met {
		os.Exit(1)
	}
}

type part struct {
	name    string
	measure func(t rig.T, entities int)
}

// ids returns the next request's worth of entity ids, which do not come in the table's order.
func ids(from, total int) []string {
	chunk := make([]string, min(api.MaxDeclared, total-from))
	for i := range chunk {
		chunk[i] = fmt.Sprint("dev-", from+i)
	}
	return chunk
}

func must(t rig.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
