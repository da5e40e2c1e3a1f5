package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const (
	// growth is how many times larger the large store is than the small one.
	growth = 10
	// slowRounds is the most rounds of a measure whose rounds grow with the data.
	slowRounds = 3
)

// A scaling is one measure, taken in the small store and then in the large one.
type scaling struct{ title, unit string }

func (s scaling) at(keys int) measure {
	return measure{title: fmt.Sprintf("%s, at %s keys", s.title, counted(keys)), unit: s.unit}
}

func (t *trial) sizes() []int { return []int{t.manyKeys / growth, t.manyKeys} }

// recordGrowth shows whether a measure grows faster than the data.
func (t *trial) recordGrowth(s scaling) {
	small, large := median(t.result.samples[s.at(t.sizes()[0])]), median(t.result.samples[s.at(t.manyKeys)])
	t.record(measure{fmt.Sprintf("%s, with %d times the keys", s.title, growth), "×"}, large/small)
}

func scaleRow(t *trial) {
	rate, restart := scaling{title: "Writes/s"}, scaling{"A follower's restart", "ms"}
	t.start("")
	for _, keys := range t.sizes() {
		s := t.connectToLeader()
		if e, ok := s.(*etcdStore); ok {
			t.must(e.compact(0)) // or the small store's history would count against the large one
		}
		t.fill(s, keys)
		memory := scaling{"Memory per node after overwrites", "MiB"}.at(keys)
		for range t.turns(t.rounds) {
			t.record(rate.at(keys), t.saturateWrites(s, t.callers, t.data.overwrite(s, keys)).rate())
			f := t.footprint()
			t.record(memory, f.resident)
			t.record(scaling{"↳ without mapped files", "MiB"}.at(keys), f.anonymous)
		}
		for range t.turns(min(t.rounds, slowRounds)) {
			t.record(restart.at(keys), millis(t.restartFollower(keys-1)))
		}
	}
	t.recordGrowth(restart)
}

// restartFollower times a start after kill -9, up to a linearizable read through that node.
func (t *trial) restartFollower(key int) time.Duration {
	leader, _ := t.cluster.leader()
	node := (leader + 1) % clusterSize
	t.cluster.process(node).Kill()
	began := time.Now()
	t.cluster.process(node).Start()
	// A client that is refused backs off, for longer than a restart may take.
	for listening(t.cluster.url(node)) != nil && time.Since(began) < wait.Patience {
		time.Sleep(2 * time.Millisecond)
	}
	s := t.cluster.connect(node)
	defer s.close()
	wait.For(t, "a read through the restarted node", func() error {
		ctx, cancel := patiently()
		defer cancel()
		return t.data.read(ctx, s, key)
	})
	return time.Since(began)
}

// snapshotRow has no counterpart in etcd, whose state is on disk all along.
func snapshotRow(t *trial) {
	length, stall := scaling{"The leader's snapshot", "ms"}, scaling{"The worst write during snapshots", "ms"}
	t.start("")
	c, s := t.cluster.(tenureCluster), t.connectToLeader()
	for _, keys := range t.sizes() {
		t.fill(s, keys)
		for range t.turns(min(t.rounds, slowRounds)) {
			took, worst := c.timeSnapshot(s)
			t.record(length.at(keys), millis(took))
			t.record(stall.at(keys), millis(worst))
		}
	}
	t.recordGrowth(length)
	t.recordGrowth(stall)
}

// timeSnapshot brings a snapshot on with large writes. From when the leader
// begins it until every node has finished, only a steady stream runs.
func (c tenureCluster) timeSnapshot(s store) (took, worst time.Duration) {
	t := c.t
	leader, _ := c.leader()
	await := func(what string, done func() bool) time.Time {
		for deadline := time.Now().Add(longPatience); !done(); time.Sleep(2 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("waited %v for %s", longPatience, what)
			}
		}
		return time.Now()
	}
	allDone := func() bool { return !c.snapshotting(0) && !c.snapshotting(1) && !c.snapshotting(2) }
	await("earlier snapshots to end", allDone)
	previous := c.status(leader).SnapshotIndex

	large := t.startCrowd(2, largeWrite(s))
	began := await("a snapshot to begin", func() bool { return c.snapshotting(leader) || large.failed.Load() })
	large.stopping.Store(true)
	writes := t.startStream(s, t.rate, 0)
	took = await("the snapshot to end", func() bool { return !c.snapshotting(leader) }).Sub(began)
	await("the followers' snapshots to end", allDone)
	time.Sleep(max(took, t.duration)) // The nodes go on to free the old snapshot, and the log.
	acks, err := writes.stop()
	t.must(err)
	_, err = large.stop()
	t.must(err)
	wait.For(t, "the leader to report its snapshot", func() error { return wait.Equal(c.status(leader).SnapshotIndex > previous, true) })
	for _, a := range acks {
		worst = max(worst, a.acked.Sub(a.sent))
	}
	return took, worst
}

// snapshotting looks for the directory in which Raft keeps an unfinished snapshot.
func (c tenureCluster) snapshotting(node int) bool {
	unfinished, err := filepath.Glob(filepath.Join(c.dataDir(node), "snapshots", "*.tmp"))
	c.t.must(err)
	return len(unfinished) > 0
}

// largeWrite is an operation that gives the first key a value of the largest size.
func largeWrite(s store) operation {
	large := newDataset(api.MaxValueBytes)
	return func(ctx context.Context) error {
		_, err := large.write(ctx, s, 0)
		return err
	}
}
