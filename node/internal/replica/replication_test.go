package replica

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// startWithLoneNonvoter returns a settled leader of three voters, and a non-voter that only it can reach.
func startWithLoneNonvoter(t *testing.T) (c *cluster, leader, nonvoter *node) {
	c = newCluster(t, 4, 3)
	c.start(c.nodes...)
	nonvoter = c.nodes[3]
	c.onLeader(func(ctx context.Context, n *node) error { return n.AddNonvoter(ctx, nonvoter.id) })
	c.write("a")
	leader = c.settle()
	for _, n := range c.others(leader, nonvoter) {
		c.link(n, nonvoter).set(refusing)
	}
	wait.For(t, "the non-voter", func() error { return leader.AwaitCaughtUp(t.Context(), nonvoter.id) })
	return c, leader, nonvoter
}

func (c *cluster) setLinksBetween(n *node, others []*node, mode linkMode) {
	for _, other := range others {
		c.link(n, other).set(mode)
		c.link(other, n).set(mode)
	}
}

// Each of the two calls is what a goroutine does that was paused while its term ended.
func TestADeposedLeaderCommitsNothingOnAFollower(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c, old, nonvoter := startWithLoneNonvoter(t)
	term, dead, voters := old.Term(), old.raft.LastIndex()+1, c.others(old, nonvoter)
	c.setLinksBetween(old, voters, silent)
	if _, err := old.Apply(t.Context(), []byte("dead")); err == nil || errors.Is(err, ErrNotLeader) {
		t.Fatalf("Apply without a majority = %v", err)
	}
	wait.Until(t, "the follower has the entry", func() bool { return nonvoter.raft.LastIndex() == dead })
	c.unsettle()
	old.setTimeout(patience)
	c.write("b", old)
	c.setLinksBetween(old, voters, open)
	wait.Until(t, "the old leader knows its successor's commit", func() bool { return old.CommitIndex() >= dead })

	old.transport.announce()
	err := old.transport.AppendEntries(raft.ServerID(nonvoter.id), "", &raft.AppendEntriesRequest{
		RPCHeader: old.transport.header(), Term: term, PrevLogEntry: dead, PrevLogTerm: term, LeaderCommitIndex: old.CommitIndex(),
	}, new(raft.AppendEntriesResponse))
	wait.Until(t, "the calls have ended", func() (ended bool) {
		old.transport.followers.update(nonvoter.id, term, func(f *follower) { ended = f.calls == 0 })
		return ended
	})
	if !errors.Is(err, ErrNotLeader) || nonvoter.CommitIndex() >= dead || slices.Contains(nonvoter.fsm.read(), "dead") {
		t.Errorf("the append = %v; the follower has committed up to %d, and %d never was", err, nonvoter.CommitIndex(), dead)
	}
}

func TestAFollowerFromAnOldCopyIsNoticedAndOneThatRestartsIsNot(t *testing.T) {
	t.Parallel()
	c, leader, follower := startWithNonvoter(t)
	c.stop(follower)
	backup := t.TempDir()
	if err := os.CopyFS(backup, os.DirFS(follower.path)); err != nil {
		t.Fatal(err)
	}
	c.write("b")
	c.start(follower)
	if err := leader.AwaitCaughtUp(t.Context(), follower.id); err != nil {
		t.Fatalf("after a restart: %v", err)
	}

	c.stop(follower)
	follower.path = backup
	c.start(follower)
	ctx, cancel := context.WithTimeout(t.Context(), patience/4)
	defer cancel()
	if err := leader.AwaitCaughtUp(ctx, follower.id); !errors.Is(err, ErrRolledBack) || !leader.RolledBack(follower.id) {
		t.Fatalf("from an old copy: %v", err)
	}
	wait.Until(t, "it counts as unreachable", func() bool { return !leader.Progress(follower.id).Reachable })
}
