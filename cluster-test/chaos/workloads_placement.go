package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/internal/ctxtime"
)

const (
	shardType = "shard"
	poolers   = 3
)

var shards = []string{"s1", "s2", "s3", "s4", "s5", "s6"}

// servePool is a worker in the shards' pool, which now and then leaves it, and starts again as a new incarnation.
func servePool(ctx context.Context, a *actor) {
	logger := a.logger()
	for a.pause(ctx, 200*time.Millisecond) {
		a.record.Intend(history.Intent{Reason: api.ReasonRestarted, Name: a.name})
		worker, err := a.client.OpenWorker(ctx, client.WorkerConfig{Name: a.name, TTL: workerTTL, Logger: logger})
		if err != nil {
			continue
		}
		share := api.Share{Weight: 1 + a.random.IntN(2), Capacity: pick(a.random, []int{0, 3})}
		seat, leave := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() {
			// It fails if the worker's lease is lost, which the change log shows as well.
			_ = worker.RunPool(seat, shardType, share, func(ctx context.Context, shard api.EntityID, token uint64) error {
				a.act(ctx, api.Grant{EntityID: shard, FencingToken: token}, &running)
				return nil
			})
		})
		ctxtime.Sleep(ctx, between(a.random, 10*time.Second, 40*time.Second))
		a.record.Intend(history.Intent{Reason: api.ReasonWithdrawn, Name: a.name, Entity: api.EntityID{Type: shardType}})
		leave()
		ctxtime.Sleep(ctx, between(a.random, 0, time.Second))

		a.record.Intend(history.Intent{Reason: api.ReasonStopped, Name: a.name})
		closing, cancel := context.WithTimeout(context.Background(), callTimeout)
		_ = worker.Close(closing) // If it fails, the lease lapses.
		cancel()
		running.Wait()
	}
}

// moveShards is an operator who transfers, drains and rebalances, in waves of one
// so that faults fall in their midst. The change log shows what came of each call.
func moveShards(ctx context.Context, a *actor) {
	for declared := false; !declared && a.pause(ctx, 200*time.Millisecond); {
		_, err := a.client.SetPolicy(ctx, api.Policy{Type: shardType, Strategy: api.StrategyLeastLoaded})
		declared = err == nil && a.client.Declare(ctx, shardType, shards...) == nil
	}
	for a.pause(ctx, 700*time.Millisecond) {
		name := fmt.Sprint("pooler", 1+a.random.IntN(poolers))
		switch a.random.IntN(6) {
		case 0, 1:
			shard := api.EntityID{Type: shardType, ID: pick(a.random, shards)}
			a.record.Intend(history.Intent{Reason: api.ReasonTransferred, Entity: shard})
			_, _ = a.client.Transfer(ctx, shard, name)
		case 2:
			a.record.Intend(history.Intent{Reason: api.ReasonRebalanced})
			_ = a.client.Rebalance(ctx, api.RebalanceRequest{Type: shardType, MaxMoves: 1})
		case 3:
			a.record.Intend(history.Intent{Reason: api.ReasonDrained, Name: name})
			_ = a.client.Drain(ctx, name, api.DrainRequest{MaxMoves: 1})
		default:
			_ = a.client.Undrain(ctx, name)
		}
	}
}
