package clustertest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// TestARebalanceAndADrainOutliveTheirLeader judges by the functions that Go workers run.
func TestARebalanceAndADrainOutliveTheirLeader(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const entities = 600
	c := rig.Start(t, rig.Config{})
	operator, err := client.New(client.Config{Endpoints: c.Endpoints(), Timeout: wait.Patience})
	check(t, err)
	defer operator.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		atWork  = map[api.EntityID]string{}
	)
	defer running.Wait()
	defer cancel()
	join := func(name string) {
		worker, err := operator.OpenWorker(ctx, client.WorkerConfig{Name: name, TTL: time.Minute, Logger: slog.New(slog.DiscardHandler)})
		check(t, err)
		running.Go(func() {
			defer worker.Close(t.Context())
			_ = worker.RunPool(ctx, "shard", api.Share{}, func(ctx context.Context, entity api.EntityID, _ uint64) error {
				mu.Lock()
				if other := atWork[entity]; other != "" {
					t.Errorf("%s began on %v while %s was at work", name, entity, other)
				}
				atWork[entity] = name
				mu.Unlock()
				<-ctx.Done()
				mu.Lock()
				defer mu.Unlock()
				delete(atWork, entity)
				return nil
			})
		})
		wait.For(t, name+" to be in the pool", func() error {
			pool, err := operator.Pool(ctx, "shard")
			if n := len(pool.Candidates); n == 0 || pool.Candidates[n-1].Name != name {
				return fmt.Errorf("the pool is %+v, %w", pool, err)
			}
			return nil
		})
	}
	awaitLoads := func(want map[string]int) {
		t.Helper()
		wait.For(t, fmt.Sprint("the loads ", want), func() error {
			mu.Lock()
			defer mu.Unlock()
			loads := map[string]int{}
			for name := range maps.Values(atWork) {
				loads[name]++
			}
			return wait.Equal(fmt.Sprint(loads), fmt.Sprint(want))
		})
	}
	killLeader := func() {
		leader := c.Leader()
		leader.Restart()
		leader.WaitReady()
	}
	wantRebalanced := func(moved int) {
		t.Helper()
		wait.For(t, "the rebalance to end", func() error {
			r, _ := operator.RebalanceStatus(ctx, "shard")
			return wait.Equal(r, api.Rebalance{Type: "shard", Moved: moved})
		})
	}

	_, err = operator.SetPolicy(ctx, api.Policy{Type: "shard", Strategy: api.StrategyLeastLoaded})
	check(t, err)
	for _, name := range []string{"a", "b", "c"} {
		join(name)
	}
	ids := make([]string, entities)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	check(t, operator.Declare(ctx, "shard", ids...))
	join("d")
	awaitLoads(map[string]int{"a": 200, "b": 200, "c": 200})

	check(t, operator.Rebalance(ctx, api.RebalanceRequest{Type: "shard", MaxMoves: 5}))
	killLeader()
	awaitLoads(map[string]int{"a": 150, "b": 150, "c": 150, "d": 150})
	wantRebalanced(entities / 4)
	check(t, operator.Rebalance(ctx, api.RebalanceRequest{Type: "shard"}))
	wantRebalanced(0)

	check(t, operator.Drain(ctx, "a", api.DrainRequest{MaxMoves: 5}))
	killLeader()
	awaitLoads(map[string]int{"b": 200, "c": 200, "d": 200})
}
