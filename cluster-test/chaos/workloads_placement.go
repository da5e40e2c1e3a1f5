package main

import (
	"context"
	"errors"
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
		quit := a.sit(worker, api.Share{Weight: 1 + a.random.IntN(2), Capacity: pick(a.random, []int{0, 3})})
		ctxtime.Sleep(ctx, between(a.random, 10*time.Second, 40*time.Second))
		quit(ctx, between(a.random, 0, time.Second))
	}
}

// sit has the worker serve the shards' pool. quit has it leave, linger for as long as ctx allows, and close.
func (a *actor) sit(worker *client.Worker, share api.Share) (quit func(ctx context.Context, linger time.Duration)) {
	seat, leave := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		// It fails if the worker's lease is lost, which the change log shows as well.
		_ = worker.RunPool(seat, shardType, share, func(ctx context.Context, shard api.EntityID, token uint64) error {
			a.act(ctx, api.Grant{EntityID: shard, FencingToken: token}, &running)
			return nil
		})
	})
	return func(ctx context.Context, linger time.Duration) {
		a.record.Intend(history.Intent{Reason: api.ReasonWithdrawn, Name: a.name, Entity: api.EntityID{Type: shardType}})
		leave()
		ctxtime.Sleep(ctx, linger)

		a.record.Intend(history.Intent{Reason: api.ReasonStopped, Name: a.name})
		closing, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		_ = worker.Close(closing) // If it fails, the lease lapses.
		running.Wait()
	}
}

func (a *actor) declareShards(ctx context.Context) error {
	if _, err := a.client.SetPolicy(ctx, api.Policy{Type: shardType, Strategy: api.StrategyLeastLoaded}); err != nil {
		return err
	}
	return a.client.Declare(ctx, shardType, shards...)
}

// moveShards is an operator who transfers, drains and rebalances, in waves of one
// so that faults fall in their midst. The change log shows what came of each call.
func moveShards(ctx context.Context, a *actor) {
	for declared := false; !declared && a.pause(ctx, 200*time.Millisecond); {
		declared = a.declareShards(ctx) == nil
	}
	var answered []func(until uint64) // the intents whose calls can no longer be applied
	for a.pause(ctx, 700*time.Millisecond) {
		var expire func(uint64)
		var err error
		name := fmt.Sprint("pooler", 1+a.random.IntN(poolers))
		switch a.random.IntN(6) {
		case 0, 1:
			shard := api.EntityID{Type: shardType, ID: pick(a.random, shards)}
			expire = a.record.Intend(history.Intent{Reason: api.ReasonTransferred, Entity: shard})
			_, err = a.client.Transfer(ctx, shard, name)
		case 2:
			expire = a.record.Intend(history.Intent{Reason: api.ReasonRebalanced})
			err = a.client.Rebalance(ctx, api.RebalanceRequest{Type: shardType, MaxMoves: 1})
		case 3:
			expire = a.record.Intend(history.Intent{Reason: api.ReasonDrained, Name: name})
			err = a.client.Drain(ctx, name, api.DrainRequest{MaxMoves: 1})
		default:
			_ = a.client.Undrain(ctx, name)
		}
		if expire != nil && !errors.Is(err, api.ErrOutcomeUnknown) {
			answered = append(answered, expire)
		}
		if revision, ok := a.atRest(ctx); ok {
			for _, expire := range answered {
				expire(revision)
			}
			answered = nil
		}
	}
}

// atRest returns a revision from after a moment at which no rebalance was running, if it can.
func (a *actor) atRest(ctx context.Context) (revision uint64, ok bool) {
	if r, err := a.client.RebalanceStatus(ctx, shardType); err != nil || r.Running {
		return 0, false
	}
	pool, err := a.client.Pool(ctx, shardType)
	return pool.Revision, err == nil
}
