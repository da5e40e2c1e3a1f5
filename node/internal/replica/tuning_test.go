package replica

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestVotersWithSlowDisksStillElectALeader(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := startCluster(t, 3)
	old := c.write("a")
	c.converge()
	for _, n := range c.nodes {
		n.disk.Store(new(func() error { time.Sleep(300 * time.Millisecond); return nil }))
	}
	c.stop(old)
	c.write("b")
	c.wantEntries("a", "b")
	for _, n := range c.others(old) {
		wait.Until(t, n.name+" has the usual timeout again", func() bool {
			return n.raft.ReloadableConfig().ElectionTimeout == electionTimeout
		})
	}
}

func TestTheOnlyNodeThatCanWinDoesSoOnASlowDisk(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := startCluster(t, 3)
	old := c.write("a")
	c.converge()
	// Raft saves a candidate's own vote before it asks the voters that sort after it.
	rest := c.others(old)
	slices.SortFunc(rest, func(a, b *node) int { return strings.Compare(a.id, b.id) })
	slow, behind := rest[0], rest[1]
	c.stop(behind)
	c.write("b", behind)
	c.stop(old)
	c.stop(slow)
	slow.disk.Store(new(func() error { time.Sleep(400 * time.Millisecond); return nil }))
	c.start(slow, behind)
	c.write("c")
	c.wantEntries("a", "b", "c")
}

func TestACandidatesTimeoutAtMostDoublesInATerm(t *testing.T) {
	const ms = time.Millisecond
	var p voteWait
	timeout := 500 * ms
	for _, vote := range []struct {
		term       uint64
		took, want time.Duration
	}{
		{1, 10 * ms, 500 * ms},
		{1, time.Minute, 1000 * ms},
		{1, time.Minute, 1000 * ms},
		{2, 10 * ms, 1000 * ms},
		{2, 700 * ms, 1400 * ms},
		{3, time.Minute, 2800 * ms},
		{4, time.Minute, 5000 * ms},
	} {
		if timeout = p.after(timeout, vote.term, vote.took); timeout != vote.want {
			t.Fatalf("after a vote of %v in term %d the timeout is %v, want %v", vote.took, vote.term, timeout, vote.want)
		}
	}
}
