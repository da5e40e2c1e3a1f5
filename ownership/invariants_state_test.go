package ownership

import (
	"fmt"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
)

// checkIndexes compares what replace maintains with a recount.
func checkIndexes(t failer, table *Table) {
	want, got := map[string]int{}, map[string]int{}
	for e := range table.allEntities {
		file := func(idIndex string, key any) { want[fmt.Sprint(idIndex, " ", key, " ", e.id)]++ }
		for _, c := range e.queue {
			file(map[bool]string{false: "lasting", true: "ephemeral"}[c.ephemeral], c.name)
			if e.holder == nil && e.since == 0 {
				file("vacancies", c.name)
			}
		}
		if e.holder == nil {
			if want["unheld "+e.id.Type]++; e.since != 0 {
				file("delays", delay{e.until, e.since})
			} else {
				file("unowned", struct{}{})
			}
			continue
		}
		want["held "+e.id.Type]++
		if e.successor != "" {
			want["coming "+e.successor+" "+e.id.Type]++
		}
		file("held", e.holder.name)
		want["grants "+e.holder.lease]++
		if e.since != 0 {
			file("handovers", handover{e.holder.name, e.since})
		} else {
			want["load "+e.holder.name+" "+e.id.Type]++
		}
	}
	tally(got, "lasting", table.lasting)
	tally(got, "ephemeral", table.ephemeral)
	tally(got, "vacancies", table.vacancies)
	tally(got, "held", table.held)
	tally(got, "handovers", table.handovers)
	tally(got, "delays", table.delays)
	tally(got, "unowned", table.unowned)
	for l := range table.loads.Scan {
		got["load "+l.name+" "+l.typ], got["coming "+l.name+" "+l.typ] = l.owned, l.coming
	}
	for typ, c := range table.entityCounts.Scan {
		got["held "+typ], got["unheld "+typ] = c.held, c.unowned
	}
	for s := range table.poolEntries.Scan {
		want["pooled "+s.name+" "+s.typ]++
		if s.Capacity != 0 {
			want["capped "+s.typ]++
		}
	}
	for typ, p := range table.pools.Scan {
		got["capped "+typ] = p.capped
		for _, name := range p.names {
			got["pooled "+name+" "+typ]++
		}
	}
	maps.DeleteFunc(got, func(_ string, n int) bool { return n == 0 })
	for id, l := range table.leases.Scan {
		if l.grants != 0 || l.state == superseded {
			got["grants "+id] = l.grants
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the indexes hold\n%v\nbut a recount gives\n%v", got, want)
	}
}

func tally[K comparable](counts map[string]int, name string, x idIndex[K]) {
	for s := range x.tree.Scan {
		if s.byID.Len() == 0 {
			counts[fmt.Sprint(name, " has an empty bucket")]++
		}
		for id := range s.byID.Scan {
			counts[fmt.Sprint(name, " ", s.key, " ", api.EntityID{Type: s.typ, ID: id})]++
		}
	}
}

// fingerprint is a faster dump, for comparing.
func fingerprint(table *Table) string {
	var b []byte
	for r := range table.Records() {
		var err error
		if b, err = (proto.MarshalOptions{}).MarshalAppend(b, r); err != nil {
			panic(err)
		}
	}
	return string(b)
}

func dump(table *Table) string {
	var b strings.Builder
	for r := range table.Records() {
		fmt.Fprintln(&b, r)
	}
	return b.String()
}

// reload returns the table as it comes back from a snapshot.
func reload(t failer, table *Table) *Table {
	t.Helper()
	loaded, err := Load(table.Records(), table.custom...)
	if err != nil {
		t.Fatalf("%v\n%s", err, dump(table))
	}
	if fingerprint(loaded) != fingerprint(table) {
		t.Fatalf("saved\n%s\nloaded\n%s", dump(table), dump(loaded))
	}
	checkIndexes(t, loaded)
	loaded.stepLimits = table.stepLimits
	return loaded
}
