package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const (
	spreadWorkers = 100
	// renewals are counted over this many intervals.
	intervals = 10
)

// renewalCounter is one worker's transport.
type renewalCounter struct {
	http.Transport
	renewals atomic.Int64
}

func (c *renewalCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, "/renew") {
		c.renewals.Add(1)
	}
	return c.Transport.RoundTrip(r)
}

// measureSpread places the entities over Go workers of equal weight, a third on
// each node, and then counts the renewals that keep them.
func measureSpread(t rig.T, entities int) {
	ctx, cluster := context.Background(), rig.Start(t, rig.Config{})
	operator, err := client.New(client.Config{Endpoints: []string{string(cluster.Leader().Endpoint)}, Timeout: wait.Patience})
	must(t, err)
	defer operator.Close()
	_, err = operator.SetPolicy(ctx, api.Policy{Type: entityType, Strategy: api.StrategyLeastLoaded})
	must(t, err)

	var lease api.Lease
	counters := make([]renewalCounter, spreadWorkers)
	for i := range counters {
		defer counters[i].CloseIdleConnections()
		endpoint := string(cluster.Nodes[i%len(cluster.Nodes)].Endpoint)
		c, err := client.New(client.Config{Endpoints: []string{endpoint}, Timeout: wait.Patience, HTTPClient: &http.Client{Transport: &counters[i]}})
		must(t, err)
		worker, err := c.OpenWorker(ctx, client.WorkerConfig{Name: fmt.Sprint("w", i), Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		defer worker.Close(ctx)
		lease = worker.Lease()
		must(t, c.JoinPool(ctx, api.PoolCandidacy{Type: entityType, Name: lease.Name}))
	}
	for from := 0; from < entities; from += api.MaxDeclared {
		must(t, operator.Declare(ctx, entityType, ids(from, entities)...))
	}
	renewal, err := operator.RenewLease(ctx, lease.Name, api.RenewRequest{Lease: lease.ID})
	must(t, err)
	interval := time.Duration(renewal.RenewInMS) * time.Millisecond
	time.Sleep(3 * interval) // New grants prompt renewals of their own.

	before, err := operator.Pool(ctx, entityType)
	must(t, err)
	for i := range counters {
		counters[i].renewals.Store(0)
	}
	time.Sleep(intervals * interval)
	var renewals, loads []int
	for i := range counters {
		renewals = append(renewals, int(counters[i].renewals.Load()))
	}
	pool, err := operator.Pool(ctx, entityType)
	must(t, err)
	for _, candidate := range pool.Candidates {
		loads = append(loads, candidate.Owned)
	}

	fmt.Printf("cluster, %d entities over %d workers: each owns %d to %d, and %d are unowned; in %d intervals of %v each renewed %d to %d times, which took %d revisions\n",
		pool.Entities, len(loads), slices.Min(loads), slices.Max(loads), pool.Unowned,
		intervals, interval, slices.Min(renewals), slices.Max(renewals), pool.Revision-before.Revision)
	if len(loads) != spreadWorkers || pool.Entities != entities || pool.Unowned != 0 || slices.Max(loads)-slices.Min(loads) > 1 {
		t.Errorf("the entities are not spread within one of even")
	}
	// A worker's intervals do not begin when the count does.
	if slices.Min(renewals) < intervals-1 || slices.Max(renewals) > intervals+1 {
		t.Errorf("the workers do not renew once an interval")
	}
}
