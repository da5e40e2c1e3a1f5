package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/released"
)

// A rolling upgrade can happen only once, so it is not dealt. A run that has one
// begins on the last release, and its first rounds each change one member's binary.
const rollingUpgrade = "rolling-upgrade"

func (r *run) whyNoUpgrade() string {
	switch {
	case r.released:
		return "the nodes stay those of the last release"
	case !r.asksFor(rollingUpgrade):
		return "not asked for"
	case r.faults == nil && r.seed%3 != 0:
		return "only every third seed begins with one"
	case !released.InHistory():
		return "this copy of the repository lacks the released commit"
	}
	return ""
}

// chooseBinaries also builds what faults will need, since a linker beside the cluster would be a fault of its own.
func (r *run) chooseBinaries() {
	if r.asksFor("frozen-worker") {
		rig.Build(r.t, contenderProgram)
	}
	if r.whyNoUpgrade() == "" {
		r.old = slices.Clone(r.members)
	}
	for _, n := range r.old {
		r.install(n, released.Tenure(r.t))
	}
}

// upgradeOne restarts a member on today's binary. Once, just before the last, it takes one back instead.
func upgradeOne(r *round) string {
	n, binary, how := r.victim(r.old), rig.Tenure(r.t), "to today's binary: "
	if r.struck[rollingUpgrade] == len(r.members)-1 {
		n, binary, how = r.victim(without(r.members, r.old...)), released.Tenure(r.t), "back to the release: "
		r.old = append(r.old, n)
	} else {
		r.old = without(r.old, n)
	}
	r.take(n)
	r.stop(n)
	r.install(n, binary)
	return how + r.startLater(n)
}

// awaitUpgraded lets the workloads begin that need today's format.
func (r *run) awaitUpgraded() {
	defer close(r.upgraded)
	if r.released {
		return
	}
	r.await("the cluster to write a newer format than the release", func() (err error) {
		for _, n := range r.members {
			status, failure := ask[api.Status](n, "/v1/status")
			if err = errors.Join(err, failure); status.Format <= released.Format {
				err = errors.Join(err, fmt.Errorf("%s writes format %d", n.Name, status.Format))
			}
		}
		return err
	})
}
