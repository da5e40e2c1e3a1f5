package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestWritesResumeWhenTheLeaderFreezesWhileItSendsASnapshot(t *testing.T) {
	tier.Alone(t)
	o := observe(t, rig.Config{Flags: []string{"--snapshot-bytes", "8000000", "--trailing-logs", "16"}})
	leader, behind, other := o.roles()
	behind.Stop()
	value := strings.Repeat("x", 500_000)
	for i := 0; ; i++ {
		o.must(leader, "PUT", fmt.Sprint("/v1/kv/filler/", i%120), value)
		// Far more than the sockets can buffer.
		files, _ := filepath.Glob(filepath.Join(leader.DataDir, "snapshots/*[0-9]/state.bin"))
		if info, err := os.Stat(strings.Join(files, "")); err == nil && info.Size() > 60<<20 {
			break
		}
	}
	leader = o.Leader(leader, other)
	other = o.Except(leader, behind)[0]

	behind.Start()
	for deadline := time.Now().Add(wait.Patience); ; time.Sleep(time.Millisecond) { // A backoff would miss the transfer.
		if files, _ := filepath.Glob(filepath.Join(behind.DataDir, "snapshots/*.tmp")); len(files) > 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("no snapshot was sent")
		}
	}
	leader.Freeze()
	frozen := time.Now()
	o.awaitWritable(other)
	if took := time.Since(frozen); took > 5*time.Second {
		t.Errorf("writes resumed after %v", took)
	} else {
		t.Logf("writes resumed after %v", took)
	}
	wait.For(t, "the abandoned snapshot to be deleted", func() error {
		files, _ := filepath.Glob(filepath.Join(behind.DataDir, "snapshots/*.tmp"))
		return wait.Equal(len(files), 0)
	})
	leader.Thaw()
}

// keepOldCopy copies a node's directory, and has the node acknowledge one more
// write. The function that it returns puts the copy back, once the node is dead.
func (o observer) keepOldCopy(n, leader *rig.Node) (restore func()) {
	n.Stop()
	old := n.DataDir + "-old"
	check(o.t, os.CopyFS(old, os.DirFS(n.DataDir)))
	n.Start()
	n.WaitReady()
	o.must(leader, "PUT", "/v1/kv/since", "the copy")
	o.must(n, "GET", "/v1/kv/since", "")
	return func() {
		check(o.t, os.RemoveAll(n.DataDir))
		check(o.t, os.Rename(old, n.DataDir))
	}
}

// startOldCopy brings a follower back from an old copy, under the leader that had its last acknowledgement.
// It returns once that node has ended, with the revision from before it started.
func (o observer) startOldCopy() (leader, rolledBack, other *rig.Node, revision uint64) {
	status := func() api.Status {
		status, err := leader.Status()
		check(o.t, err)
		return status
	}
	for range 5 { // A stall of the machine can bring an election, whose winner just sends the node what it lacks.
		leader, rolledBack, other = o.roles()
		term := status().Term
		restore := o.keepOldCopy(rolledBack, leader)
		rolledBack.Kill()
		restore()
		o.awaitMember(leader, rolledBack.Name, unreachableVoter)
		o.register(leader, "e", rolledBack.Name)
		revision = status().Revision
		rolledBack.Start()
		wait.Until(o.t, "the node to end", func() bool {
			return !rolledBack.Running() || status().Term != term && rolledBack.Ready() == nil
		})
		if !rolledBack.Running() {
			return leader, rolledBack, other, revision
		}
		o.must(leader, "DELETE", "/v1/entities/device/e/candidates/"+rolledBack.Name, "")
	}
	o.t.Fatal("there was an election each time")
	return nil, nil, nil, 0
}

func TestAFollowerFromAnOldCopyStopsWithTheCure(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	leader, rolledBack, other, revision := o.startOldCopy()
	const cure = "it is an old copy, or its disk has lost them. To replace this node from the others: stop it, empty the data directory"
	o.wantLastWords(rolledBack, cure)
	t.Log("a leader that has not seen it for itself does not get it back either")
	leader.Stop()
	leader.Start()
	leader.WaitReady()
	rolledBack.Start()
	o.wantLastWords(rolledBack, cure)
	if verdicts := o.verdicts(other, rolledBack.Name, revision); strings.Contains(verdicts, string(api.Alive)) {
		t.Errorf("it has been %s", verdicts)
	}
	o.awaitEntity(other, "e", "- [%s?]", rolledBack.Name)

	rolledBack.Wipe()
	rolledBack.Start()
	o.awaitMember(other, rolledBack.Name, aliveVoter)
	leader.Kill()
	o.awaitWritable(rolledBack)
}

