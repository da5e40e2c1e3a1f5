package fleet

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/tree"
)

const (
	// maxTableBytes holds about 150,000 gateways of one prefix each.
	maxTableBytes = 64 << 20
	// maxInstances bounds the gateways that are kept under one name.
	maxInstances = 8
)

// gateway is the last report of one instance.
type gateway struct {
	api.GatewayReport
	// progressed is when AppliedRevision last changed.
	reported, progressed time.Time
	// replaced says that a new instance has taken the name since this one reported.
	// That is a restart, unless this one reports again.
	replaced bool
}

func (g gateway) silent(now time.Time) bool { return now.Sub(g.reported) > api.GatewaySilentAfter }

// table is the gateways by name. A name's instances are in the order of their
// last reports, and their slice is never changed, so a copy of the tree needs no lock.
type table struct {
	names tree.Map[string, []gateway]
	bytes int
	// refused is when a report last found no room.
	refused time.Time
}

func newTable() *table { return &table{names: tree.NewMap[string, []gateway]()} }

func sizeOf(name string, instances []gateway) (bytes int) {
	const perGateway, perPrefix = 256, 96 // A prefix also has an entry in changes.
	for _, g := range instances {
		bytes += perGateway + len(name) + len(g.Instance) + len(g.Cluster) + len(g.Error)
		for _, prefix := range g.Prefixes {
			bytes += perPrefix + len(prefix)
		}
	}
	return bytes
}

// put takes in a report that was made at a time. When the table is full, one that needs more room is left out.
func (t *table) put(name string, report api.GatewayReport, at, now time.Time) {
	old, _ := t.names.Get(name)
	next := gateway{GatewayReport: report, reported: at, progressed: at}
	others := slices.Clone(old)
	if i := slices.IndexFunc(old, func(g gateway) bool { return g.Instance == report.Instance }); i >= 0 {
		if old[i].AppliedRevision == report.AppliedRevision {
			next.progressed = old[i].progressed
		}
		others = slices.Delete(others, i, i+1)
	} else if !report.Stopped {
		for i := range others {
			others[i].replaced = true
		}
	}
	instances := slices.Concat(others[max(0, len(others)+1-maxInstances):], []gateway{next})
	bytes := t.bytes + sizeOf(name, instances) - sizeOf(name, old)
	if bytes > maxTableBytes {
		t.refused = now
		return
	}
	t.names.Set(name, instances)
	t.bytes = bytes
}

func (t *table) remove(name string) {
	old, _ := t.names.Delete(name)
	t.bytes -= sizeOf(name, old)
}

// incomplete reports whether a gateway that is not silent may be missing.
func (t *table) incomplete(now time.Time) bool { return now.Sub(t.refused) <= api.GatewaySilentAfter }

// sweep removes and returns the names that have not reported for too long. A full table keeps no silent one.
func (t *table) sweep(now time.Time) (dropped []string) {
	keep := api.GatewayDroppedAfter
	if t.incomplete(now) {
		keep = api.GatewaySilentAfter
	}
	t.names.Scan(func(name string, instances []gateway) bool {
		if now.Sub(instances[len(instances)-1].reported) > keep {
			dropped = append(dropped, name)
		}
		return true
	})
	for _, name := range dropped {
		t.remove(name)
	}
	return dropped
}

// listed returns the instances of a name that are running or, if none is, the last one unless it stopped cleanly.
func listed(instances []gateway, now time.Time) []gateway {
	last := instances[len(instances)-1:]
	if len(instances) > 1 {
		running := slices.DeleteFunc(slices.Clone(instances), func(g gateway) bool { return g.Stopped || g.replaced || g.silent(now) })
		if len(running) > 0 {
			return running
		}
	}
	if last[0].Stopped {
		return nil
	}
	return last
}
