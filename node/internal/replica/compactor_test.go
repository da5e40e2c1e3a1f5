package replica

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestAFollowerCatchesUpBySnapshotAndThenLeads(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3)
	c.configure = func(cfg *Config) { cfg.SnapshotBytes, cfg.TrailingLogs = 1, 1 }
	c.start(c.nodes...)
	away := c.others(c.write("first"))[0]
	c.stop(away)
	want := []string{"first"}
	for _, n := range c.others(away) {
		wait.Until(t, n.name+" has truncated its log", func() bool {
			want = append(want, fmt.Sprint(len(want)))
			c.write(want[len(want)-1])
			return must(n.store.Log.FirstIndex()) > 20
		})
	}
	c.start(away)
	c.wantEntries(want...)
	if away.fsm.restores == 0 {
		t.Error("it caught up without a snapshot")
	}
	wait.Until(t, "it leads", func() bool {
		leader := c.write("last")
		if leader != away && leader.Progress(away.id).Match == leader.raft.LastIndex() {
			_, changed := leader.Leader()
			leader.transport.askToCampaign(away.id)
			select {
			case <-changed:
			case <-time.After(electionTimeout):
			}
		}
		return leader == away
	})
	c.stop(away)
	c.start(away)
	c.wantEntries(append(want, "last")...)
}

func TestTheLogIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	const entryBytes, snapshotBytes = 64 << 10, 256 << 10
	c := newCluster(t, 1, 1)
	c.configure = func(cfg *Config) { cfg.SnapshotBytes = snapshotBytes }
	c.start(c.nodes...)
	n := c.write("small")
	if ctxtime.Sleep(t.Context(), 2*compactorPoll); n.SnapshotIndex() != 0 {
		t.Error("a snapshot was taken early")
	}
	for range 40 {
		c.write(strings.Repeat("x", entryBytes))
	}
	wait.Until(t, "the log is short, although TrailingLogs is not", func() bool {
		return n.store.Log.NewestWithin(1<<40)*entryBytes <= 2*snapshotBytes
	})
}

func TestALargeSnapshotIsTakenLessOften(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.configure = func(cfg *Config) { cfg.SnapshotBytes = 1 }
	n := c.nodes[0]
	if err := c.tryStart(n, &journal{entries: slices.Repeat([]string{"sixteen bytes..."}, 4<<10)}); err != nil {
		t.Fatal(err)
	}
	c.write("a")
	wait.Until(t, "there is a snapshot", func() bool { return n.SnapshotIndex() > 0 })
	first := n.SnapshotIndex()
	c.write(strings.Repeat("x", 32<<10))
	if ctxtime.Sleep(t.Context(), 3*compactorPoll); n.SnapshotIndex() != first {
		t.Error("a snapshot of 68 KiB was taken again after 32 KiB")
	}
	c.write(strings.Repeat("x", 40<<10))
	wait.Until(t, "there is a second snapshot", func() bool { return n.SnapshotIndex() > first })
}

func TestHowMuchLogFollowsASnapshot(t *testing.T) {
	c := compactor{bytes: 64}
	for size, want := range map[int64]int64{0: 64, 16: 64, 32: 128, 64: 256, 200: 256, 1000: 1000} {
		if got := c.enough(size); got != want {
			t.Errorf("after a snapshot of %d: %d, want %d", size, got, want)
		}
	}
}
