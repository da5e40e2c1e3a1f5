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
		measure{title: fmt.Sprintf("Writes/s, Go client, %d callers", t.callers)})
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
	t.measureWrites(s, write, measure{title: fmt.Sprintf("Writes/s, plain HTTP, one PUT a request, %d connections (etcd: gRPC)", t.callers)})
}

func (t *trial) measureWrites(s store, write operation, m measure) {
	t.warmUp(t.callers, write)
	for range t.turns(t.rounds) {
		t.recordBurst(m, "write", t.saturateWrites(s, t.callers, write))
	}
}

func readsRow(t *trial) {
	t.measureReads(t.startFilled(t.keys), measure{title: fmt.Sprintf("Linearizable reads/s, Go client, %d callers", t.callers)})
}

func (t *trial) measureReads(s store, m measure) {
	read := t.data.readAny(s, t.keys)
	t.warmUp(t.callers, read)
	for range t.turns(t.rounds) {
		t.recordBurst(m, "read", t.saturate(t.callers, read))
	}
}

func loneRow(t *trial) {
	s := t.startFilled(t.keys)
	t.measureLatency("A lone write", t.data.overwrite(s, t.keys))
}

func loneReadRow(t *trial) {
	t.measureLatency("A lone linearizable read, on the leader", t.data.readAny(t.startFilled(t.keys), t.keys))
	leader, _ := t.cluster.leader()
	s := t.cluster.connect((leader + 1) % clusterSize)
	t.Cleanup(s.close)
	t.measureLatency("A lone linearizable read, on a follower", t.data.readAny(s, t.keys))
}

func listRow(t *trial) {
	s := t.startFilled(t.keys)
	t.measureLatency(fmt.Sprintf("Listing %s keys, Go client", counted(t.keys)), func(ctx context.Context) error {
		return t.data.readAll(ctx, s, t.keys)
	})
}

// etcdClientRow gives both sides the same client.
func etcdClientRow(t *trial) {
	own := t.startFilled(t.keys)
	leader, _ := t.cluster.leader()
	s := t.cluster.etcdClient(leader)
	t.Cleanup(s.close)
	t.measureWrites(own, t.data.overwrite(s, t.keys), measure{title: fmt.Sprintf("Writes/s, etcd's client, %d callers", t.callers)})
	t.measureReads(s, measure{title: fmt.Sprintf("Linearizable reads/s, etcd's client, %d callers", t.callers)})
	t.measureLatency("A lone linearizable read, etcd's client", t.data.readAny(s, t.keys))
}

// measureLatency times one caller's calls, back to back, and returns the median.
func (t *trial) measureLatency(what string, op operation) float64 {
	m := measure{what + ", median", "ms"}
	t.warmUp(1, op)
	for range t.turns(t.rounds) {
		var latencies []time.Duration
		t.saturate(1, func(ctx context.Context) error {
			began := time.Now()
			err := op(ctx)
			latencies = append(latencies, time.Since(began))
			return err
		})
		t.record(m, millis(quantile(latencies, 0.5)))
		t.record(measure{what + ", p99", "ms"}, millis(quantile(latencies, 0.99)))
	}
	return median(t.result.samples[m])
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
