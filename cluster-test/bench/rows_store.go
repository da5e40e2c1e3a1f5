package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

func writesRow(t *trial) {
	s := t.startFilled(t.keys)
	t.measureWrites(s, t.data.overwrite(s, t.keys),
		measure{title: fmt.Sprintf("Writes/s, Go client, %d callers", t.callers), target: target{kind: atLeast, bound: 5}})
}

// httpRow leaves etcd its gRPC client, since its JSON gateway only adds a step before that.
func httpRow(t *trial) {
	s := t.startFilled(t.keys)
	write := t.data.overwrite(s, t.keys)
	if c, ok := t.cluster.(tenureCluster); ok {
		put := c.plainPut(t.callers)
		write = func(ctx context.Context) error {
			n := rand.IntN(t.keys)
			status, err := put(ctx, t.data.key(n), t.data.value(n))
			if err == nil && status != http.StatusOK {
				return fmt.Errorf("a PUT was answered with status %d", status)
			}
			return err
		}
	}
	t.measureWrites(s, write, measure{
		title:  fmt.Sprintf("Writes/s, plain HTTP, one PUT a request, %d connections (etcd: gRPC)", t.callers),
		target: target{kind: atLeast, bound: 1.3},
	})
}

func (t *trial) measureWrites(s store, write operation, m measure) {
	t.warmUp(t.callers, write)
	for range t.turns(t.rounds) {
		t.recordBurst(m, "write", t.saturateWrites(s, t.callers, write))
	}
}

func readsRow(t *trial) {
	m := measure{title: fmt.Sprintf("Linearizable reads/s, Go client, %d callers", t.callers), target: target{kind: atLeast, bound: 4}}
	s := t.startFilled(t.keys)
	read := func(ctx context.Context) error { return t.data.read(ctx, s, rand.IntN(t.keys)) }
	t.warmUp(t.callers, read)
	for range t.turns(t.rounds) {
		t.recordBurst(m, "read", t.saturate(t.callers, read))
	}
}

func loneRow(t *trial) {
	s := t.startFilled(t.keys)
	write := t.data.overwrite(s, t.keys)
	t.warmUp(1, write)
	for range t.turns(t.rounds) {
		var latencies []time.Duration
		t.saturateWrites(s, 1, func(ctx context.Context) error {
			began := time.Now()
			err := write(ctx)
			latencies = append(latencies, time.Since(began))
			return err
		})
		t.record(measure{"A lone write's median latency", "ms", target{kind: atMost, bound: 1.4}}, millis(quantile(latencies, 0.5)))
		t.record(measure{title: "↳ p99", unit: "ms"}, millis(quantile(latencies, 0.99)))
	}
}

// startFilled starts a cluster that holds so many keys, and connects to its leader.
func (t *trial) startFilled(keys int) store {
	t.start("")
	s := t.connectToLeader()
	t.fill(s, keys)
	return s
}

// warmUp opens connections and grows heaps, so that the first round is like the others.
func (t *trial) warmUp(callers int, op operation) {
	c := t.startCrowd(callers, op)
	time.Sleep(t.duration / 4)
	_, err := c.stop()
	t.must(err)
}

// plainPut returns a function that writes to the leader with net/http alone, and never retries.
func (c tenureCluster) plainPut(connections int) func(ctx context.Context, key string, value []byte) (status int, err error) {
	leader, _ := c.leader()
	url := c.url(leader) + "/v1/kv"
	transport := &http.Transport{MaxConnsPerHost: connections, MaxIdleConnsPerHost: connections, DisableCompression: true}
	c.t.Cleanup(transport.CloseIdleConnections)
	return func(ctx context.Context, key string, value []byte) (int, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPut, url+key, bytes.NewReader(value))
		if err != nil {
			return 0, err
		}
		reply, err := transport.RoundTrip(request)
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		_, err = io.Copy(io.Discard, reply.Body)
		return reply.StatusCode, err
	}
}
