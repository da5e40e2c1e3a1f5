package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// snapshotMagic is how a snapshot begins.
const snapshotMagic = "TENURESNAP\n"

// A transfer is a snapshot of which only the start has arrived. Its link is cut.
type transfer struct {
	sender, receiver *rig.Node
	link             faultnet.Link
	heal             func()
}

// duringSnapshot returns a fault that has a follower fall behind the leader's log, and
// interrupts the snapshot that it is then sent. The majority that is left needs that follower.
func duringSnapshot(interrupt func(*round, transfer) string) func(*round) string {
	return func(r *round) string {
		leader := r.leader()
		if leader == nil {
			return ""
		}
		receiver := pick(r.random, without(r.members, leader))
		r.take(receiver)
		receiver.Kill()
		r.writeBallast(128 << 10) // so that a snapshot is more than one read of the network
		r.outgrowLog(leader)
		if leader = r.leader(); leader == nil || leader == receiver {
			r.start(receiver)
			return ""
		}

		t := transfer{sender: leader, receiver: receiver, link: faultnet.Link{Plane: faultnet.Raft, From: leader.Name, To: receiver.Name}}
		caught := make(chan struct{})
		var first sync.Once
		r.Net.LoseReply(t.link, func(data []byte) bool {
			if bytes.Contains(data, []byte(snapshotMagic)) {
				first.Do(func() {
					t.heal = r.Net.Cut(t.link)
					close(caught)
				})
			}
			return false
		})
		r.start(receiver)
		r.awaitProcess(receiver)
		if !soon(closed(caught)) || !soon(func() bool { return isStoringSnapshot(receiver) }) {
			first.Do(func() {}) // One that comes later is left alone.
			r.disturb(faultnet.Raft, []string{receiver.Name})
			return ""
		}
		r.healthy = append(r.healthy, receiver)
		for _, spare := range without(r.members, leader, receiver)[:(len(r.members)-3)/2] {
			r.take(spare)
			spare.Kill()
			r.later(func() { r.start(spare) })
		}
		return fmt.Sprintf("from %s to %s, %s", leader.Name, receiver.Name, interrupt(r, t))
	}
}

func isStoringSnapshot(n *rig.Node) bool {
	unfinished, _ := filepath.Glob(filepath.Join(n.DataDir, "snapshots", "*.tmp")) // The pattern is sound.
	return len(unfinished) > 0
}

// outgrowLog returns once the node's log begins after the entry that it has now applied.
func (r *run) outgrowLog(n *rig.Node) {
	var applied api.StateHash
	r.await(n.Name+" to cut its log", func() (err error) {
		if applied.Index == 0 {
			if applied, err = ask[api.StateHash](n, "/v1/hash"); err != nil {
				return err
			}
		}
		status, err := ask[api.Status](n, "/v1/status")
		if err != nil || status.SnapshotIndex > applied.Index+trailingLogs {
			return err
		}
		return errors.Join(fmt.Errorf("its snapshot is at entry %d", status.SnapshotIndex), r.via[n].logOnly(context.Background(), 256<<10))
	})
}

func freezeSender(r *round, t transfer) string {
	r.take(t.sender)
	r.freeze(t.sender)
	return "and the sender is frozen"
}

func isolateSender(r *round, t transfer) string {
	r.disturb(faultnet.Raft, []string{t.sender.Name})
	r.Net.Isolate(faultnet.Raft|faultnet.Gossip, t.sender.Name)
	return "and the sender is cut off"
}

func killEitherEnd(r *round, t transfer) string {
	n := pick(r.random, []*rig.Node{t.sender, t.receiver})
	r.take(n)
	n.Kill()
	r.Net.Reset(t.link)
	t.heal()
	return "with a kill of " + r.startLater(n)
}
