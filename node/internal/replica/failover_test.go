package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const campaignLine = "starting an election"

// awaitWatches returns once each follower has its connection to the leader.
func (c *cluster) awaitWatches(leader *node) {
	for _, n := range c.others(leader) {
		wait.Until(c.t, n.name+" watches the leader", func() bool { return c.link(n, leader).watches.Load() > 0 })
	}
}

func TestACrashedLeaderIsReplacedWithoutATimeout(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, size)
			c.write("a")
			leader := c.settle()
			c.awaitWatches(leader)
			term := leader.Term()
			c.stop(leader)
			wait.Until(t, "an election has begun", func() bool { return c.others(leader)[0].Term() > term })
			c.unsettle()
			c.write("b")
			c.wantEntries("a", "b")
		})
	}
}

func TestTheBestLogCampaignsFirst(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader := c.settle()
	c.awaitWatches(leader)
	followers := c.others(leader)
	slices.SortFunc(followers, func(a, b *node) int { return strings.Compare(a.id, b.id) })
	behind, best := followers[0], followers[1] // a tie would go the other way
	c.link(leader, behind).set(refusing)
	wait.Until(t, "the link is cut", func() bool { return !leader.Progress(behind.id).Reachable })
	c.write("a")
	c.awaitWatches(leader)
	c.stop(leader)
	wait.Until(t, "an election has begun", func() bool { return strings.Contains(best.logs.String()+behind.logs.String(), campaignLine) })
	if strings.Contains(behind.logs.String(), "turn=1") || strings.Contains(best.logs.String(), "turn=2") {
		t.Error("the shorter log had the first turn")
	}
	c.unsettle()
	c.wantEntries("a")
}

func TestAMinorityThatIsRefusedDeposesNobody(t *testing.T) {
	t.Parallel()
	for size, refused := range map[int]int{3: 1, 5: 2} {
		t.Run(fmt.Sprint(refused, " of ", size), func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, size)
			leader := c.settle()
			c.awaitWatches(leader)
			followers := c.others(leader)
			polled := c.link(followers[0], followers[refused])
			before := polled.polls.Load()
			for _, n := range followers[:refused] {
				c.link(n, leader).set(refusing)
			}
			wait.Until(t, "the witness has asked three times", func() bool { return polled.polls.Load() >= before+3 })
			for _, n := range followers {
				if strings.Contains(n.logs.String(), campaignLine) {
					t.Errorf("%s campaigned", n.name)
				}
			}
		})
	}
}

func TestASilentLeaderIsReplacedAndFollowsOnceItIsHeard(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := startCluster(t, 3)
	old := c.write("a")
	c.setLinks(old, silent)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _ = old.Apply(ctx, []byte("lost"))
	c.write("b", old)
	c.setLinks(old, open)
	c.wantEntries("a", "b")
}

func TestRank(t *testing.T) {
	witnesses := []witness{
		{"long", raftstore.Position{Term: 1, Index: 99}},
		{"tie-b", raftstore.Position{Term: 2, Index: 5}},
		{"best", raftstore.Position{Term: 2, Index: 6}},
		{"tie-a", raftstore.Position{Term: 2, Index: 5}},
	}
	for want, id := range []string{"best", "tie-a", "tie-b", "long"} {
		if got := rank(id, slices.Clone(witnesses)); got != want {
			t.Errorf("rank(%s) = %d, want %d", id, got, want)
		}
	}
}
