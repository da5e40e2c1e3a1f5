package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/testutil/wait"
)

func idleRow(t *trial) {
	m := measure{"CPU of the busiest node when idle, with the feed on, of one core", "%"}
	t.startWithFeed(lingerForLatency)
	for range t.turns(t.rounds) {
		var before [clusterSize]time.Duration
		for node := range before {
			before[node] = t.cpu(t.cluster.process(node).Pid())
		}
		time.Sleep(t.duration)
		var busiest time.Duration
		for node := range before {
			busiest = max(busiest, t.cpu(t.cluster.process(node).Pid())-before[node])
		}
		t.record(m, 100*busiest.Seconds()/t.duration.Seconds())
	}
}

// largeRow keeps writing the largest values until the leader has made some snapshots.
func largeRow(t *trial) {
	const callers = 16
	snapshots := min(t.rounds, slowRounds)
	t.start("")
	c := t.cluster.(tenureCluster)
	leader, term := c.leader()
	s := c.connect(leader, (leader+1)%clusterSize, (leader+2)%clusterSize)
	t.Cleanup(s.close)
	t.fill(s, t.manyKeys)

	b := t.meter(func() int {
		writers := t.startCrowd(callers, largeWrite(s))
		for range snapshots {
			previous := c.status(leader).SnapshotIndex
			wait.For(t, "a snapshot", func() error {
				return wait.Equal(writers.failed.Load() || c.status(leader).SnapshotIndex > previous, true)
			})
		}
		done, err := writers.stop()
		t.must(err)
		return done
	})
	t.recordElections(fmt.Sprintf("under 512 KiB writes, at %s keys; snapshots: %d", counted(t.manyKeys), snapshots), term)
	t.record(measure{title: fmt.Sprintf("↳ writes/s, %d callers", callers)}, b.rate())
}

func (t *trial) recordElections(when string, since uint64) {
	_, term := t.cluster.leader()
	t.record(measure{title: "Elections " + when}, float64(term-since))
}

// overloadRow offers more bytes than a node admits, and then twice as many.
func overloadRow(t *trial) {
	t.start("")
	c := t.cluster.(tenureCluster)
	_, term := c.leader()
	for _, connections := range []int{t.overloadConnections / 2, t.overloadConnections} {
		f := flood{put: c.plainPut(connections), data: newDataset(floodValueBytes)}
		callers := t.startCrowd(connections, f.offer)
		peak := t.peakFootprint(time.Duration(t.rounds) * t.duration / 2)
		_, err := callers.stop()
		t.must(err)

		title := func(what string) string { return fmt.Sprintf("↳ %s, at %s connections", what, counted(connections)) }
		t.record(measure{title: fmt.Sprintf("Writes of 128 KiB answered `overloaded`, at %s connections", counted(connections))}, float64(len(f.refusals)))
		if len(f.refusals) > 0 {
			t.record(measure{title: title("median time to that answer"), unit: "ms"}, millis(quantile(f.refusals, 0.5)))
			t.record(measure{title: title("p99"), unit: "ms"}, millis(quantile(f.refusals, 0.99)))
		}
		t.record(measure{title: title("acknowledged")}, float64(f.acknowledged))
		t.record(measure{title: title("ended in any other way")}, float64(f.failed))
		t.record(measure{title: title("peak memory without mapped files"), unit: "MiB"}, peak.anonymous)
		if f.failed > 0 {
			t.Logf("%d writes failed, the last with: %s", f.failed, f.lastFailure)
		}
	}
	t.recordElections("under overload", term)
}

const floodValueBytes = 128 << 10

// A flood is plain HTTP writes, by callers that wait as a refusal tells them to.
type flood struct {
	put  func(ctx context.Context, key string, value []byte) (status int, err error)
	data dataset

	mu                   sync.Mutex
	refusals             []time.Duration
	acknowledged, failed int
	lastFailure          string
}

func (f *flood) offer(ctx context.Context) error {
	const keys, retryAfter = 16, time.Second
	n, began := rand.IntN(keys), time.Now()
	status, err := f.put(ctx, f.data.key(n), f.data.value(n))
	f.note(status, err, time.Since(began))
	if status != http.StatusOK {
		time.Sleep(retryAfter)
	}
	return ctx.Err()
}

func (f *flood) note(status int, err error, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch status {
	case http.StatusOK:
		f.acknowledged++
	case http.StatusTooManyRequests:
		f.refusals = append(f.refusals, took)
	default:
		f.failed++
		f.lastFailure = fmt.Sprintf("status %d, error %v", status, err)
	}
}

// soakRow gives each side one long turn. A figure has levelled off if its peak
// in the last third is within a tenth of that in the middle third.
func soakRow(t *trial) {
	const thirds, stepsPerThird = 3, 6
	// About as many overwrites as Tenure's 64 MiB of history hold, each with its old and new value.
	history := 64 << 20 / (2*t.valueBytes + 320)
	s := t.startFilled(t.manyKeys)
	var peaks [thirds]footprint
	b := t.meter(func() int {
		writers := t.startCrowd(t.callers, t.data.overwrite(s, t.manyKeys))
		for step := range thirds * stepsPerThird {
			peak := t.peakFootprint(t.soak / (thirds * stepsPerThird))
			peaks[step/stepsPerThird] = peaks[step/stepsPerThird].max(peak)
			t.Logf("%s: %s writes; peaks of %.0f MiB in memory and %.0f MiB on disk", t.side, counted(int(writers.done.Load())), peak.resident, peak.disk)
			if e, ok := s.(*etcdStore); ok {
				t.must(e.compact(history))
			}
		}
		done, err := writers.stop()
		t.must(err)
		return done
	})
	t.record(measure{title: fmt.Sprintf("Overwrites/s for %v, at %s keys", t.soak, counted(t.manyKeys))}, b.rate())
	middle, last := peaks[1], peaks[2]
	t.record(measure{"Memory per node, the peak of the last third", "MiB"}, last.resident)
	t.record(measure{title: "↳ without mapped files", unit: "MiB"}, last.anonymous)
	t.record(measure{"↳ memory, against the middle third", "×"}, last.resident/middle.resident)
	t.record(measure{title: "Disk per node, the peak of the last third", unit: "MiB"}, last.disk)
	t.record(measure{"↳ disk, against the middle third", "×"}, last.disk/middle.disk)
}
