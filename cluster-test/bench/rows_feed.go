package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
)

// feedRow stops the clock when the last change is delivered, not when it is
// acknowledged. So a feed that falls behind gains nothing by it.
func feedRow(t *trial) {
	m := measure{title: fmt.Sprintf("Changes/s delivered to a Kafka consumer, %d callers", t.callers)}
	f := t.startWithFeed(lingerForThroughput)
	s, consumer := t.connectToLeader(), t.consume(f, skim)
	var newest atomic.Uint64
	var next atomic.Int64
	write := func(ctx context.Context) error {
		revision, err := t.data.write(ctx, s, int(next.Add(1))%t.keys)
		for seen := newest.Load(); revision > seen && !newest.CompareAndSwap(seen, revision); {
			seen = newest.Load()
		}
		return err
	}
	t.saturate(t.callers, write) // the JVM needs more than the usual warm-up
	before := consumer.catchUp(s)
	for range t.turns(t.rounds) {
		b := t.saturate(t.callers, write)
		after := consumer.await(newest.Load())
		if delivered := after.changes - before.changes; delivered != b.done {
			t.Fatalf("%d writes were acknowledged, but %d changes were delivered", b.done, delivered)
		}
		lag := max(0, after.at.Sub(b.began.Add(b.took)))
		b.took, before = b.took+lag, after
		t.recordBurst(m, "change", b)
		t.record(measure{title: "↳ the consumer's lag at the end of a round", unit: "ms"}, millis(lag))
	}
}

func mirrorRow(t *trial) {
	m := measure{fmt.Sprintf("Write to mirror, p99, at %s writes/s", counted(t.rate)), "ms"}
	f := t.startWithFeed(lingerForLatency)
	s := t.connectToLeader()
	var replica *follower
	if c, ok := t.cluster.(tenureCluster); ok {
		replica = t.follow(c.openMirrors(f, 1)[0])
	} else {
		replica = t.consume(f, intoMap())
	}
	replica.catchUp(s)
	t.writeSteadily(s, t.rate)
	for range t.turns(t.rounds) {
		var delays []time.Duration
		for _, a := range t.writeSteadily(s, t.rate) {
			delays = append(delays, replica.await(a.revision).at.Sub(a.sent))
		}
		t.record(m, millis(quantile(delays, 0.99)))
		t.record(measure{title: "↳ median", unit: "ms"}, millis(quantile(delays, 0.5)))
	}
}

// intoMap is the least that could be called a mirror.
func intoMap() decoder {
	values := make(map[string][]byte)
	return func(record []byte) (uint64, error) {
		var event api.Event
		err := event.UnmarshalJSON(record)
		values[event.Key] = event.Value
		return event.Revision, err
	}
}

func feedCrashRow(t *trial) {
	m := measure{title: fmt.Sprintf("The feed resumes after kill -9 of the leader, at %s writes/s", counted(t.rate)), unit: "ms"}
	consumer := t.consume(t.startWithFeed(lingerForLatency), skim)
	for round := range t.turns(t.rounds) {
		leader, _ := t.cluster.leader()
		s := t.cluster.connect(leader)
		consumer.catchUp(s)
		s.close()
		var delivered arrival
		struck, first := t.failOver(round, crash, func(first ack) { delivered = consumer.await(first.revision) })
		t.record(m, millis(delivered.at.Sub(struck)))
		t.record(measure{title: "↳ writes alone", unit: "ms"}, millis(first.acked.Sub(struck)))
	}
}

// fanOutRow runs all of a side's rounds in one turn, since even idle mirrors
// would load the machine in the other's.
func fanOutRow(t *trial) {
	var open func(n int) []source
	if t.side == tenure {
		f := t.startWithFeed(0)
		open = func(n int) []source { return t.cluster.(tenureCluster).openMirrors(f, n) }
	} else {
		t.start("")
		open = func(n int) []source { return t.openWatchers(n, everyKey) }
	}
	s := t.connectToLeader()

	var followers []*follower
	var costs []float64
	for _, n := range []int{1, t.mirrors} {
		for _, next := range open(n - len(followers)) {
			followers = append(followers, t.follow(next))
		}
		m := measure{title: fmt.Sprintf("CPU per write, three nodes, at %d writes/s; mirrors (etcd: watchers): %s", t.fanOutRate, counted(n)), unit: "µs"}
		t.cpuPerWrite(s, followers) // a warm-up
		for range t.rounds {
			t.record(m, t.cpuPerWrite(s, followers))
		}
		costs = append(costs, median(t.result.samples[m]))
	}
	t.record(measure{fmt.Sprintf("↳ with %s against with 1", counted(t.mirrors)), "×"}, costs[1]/costs[0])
}

// cpuPerWrite runs a round, which ends when every follower has the last write.
func (t *trial) cpuPerWrite(s store, followers []*follower) float64 {
	before := t.nodeCPU()
	acks := t.writeSteadily(s, t.fanOutRate)
	var newest uint64
	for _, a := range acks {
		newest = max(newest, a.revision)
	}
	for _, f := range followers {
		f.await(newest)
	}
	return micros(t.nodeCPU()-before) / float64(len(acks))
}

func (t *trial) writeSteadily(s store, rate int) []ack {
	writes := t.startStream(s, rate, 0)
	time.Sleep(t.duration)
	acks, err := writes.stop()
	t.must(err)
	return acks
}
