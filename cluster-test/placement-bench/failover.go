package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const (
	victimTTL   = 5 * time.Second
	maxFailover = time.Second
	maxStall    = 250 * time.Millisecond
)

// measureFailover lets one of three workers die. The other two are Go workers,
// which fetch their new grants meanwhile, and one client writes a key throughout.
func measureFailover(t rig.T, entities int) {
	cluster := rig.Start(t, rig.Config{})
	c, err := client.New(client.Config{Endpoints: []string{string(cluster.Leader().Endpoint)}, Timeout: wait.Patience})
	must(t, err)
	defer c.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	_, err = c.SetPolicy(ctx, api.Policy{Type: entityType, Strategy: api.StrategyLeastLoaded})
	must(t, err)
	lease, err := c.OpenLease(ctx, api.WorkerRequest{Name: "victim", TTL: api.Duration(victimTTL)})
	must(t, err)
	alive, die := context.WithCancel(ctx)
	defer die()
	var lastSent time.Time
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ; alive.Err() == nil; time.Sleep(victimTTL / 10) {
			lastSent = time.Now()
			if _, err := c.RenewLease(ctx, lease.Name, api.RenewRequest{Lease: lease.ID, Seen: 1 << 52}); err != nil {
				t.Errorf("%v", err)
			}
		}
	})
	must(t, c.JoinPool(ctx, api.PoolCandidacy{Type: entityType, Name: lease.Name}))
	for _, name := range []string{"w1", "w2"} {
		worker, err := c.OpenWorker(ctx, client.WorkerConfig{Name: name, TTL: 30 * time.Second, Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		defer worker.Close(ctx)
		must(t, c.JoinPool(ctx, api.PoolCandidacy{Type: entityType, Name: name}))
	}
	began := time.Now()
	for from := 0; from < entities; from += api.MaxDeclared {
		must(t, c.Declare(ctx, entityType, ids(from, entities)...))
	}
	fmt.Printf("cluster, %d entities over 3 workers: placed in %v\n", entities, time.Since(began).Round(time.Millisecond))
	victimOwns := func() int {
		pool, err := c.Pool(ctx, entityType)
		must(t, err)
		return pool.Candidates[0].Owned
	}
	owned := victimOwns()

	die()
	renewing.Wait()
	ends := lastSent.Add(victimTTL) // The leader counts from a little later, so the figure errs on the high side.
	time.Sleep(time.Until(ends) - maxStall)
	writing, stopWriting := context.WithCancel(ctx)
	defer stopWriting()
	var stall time.Duration
	running.Go(func() {
		for ; writing.Err() == nil; time.Sleep(2 * time.Millisecond) {
			sent := time.Now()
			if _, err := c.Put(ctx, "/config", []byte("value")); err != nil {
				t.Errorf("%v", err)
			}
			stall = max(stall, time.Since(sent))
		}
	})
	for victimOwns() > 0 {
		if time.Sleep(10 * time.Millisecond); time.Since(ends) > wait.Patience {
			t.Fatalf("the dead worker's entities have not moved")
		}
	}
	failover := time.Since(ends)
	time.Sleep(time.Second) // The survivors' renewals, with their long lists, may hold up writes too.
	stopWriting()
	running.Wait()

	fmt.Printf("cluster, a dead worker's %d entities: reassigned %v after its lease ended (target: %v); the slowest write took %v (target: %v)\n",
		owned, failover.Round(time.Millisecond), maxFailover, stall.Round(time.Millisecond), maxStall)
	if failover > maxFailover || stall > maxStall {
		t.Errorf("the failover misses a target")
	}
}
