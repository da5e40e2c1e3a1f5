package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A fault takes a leader away. Once strike returns, the leader does nothing more.
type fault struct{ strike, mend func(*rig.Process) }

var (
	crash = fault{
		strike: func(p *rig.Process) { p.Signal(syscall.SIGKILL) },
		mend:   func(p *rig.Process) { p.Wait(); p.Start() },
	}
	freeze = fault{(*rig.Process).Freeze, (*rig.Process).Thaw}
)

func crashRow(t *trial) {
	t.measureFailover(crash, measure{fmt.Sprintf("Writes resume after kill -9 of the leader, at %s writes/s", counted(t.rate)), "ms"})
}

func freezeRow(t *trial) {
	t.measureFailover(freeze, measure{fmt.Sprintf("Writes resume after SIGSTOP of the leader, at %s writes/s", counted(t.rate)), "ms"})
}

func (t *trial) measureFailover(f fault, m measure) {
	t.start("")
	for round := range t.turns(t.rounds) {
		struck, first := t.failOver(round, f, func(ack) {})
		t.record(m, millis(first.acked.Sub(struck)))
	}
}

// failOver strikes the leader under a stream of writes, and returns the first
// write to be acknowledged of those sent afterwards. The stream runs, and the
// old leader stays away, until linger returns.
func (t *trial) failOver(round int, f fault, linger func(first ack)) (struck time.Time, first ack) {
	const keysPerRound = 1_000_000 // each write has a new key, so a lost one shows
	leader, _ := t.cluster.leader()
	// Tenure's client starts at the leader, and so has to move. etcd's uses all three in turn.
	s := t.cluster.connect(leader, (leader+1)%clusterSize, (leader+2)%clusterSize)
	defer s.close()
	writes := t.startStream(s, t.rate, round*keysPerRound)
	t.awaitWrite(writes, time.Now())
	// The random part keeps the strike out of step with the heartbeats.
	time.Sleep(t.duration/4 + rand.N(100*time.Millisecond))

	struck = time.Now()
	f.strike(t.cluster.process(leader))
	first = t.awaitWrite(writes, time.Now())
	linger(first)

	writes.abandon()
	acks, _ := writes.stop() // a write that meets a failover may fail
	f.mend(t.cluster.process(leader))
	t.checkStored(acks)
	return struck, first
}

func (t *trial) awaitWrite(writes *stream, sentAfter time.Time) (first ack) {
	wait.For(t, "a write to be acknowledged", func() error {
		var ok bool
		if first, ok = writes.firstSentAfter(sentAfter); !ok {
			return errors.New("none has been")
		}
		return nil
	})
	return first
}

func (t *trial) checkStored(acks []ack) {
	leader, _ := t.cluster.leader()
	s := t.cluster.connect(leader)
	defer s.close()
	ctx, cancel := patiently()
	defer cancel()
	var readers errgroup.Group
	readers.SetLimit(t.callers)
	for _, a := range acks {
		readers.Go(func() error { return t.data.read(ctx, s, a.key) })
	}
	if err := readers.Wait(); err != nil {
		t.Fatalf("read an acknowledged write back: %v", err)
	}
}
