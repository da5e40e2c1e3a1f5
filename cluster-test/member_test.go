package clustertest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// member runs a "tenure member" command.
func (o observer) member(args ...string) rig.Result {
	o.t.Helper()
	return rig.Exec(o.t, "", o.CLI(append([]string{"member", "--timeout", "60s"}, args...)...)...)
}

func (o observer) mustMember(args ...string) string {
	o.t.Helper()
	result := o.member(args...)
	if result.Status != 0 {
		o.t.Fatalf("tenure member %q: %s", args, result.Stderr)
	}
	return result.Stdout
}

// wantLastWords waits for a node to stop by itself, with a failure that says this.
func (o observer) wantLastWords(n *rig.Node, words string) {
	o.t.Helper()
	status := n.Wait()
	log := strings.TrimSpace(n.Log())
	if last := log[strings.LastIndex(log, "\n")+1:]; status != 1 || !strings.Contains(last, words) {
		o.t.Errorf("%s exited with status %d and %q; want 1 and %q", n.Name, status, last, words)
	}
}

func TestAPartitionHealsAfterGossipHasForgottenTheOtherSide(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Faults: true})
	away, stays, _ := o.roles()
	o.register(stays, "e", away.Name)

	heal := o.Net.Isolate(faultnet.AllPlanes, away.Name)
	o.awaitEntity(stays, "e", "- [%s?]", away.Name)
	o.must(stays, "PUT", "/v1/kv/meanwhile", "written")
	// Memberlist forgets a node 30 s after finding it dead, which takes longest on the lone side.
	time.Sleep(40 * time.Second)
	o.awaitMember(stays, away.Name, unreachableVoter)

	heal()
	o.awaitMember(stays, away.Name, aliveVoter)
	o.awaitEntity(away, "e", "%s [%[1]s]", away.Name)
	check(t, wait.Equal(string(o.must(away, "GET", "/v1/kv/meanwhile", "").Body), "written"))
}

func TestNodesJoinARunningClusterAndAreGivenVotes(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	// With so short a log, the newcomers are caught up by a snapshot.
	o := observe(t, rig.Config{Flags: []string{"--snapshot-bytes", "65536", "--trailing-logs", "8"}})
	leader, follower, other := o.roles()
	o.must(leader, "PUT", "/v1/kv/old", "before they came")
	wait.For(t, "a snapshot", func() error {
		o.must(leader, "PUT", "/v1/kv/filler", strings.Repeat("x", 8<<10))
		status, _ := leader.Status()
		return wait.Equal(status.SnapshotIndex > 0, true)
	})
	n4, n5, n6 := o.Add(), o.Add(), o.Add("--non-voter")
	o.StartAll()
	wait.For(t, "all to be listed as alive", func() error {
		list := o.mustMember("list")
		for _, n := range o.Nodes {
			if row := fmt.Sprintf(`(?m)^%s +alive +%t +%s `, n.Name, n != n6, n.Endpoint); !regexp.MustCompile(row).MatchString(list) {
				return fmt.Errorf("no row matches %s:\n%s", row, list)
			}
		}
		return nil
	})
	check(t, wait.Equal(string(o.must(n5, "GET", "/v1/kv/old?consistency=stale", "").Body), "before they came"))
	o.register(n6, "e", "n6")
	o.awaitEntity(n6, "e", "n6 [n6]")

	t.Log("three of five voters are a majority, and the non-voter does not count")
	leader.Kill()
	follower.Kill()
	o.awaitWritable(n6)
	o.awaitMember(n4, "n6", aliveNonVoter)
	other.Kill()
	if _, err := n4.Do("PUT", "/v1/kv/minority", "x"); err == nil {
		t.Error("two voters and a non-voter took a write")
	}
}

func TestMembersLeaveOneByOneUntilTheLastMayNot(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Flags: []string{"--leave-on-exit"}})
	leader, second, last := o.roles()
	o.register(last, "e", leader.Name, second.Name, last.Name)
	e := o.awaitEntity(last, "e", "%s [%[1]s %s %s]", leader.Name, second.Name, last.Name)

	o.mustMember("leave", leader.Name)
	check(t, wait.Equal(leader.Wait(), 0))
	o.awaitMember(last, leader.Name, removedMember)
	o.wantLaterGrant(e, o.awaitEntity(last, "e", "%s [%[1]s %s]", second.Name, last.Name), api.ReasonStopped)

	second.Stop()
	o.awaitMember(last, second.Name, removedMember)
	e = o.awaitEntity(last, "e", "%s [%[1]s]", last.Name)
	o.awaitWritable(last)

	wantFailure(t, o.member("leave", last.Name), "only voter")
	wantFailure(t, o.member("remove", last.Name), "only voter")
	wantFailure(t, o.member("leave", "nobody"), "no member is named")
	wantFailure(t, o.member("remove", "nobody"), "no member is named")
	o.wantSameGrant(last, e)

	leader.Start()
	o.wantLastWords(leader, "removed from the cluster")
	last.Stop()
	o.Nodes = []*rig.Node{last}
	o.StartAll()
	o.awaitMember(last, last.Name, aliveVoter)
}

