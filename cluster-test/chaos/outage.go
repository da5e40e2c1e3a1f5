package main

import (
	"slices"
	"time"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// hold lets the round's faults last. If they have left a majority healthy and
// connected, it keeps writing through that, and they last until a write is taken.
func (r *round) hold(d time.Duration) {
	majority := slices.DeleteFunc(slices.Clone(r.healthy), func(n *rig.Node) bool { return slices.Contains(r.disturbed, n.Name) })
	if len(majority) <= len(r.members)/2 {
		time.Sleep(d)
		return
	}
	for end := time.Now().Add(d); !r.stuck && time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		r.awaitWrite(majority)
	}
}

// awaitWrite records how long the nodes take to acknowledge a write. Its attempts
// overlap, so that one which hangs does not lengthen what it measures.
func (r *round) awaitWrite(nodes []*rig.Node) {
	outage := history.Outage{Nodes: rig.Names(nodes), At: r.record.Now(), Noticing: r.noticing}
	began, written := time.Now(), make(chan time.Duration, 1)
	for i := r.random.IntN(len(nodes)); outage.Took == 0; i++ {
		r.attempts.Go(func() {
			if _, err := r.via[nodes[i%len(nodes)]].probe(); err == nil {
				select {
				case written <- time.Since(began):
				default:
				}
			}
		})
		select {
		case outage.Took = <-written:
		case <-time.After(200 * time.Millisecond):
			if r.overdue(began) {
				outage.Took, outage.GivenUp, r.stuck = time.Since(began), true, true
				r.logf("gave up waiting for a write through %v", outage.Nodes)
			}
		}
	}
	r.record.Update(func(h *history.History) { h.Outages = append(h.Outages, outage) })
}
