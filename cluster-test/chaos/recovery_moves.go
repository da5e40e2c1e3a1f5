package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// The closers have the shards' pool to themselves, once the workloads have stopped.
const firstCloser, secondCloser = "closer1", "closer2"

// awaitMoves requires a rebalance, a transfer and a drain to succeed. Under faults, any of them may rightly fail.
func (r *run) awaitMoves() {
	ctx, operator, all := context.Background(), r.operator.client, len(shards)
	var after uint64
	defer r.seatCloser(firstCloser)()
	r.await("one worker to own the whole pool", func() (err error) {
		if err := r.operator.declareShards(ctx); err != nil {
			return err
		}
		after, err = r.checkLoads(all, 0)
		return err
	})
	defer r.seatCloser(secondCloser)()

	// Each is asked for until it is seen, since a call can fail on a busy machine.
	awaitMove := func(what string, intent history.Intent, ask, amiss func() error) {
		r.await(what, func() error {
			err := amiss()
			if err == nil {
				return nil
			}
			r.record.Intend(intent)
			return errors.Join(err, ask())
		})
		r.record.Update(func(h *history.History) {
			last := &h.Recoveries[len(h.Recoveries)-1]
			last.Move, last.After = intent.Reason, after
		})
	}
	loads := func(first, second int) func() error {
		return func() error {
			_, err := r.checkLoads(first, second)
			return err
		}
	}
	awaitMove("a rebalance", history.Intent{Reason: api.ReasonRebalanced},
		func() error { return operator.Rebalance(ctx, api.RebalanceRequest{Type: shardType}) }, loads(all/2, all/2))

	shard := api.EntityID{Type: shardType, ID: shards[all-1]}
	var to string
	awaitMove("a transfer", history.Intent{Reason: api.ReasonTransferred, Entity: shard},
		func() error {
			_, err := operator.Transfer(ctx, shard, to)
			return err
		},
		func() error {
			e, err := operator.Entity(ctx, shard)
			if to == "" {
				to = map[string]string{firstCloser: secondCloser, secondCloser: firstCloser}[e.Owner]
			}
			if err == nil && (to == "" || e.Owner != to) {
				err = fmt.Errorf("it is to go to %q, and is %+v", to, e)
			}
			return err
		})
	awaitMove("a drain", history.Intent{Reason: api.ReasonDrained, Name: secondCloser},
		func() error { return operator.Drain(ctx, secondCloser, api.DrainRequest{}) }, loads(all, 0))
}

// seatCloser puts a worker in the pool, with a lease that a busy machine does not cost it.
func (r *run) seatCloser(name string) (quit func()) {
	a := r.newActor(name, 0, r.direct())
	var worker *client.Worker
	r.await(name+" to get a lease", func() (err error) {
		// A call that gave up might leave the name taken.
		worker, err = r.patient().OpenWorker(context.Background(), client.WorkerConfig{Name: name, TTL: time.Minute, Logger: a.logger()})
		return err
	})
	if worker == nil {
		return func() {}
	}
	leave := a.sit(worker, api.Share{})
	return func() { leave(context.Background(), 0) }
}

// checkLoads returns an error unless the closers own so many shards, and the revision at which it looked.
func (r *run) checkLoads(first, second int) (uint64, error) {
	pool, err := r.operator.client.Pool(context.Background(), shardType)
	owned := func(name string) int {
		if i := slices.IndexFunc(pool.Candidates, func(c api.PoolCandidate) bool { return c.Name == name }); i >= 0 {
			return pool.Candidates[i].Owned
		}
		return 0
	}
	if err == nil && (owned(firstCloser) != first || owned(secondCloser) != second) {
		err = fmt.Errorf("%s should own %d and %s %d, and the pool is %+v", firstCloser, first, secondCloser, second, pool)
	}
	return pool.Revision, err
}