func TestARemovedNodeStopsAndNeverRejoins(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Nodes: 4, Faults: true})
	const removed = "removed from the cluster"
	leader, cutOff, stays := o.roles()
	o.register(stays, "e", leader.Name, stays.Name)
	e := o.awaitEntity(stays, "e", "%s [%[1]s %s]", leader.Name, stays.Name)

	t.Log("the leader is removed while it runs")
	o.mustMember("remove", leader.Name)
	o.wantLastWords(leader, removed)
	o.wantLaterGrant(e, o.awaitEntity(stays, "e", "%s [%[1]s]", stays.Name), api.ReasonRemoved)
	leader.Start()
	o.wantLastWords(leader, removed)
	o.awaitMember(stays, leader.Name, removedMember)

	t.Log("another is removed while it is cut off, and learns of it afterwards")
	heal := o.Net.Isolate(faultnet.AllPlanes, cutOff.Name)
	o.awaitMember(stays, cutOff.Name, unreachableVoter)
	o.must(stays, "DELETE", "/v1/members/"+cutOff.Name, "")
	heal()
	o.wantLastWords(cutOff, removed)
	o.awaitWritable(stays) // Two of four would be no majority.

	t.Log("with its data gone, it is a new member")
	leader.Wipe()
	leader.Start()
	o.awaitMember(stays, leader.Name, aliveVoter)
	o.awaitEntity(stays, "e", "%s [%[1]s]", stays.Name)
}

func TestARemovalThatWouldCostTheQuorumChangesNothing(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	leader, follower, dead := o.roles()
	o.register(leader, "of-leader", leader.Name, follower.Name)
	o.register(leader, "of-follower", follower.Name, leader.Name)
	grants := []api.Entity{
		o.awaitEntity(leader, "of-leader", "%s [%[1]s %s]", leader.Name, follower.Name),
		o.awaitEntity(leader, "of-follower", "%s [%[1]s %s]", follower.Name, leader.Name),
	}

	dead.Kill() // The first refusals come before gossip has noticed.
	for _, n := range []*rig.Node{follower, leader} {
		wantFailure(t, o.member("remove", n.Name), "quorum")
		wantFailure(t, o.member("leave", n.Name), "quorum")
		o.awaitMember(leader, n.Name, aliveVoter)
	}
	for _, grant := range grants {
		o.wantSameGrant(leader, grant)
	}
	o.awaitMember(leader, dead.Name, unreachableVoter)
	o.mustMember("remove", dead.Name)
	o.mustMember("leave", follower.Name)
	check(t, wait.Equal(follower.Wait(), 0))
	o.awaitWritable(leader)
}

func TestAWipedNodeReplacesItsNamesakeButARunningOneKeepsItsName(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	wiped, stays, other := o.roles()
	o.must(stays, "PUT", "/v1/kv/old", "kept")
	o.register(stays, "e", wiped.Name, stays.Name)
	e := o.awaitEntity(stays, "e", "%s [%[1]s %s]", wiped.Name, stays.Name)

	for _, name := range []string{wiped.Name, stays.Name} {
		duplicate := o.Add("--name", name)
		duplicate.Start()
		o.wantLastWords(duplicate, "belongs to a member that is still running")
	}
	o.must(stays, "POST", "/v1/workers", `{"name":"w"}`)
	wantFailure(t, o.member("remove", "w"), "no member is named")
	o.wantSameGrant(stays, e)

	wiped.Kill()
	former := wiped.DataDir + "-former"
	check(t, os.Rename(wiped.DataDir, former))
	wiped.Start() // It still has --bootstrap-expect, and must not form a cluster of its own.
	wiped.WaitReady()
	o.awaitMember(stays, wiped.Name, aliveVoter)
	o.wantLaterGrant(e, o.awaitEntity(stays, "e", "%s [%[1]s]", stays.Name), api.ReasonUnreachable)
	check(t, wait.Equal(string(o.must(wiped, "GET", "/v1/kv/old?consistency=stale", "").Body), "kept"))

	ghost := o.Add("--name", wiped.Name, "--data-dir", former)
	ghost.Start()
	o.wantLastWords(ghost, "removed from the cluster, or replaced")

	other.Kill()
	o.awaitWritable(wiped) // Had the old seat stayed, two of four would be no majority.
}
