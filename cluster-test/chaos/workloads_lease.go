package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

const deadHolderTTL = 3 * time.Second

// onceUpgraded holds a workload back until the cluster writes today's format, without which its promise does not hold.
func onceUpgraded(work func(context.Context, *actor)) func(context.Context, *actor) {
	return func(ctx context.Context, a *actor) {
		select {
		case <-a.upgraded:
			work(ctx, a)
		case <-ctx.Done():
		}
	}
}

// holdAndDie is a worker that takes an entity and falls silent, again and again. It never
// renews, and its name is refused while a lease runs, so the change log shows how long each lasted.
func holdAndDie(ctx context.Context, a *actor) {
	a.record.Update(func(h *history.History) { h.Silent[a.name] = deadHolderTTL })
	for a.pause(ctx, 300*time.Millisecond) {
		if _, err := a.client.OpenLease(ctx, api.WorkerRequest{Name: a.name, TTL: api.Duration(deadHolderTTL)}); err == nil {
			_, _ = a.client.AddCandidate(ctx, api.Candidacy{Entity: api.EntityID{Type: "orphan", ID: "a"}, Name: a.name}) // or next time
		}
	}
}

// loseLeasedKey is a worker that puts a key on its lease, is silent until the key has gone, and then renews.
func loseLeasedKey(ctx context.Context, a *actor) {
	for i := 0; a.pause(ctx, 500*time.Millisecond); i++ {
		lease, err := a.client.OpenLease(ctx, api.WorkerRequest{Name: a.name, TTL: api.Duration(time.Second)})
		if err != nil {
			continue
		}
		key := fmt.Sprint("/leased/", i)
		put := a.do("put", history.Op{Then: []history.Cell{{Key: key, Value: a.value()}}, Leased: true}, func(ctx context.Context, op *history.Op) (err error) {
			op.Revision, err = a.client.Put(ctx, key, []byte(op.Then[0].Value), client.WithLease(lease.ID))
			return err
		})
		if put.Outcome != history.Done {
			continue
		}
		for !errors.Is(err, api.ErrNotFound) {
			if !a.pause(ctx, 500*time.Millisecond) {
				return
			}
			_, err = a.client.Get(ctx, key)
		}
		if _, err := a.client.RenewLease(ctx, a.name, api.RenewRequest{Lease: lease.ID}); err == nil || errors.Is(err, api.ErrLeaseLost) {
			a.record.Update(func(h *history.History) {
				h.Lapses = append(h.Lapses, history.Lapse{Worker: a.name, Key: key, Renewed: err == nil})
			})
		}
	}
}

// timeLeadership records when one node leads: between two entries that it commits in one term, soon after each other.
func timeLeadership(ctx context.Context, a *actor) {
	const longestGap = 700 * time.Millisecond
	n := a.Nodes[a.number]
	leadsIn := func() (term uint64) {
		if status, _ := ask[api.Status](n, "/v1/status"); status.Leader == n.Name {
			return status.Term
		}
		return 0
	}
	var (
		term      uint64        // in which it last said that it leads
		committed time.Duration // when it was last seen to have committed in that term, or 0
		counted   time.Duration // up to when its leadership has been recorded
	)
	for a.pause(ctx, 120*time.Millisecond) {
		call := a.record.Now()
		led := term != 0 && a.via[n].logOnly(ctx, 1) == nil
		returned, before := a.record.Now(), term
		if term = leadsIn(); !led || term != before {
			committed = 0
			continue
		}
		// It has led since the first of the two was answered, and at least until the second was asked for.
		if committed != 0 && returned-committed < longestGap {
			a.record.Update(func(h *history.History) { h.Led = append(h.Led, history.Span{From: counted, To: call}) })
			counted = call
		} else {
			counted = returned
		}
		committed = returned
	}
}
