package main

import (
	"errors"
	"fmt"
	"regexp"
	"syscall"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// awaitExit waits for a node to stop by itself, and to say why after the part of its log that was seen before.
func (r *round) awaitExit(n *rig.Node, seen string, advice *regexp.Regexp) {
	r.await(n.Name+" to stop, and say what to do", func() error {
		if n.Running() {
			return errors.New("it is still running")
		}
		if said := n.Log()[len(seen):]; !advice.MatchString(said) {
			return fmt.Errorf("it said %q", said[max(0, len(said)-500):])
		}
		return nil
	})
	reap(n)
}

func fillDisk(r *round) string {
	n := r.takeVictim()
	seen := n.Log()
	r.disks[n].Fill()
	r.awaitExit(n, seen, fullDiskAdvice)
	r.later(func() {
		r.disks[n].Heal()
		r.start(n)
	})
	return n.Name
}

// stallDisk hangs one node's syncs until the others have shown that they can do without it.
func stallDisk(r *round) string {
	n := r.takeVictim()
	r.disks[n].Stall()
	r.later(r.disks[n].Heal)
	if !soon(func() bool { return r.disks[n].Hits() > 0 }) {
		return ""
	}
	r.await("a write while the disk of "+n.Name+" hangs", func() error {
		_, err := r.probe()
		return err
	})
	return n.Name
}

func cutPowerOfOne(r *round) string { return r.cutPower(r.takeVictim()) }

func cutPowerOfAll(r *round) string {
	r.take(r.members...)
	return r.cutPower(r.members...)
}

// cutPower first holds the syncs for a moment, so that there is something to lose.
func (r *round) cutPower(nodes ...*rig.Node) string {
	for _, n := range nodes {
		r.disks[n].Stall()
	}
	time.Sleep(between(r.random, 50*time.Millisecond, 400*time.Millisecond))
	for _, n := range nodes {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Wait()
		r.disks[n].Heal()
		r.must(r.disks[n].CutPower())
	}
	return r.startLater(nodes...)
}

// damageLog flips a bit of a value that the node has just stored.
func damageLog(r *round) string {
	n, bit := r.takeVictim(), r.random.Int()
	cell, err := r.probe()
	if err != nil {
		return ""
	}
	if _, err := ask[api.List](n, "/v1/kv?prefix="+cell.Key); err != nil { // It answers once it has the value.
		return ""
	}
	n.Kill()
	return r.restartDamaged(n, r.flipInLog(n, cell.Value, bit))
}

func damageSnapshot(r *round) string {
	n := r.takeVictim()
	n.Kill()
	return r.restartDamaged(n, r.flipInSnapshot(n, r.random.Int()))
}

// restartDamaged expects a node to refuse its data, and then replaces it as it advises.
func (r *round) restartDamaged(n *rig.Node, damaged bool) string {
	seen := n.Log()
	if r.start(n); !damaged {
		return ""
	}
	r.awaitExit(n, seen, damageAdvice)
	r.empty(n)
	return r.startLater(n)
}
