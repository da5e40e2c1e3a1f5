package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"
	"time"

	"github.com/tenure/tenure/cluster-test/internal/faultnet"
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

// stallDisk hangs one node's syncs. A leader gives way once one has hung for three seconds.
func stallDisk(r *round) string {
	n := r.takeVictim()
	r.disks[n].Stall()
	r.later(r.disks[n].Heal)
	if r.noticing = 3 * time.Second; !r.syncIsHeld(n) {
		return ""
	}
	return n.Name
}

func (r *round) syncIsHeld(n *rig.Node) bool {
	return soon(func() bool { return r.disks[n].Hits() > 0 })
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
	r.powerOff(nodes...)
	return r.startLater(nodes...)
}

func (r *round) powerOff(nodes ...*rig.Node) {
	for _, n := range nodes {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Wait()
		r.disks[n].Heal()
		r.must(r.disks[n].CutPower())
	}
}

// crashInAppend cuts a node's power at one exact sync. An append takes two, so four reach each state of the file.
func crashInAppend(r *round) string {
	n, syncs := r.takeVictim(), r.inTurn("crash-in-append", 4)
	r.disks[n].StallAfter(syncs)
	held := r.syncIsHeld(n)
	r.powerOff(n)
	if started := r.startLater(n); held {
		return fmt.Sprintf("after %d syncs, %s", syncs, started)
	}
	return ""
}

// crashInVote cuts a voter's power at one exact sync of an election, and starts it
// again before the election is over. A term, a vote's term and its candidate are at most
// six syncs. The election is one in which a wrong vote would lose a write: the
// voter has an entry that the candidate of its last vote lacks.
func crashInVote(r *round) string {
	former := r.leader()
	if former == nil {
		return ""
	}
	voter, syncs := pick(r.random, without(r.members, former)), r.inTurn("crash-in-vote", 7)
	voter.Kill() // It misses the election of the next leader.
	r.stop(former)
	r.start(former)
	r.await("a leader without "+voter.Name, func() error { return former.Ready() })
	r.start(voter)
	r.awaitMembers("an election that one voter missed")
	leader := r.leader()
	if leader == nil || leader == former || leader == voter {
		return ""
	}

	behind := append([]*rig.Node{former}, without(r.members, former, leader, voter)[:(len(r.members)-3)/2]...)
	toBehind := links(faultnet.Raft, []string{leader.Name}, rig.Names(behind))
	heal := r.Net.Cut(toBehind...)
	_, _ = r.via[leader].probe() // If it fails, there is merely less to lose.
	r.take(leader)
	leader.Freeze()
	time.Sleep(50 * time.Millisecond) // for the voter to store what it has been sent
	r.disks[voter].StallAfter(syncs)
	leader.Kill()
	r.later(func() { r.start(leader) })
	r.Net.Reset(toBehind...)
	heal()

	held := r.syncIsHeld(voter)
	heal = r.Net.Cut(links(faultnet.Raft, []string{faultnet.Anyone}, []string{voter.Name})...) // Calls wait for its return.
	r.powerOff(voter)
	r.start(voter)
	r.awaitProcess(voter)
	if heal(); !held {
		return ""
	}
	return fmt.Sprintf("%s after %d syncs, with %s killed and %v behind", voter.Name, syncs, leader.Name, rig.Names(behind))
}

// rollBack starts a follower from a copy of its directory that is a second or two
// old. It must stop with the cure, or come back by itself as a new member.
func rollBack(r *round) string {
	leader := r.leader()
	if leader == nil {
		return ""
	}
	n := pick(r.random, without(r.members, leader))
	r.take(n)
	old := n.DataDir + ".old"
	n.Freeze()
	r.must(os.CopyFS(old, os.DirFS(n.DataDir)))
	n.Thaw()
	time.Sleep(between(r.random, time.Second, 2*time.Second))
	r.await(n.Name+" to store more than its copy has", func() error {
		_, err := r.served(n)
		return err
	})
	r.empty(n)
	r.must(errors.Join(os.RemoveAll(n.DataDir), os.Rename(old, n.DataDir)))
	r.settle(n)
	seen := n.Log()
	r.start(n)
	r.later(func() {
		r.await(n.Name+", on an old copy of its data, to serve or to say what to do", func() error {
			if !n.Running() {
				return nil
			}
			_, err := r.served(n)
			return errors.Join(err, n.Ready())
		})
		if !n.Running() {
			r.awaitExit(n, seen, oldCopyAdvice)
			r.wipe(n)
			r.start(n)
		}
	})
	return n.Name
}

// damageLog flips a bit of a value that the node has just stored.
func damageLog(r *round) string {
	n, bit := r.takeVictim(), r.random.Int()
	cell, err := r.served(n)
	if err != nil {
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