// A leader that was elected later cannot tell an old copy from a node that was away.
func TestANodeIsNotAliveUntilItHasCaughtUp(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Faults: true})
	first, returning, other := o.roles()
	restore := o.keepOldCopy(returning, first)
	returning.Kill()
	restore()
	first.Stop()
	first.Start()
	first.WaitReady()
	o.awaitMember(other, returning.Name, unreachableVoter)
	o.register(other, "e", returning.Name)

	t.Log("it can call the others, and they cannot send it the log")
	// It is the listener that moves. Were it the advertised address, the leader would use the old one until it heard of the new.
	advertised := returning.Listen.Raft
	returning.Listen.Raft = rig.Addr(t)
	returning.Start()
	returning.WaitLog("has not caught up with the leader's log yet")
	o.awaitMember(other, returning.Name, unreachableVoter)
	o.awaitEntity(other, "e", "- [%s?]", returning.Name)

	returning.Kill()
	returning.Listen.Raft = advertised
	returning.Start()
	o.awaitEntity(other, "e", "%s [%[1]s]", returning.Name)
	first.Kill()
	o.awaitWritable(returning)
	check(t, wait.Equal(string(o.must(returning, "GET", "/v1/kv/since", "").Body), "the copy"))
}

func TestALeaderThatIsCutOffServesNoRead(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Faults: true})
	leader, follower, _ := o.roles()
	o.must(leader, "PUT", "/v1/kv/k", "old")
	o.must(leader, "GET", "/v1/kv/k", "")
	o.Net.Isolate(faultnet.AllPlanes, leader.Name)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if reply, err := leader.DoContext(ctx, "GET", "/v1/kv/k", ""); err == nil {
		t.Errorf("it answered %q", reply.Body)
	}
	o.awaitWritable(follower)
}

// Raft counts any reply as contact, however late, so a busy leader can keep its place.
func TestALeaderOnASlowLinkGivesWay(t *testing.T) {
	tier.Alone(t)
	o := observe(t, rig.Config{Nodes: 5, Faults: true})
	leader, follower, _ := o.roles()
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer cancel()
	writing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			writing.Go(func() { _, _ = leader.DoContext(ctx, "PUT", "/v1/kv/k", "v") })
		}
	})
	links := []faultnet.Link{
		{Plane: faultnet.Raft, From: leader.Name, To: faultnet.Anyone}, {Plane: faultnet.Raft, From: faultnet.Anyone, To: leader.Name},
	}
	// A tolerable delay first, under which heartbeats and appends fall out of step.
	o.Net.Delay(150*time.Millisecond, links...)
	for range 3 {
		o.must(follower, "PUT", "/v1/kv/k", "v")
	}
	o.Net.Delay(130*time.Millisecond, links...)
	began := time.Now()
	wait.Within(t, 5*time.Second, "another leader", func() error {
		status, err := follower.Status()
		return errors.Join(err, wait.Equal(status.Leader != "" && status.Leader != leader.Name, true))
	})
	t.Logf("it gave way after %v", time.Since(began))
}

func TestReadsAndRenewalsWriteNothing(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	o.must(o.Leader(), "PUT", "/v1/kv/k", "v")
	commitIndex := func() string {
		return regexp.MustCompile(`(?m)^tenure_raft_commit_index .*`).FindString(string(o.must(o.Leader(), "GET", "/metrics", "").Body))
	}
	wait.Within(t, 20*time.Second, "a second of reads with no entry", func() error {
		before := commitIndex()
		if before == "" {
			t.Fatal("there is no such metric")
		}
		for began := time.Now(); time.Since(began) < time.Second; { // Each member renews twice in that time.
			for _, n := range o.Nodes {
				o.must(n, "GET", "/v1/kv/k", "")
			}
		}
		return wait.Equal(commitIndex(), before)
	})
}
