// Placement-bench measures placement at scale: how the ownership table's time and
// memory grow with its entities, and on real processes how soon a dead worker's
// entities move and how long that holds up writes. It fails if a figure misses its target.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

const entityType = "device"

func main() {
	entities := flag.Int("entities", 100_000, "how many entities the cluster holds; the table is measured at this and at ten times as many")
	part := flag.String("only", "", `measure only the "table" or the "cluster"`)
	flag.Parse()
	if *entities < 1000 || flag.NArg() > 0 || *part != "" && *part != "table" && *part != "cluster" {
		flag.Usage()
		os.Exit(2)
	}
	if !rig.Run("placement-bench", func(t rig.T) {
		if *part != "table" {
			measureFailover(t, *entities)
		}
		if *part != "cluster" {
			measureGrowth(t, *entities)
		}
	}) {
		os.Exit(1)
	}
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
