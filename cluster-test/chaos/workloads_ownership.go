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
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/ctxtime"
)

const (
	jobType   = "job"
	workerTTL = 2 * time.Second
	// glance is how often an owner checks that it may still act.
	glance = 10 * time.Millisecond
)

var (
	// Workers compete for the jobs.
	jobs = []api.EntityID{{Type: jobType, ID: "a"}, {Type: jobType, ID: "b"}, {Type: jobType, ID: "c"}}
	// Members, and the sleeper, have lasting candidacies for the posts.
	posts = []api.EntityID{{Type: "post", ID: "a"}, {Type: "post", ID: "b"}}
)

// compete is a worker that stands for every job, leaves each now and then, and
// more rarely starts again as a new incarnation.
func compete(ctx context.Context, a *actor) {
	logger := a.logger()
	for incarnation := 0; a.pause(ctx, 200*time.Millisecond); incarnation++ {
		a.record.Intend(history.Intent{Reason: api.ReasonRestarted, Name: a.name})
		worker, err := a.client.OpenWorker(ctx, client.WorkerConfig{Name: a.name, TTL: workerTTL, Logger: logger})
		if err != nil {
			continue
		}
		life, end := context.WithTimeout(ctx, between(a.random, 15*time.Second, 45*time.Second))
		var standing sync.WaitGroup
		for _, job := range jobs {
			random := a.plan.random(fmt.Sprint(a.name, job, incarnation))
			standing.Go(func() {
				for ctxtime.Sleep(life, between(random, 0, time.Second)) {
					a.stand(life, worker, job, between(random, 2*time.Second, 12*time.Second))
				}
			})
		}
		standing.Wait()
		end()

		a.record.Intend(history.Intent{Reason: api.ReasonStopped, Name: a.name})
		closing, cancel := context.WithTimeout(context.Background(), callTimeout)
		_ = worker.Close(closing) // If it fails, the lease lapses.
		cancel()
	}
}

// stand is one candidacy. The intent to withdraw is recorded only as it ends, so
// that it excuses no earlier loss of the place.
func (a *actor) stand(life context.Context, worker *client.Worker, job api.EntityID, term time.Duration) {
	candidacy, withdraw := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		// It fails if the worker's lease is lost, which the change log shows as well.
		_ = worker.RunWhileOwner(candidacy, job, func(ctx context.Context, token uint64) error {
			a.act(ctx, api.Grant{EntityID: job, FencingToken: token}, &running)
			return nil
		})
	})
	ctxtime.Sleep(life, term)
	a.record.Intend(history.Intent{Reason: api.ReasonWithdrawn, Name: a.name, Entity: job})
	withdraw()
	running.Wait()
}

// act records for how long ctx lives. It reads the clock before it looks, so that
// being descheduled can only shorten the act. Its fenced writes go on regardless,
// and the last is sent when it is already too late.
func (a *actor) act(ctx context.Context, grant api.Grant, writes *sync.WaitGroup) {
	act := history.Act{Grant: grant, Worker: a.name, From: a.record.Now()}
	if ctx.Err() != nil {
		return
	}
	write := func() {
		a.txn(history.Op{Fence: &grant, Then: []history.Cell{{Key: "/fenced/" + grant.ID, Value: a.value()}}})
	}
	for now, written := act.From, time.Duration(0); ctx.Err() == nil; now = a.record.Now() {
		if act.To = now; now-written > time.Second {
			written = now
			writes.Go(write)
		}
		ctxtime.Sleep(ctx, glance)
	}
	a.record.Update(func(h *history.History) { h.Acts = append(h.Acts, act) })
	writes.Go(func() {
		time.Sleep(10 * glance)
		write()
	})
}

// dozeAndWake is a worker over plain calls that keeps letting its lease lapse, so
// that every run has a candidate who is unreachable and comes back.
func dozeAndWake(ctx context.Context, a *actor) {
	const ttl = time.Second
	var lease api.Lease
	for ; lease.ID == "" && ctx.Err() == nil; ctxtime.Sleep(ctx, ttl/10) {
		a.record.Intend(history.Intent{Reason: api.ReasonRestarted, Name: a.name})
		lease, _ = a.client.OpenLease(ctx, api.WorkerRequest{Name: a.name, TTL: api.Duration(ttl)})
	}
	for ; ctx.Err() == nil; ctxtime.Sleep(ctx, 2*ttl) {
		for _, post := range posts {
			_, _ = a.client.AddCandidate(ctx, api.Candidacy{Entity: post, Name: a.name}) // or next time
		}
		for range 6 {
			if _, err := a.client.RenewLease(ctx, a.name, api.RenewRequest{Lease: lease.ID}); errors.Is(err, api.ErrLeaseLost) {
				a.t.Errorf("%s was only silent, and lost its lease: %v", a.name, err)
				return
			}
			ctxtime.Sleep(ctx, ttl/4)
		}
	}
}

// shuffleCandidates is an operator who registers the members for the posts, and
// withdraws candidates behind their backs. If one owns the entity, that is a handover.
func shuffleCandidates(ctx context.Context, a *actor) {
	nodes := rig.Names(a.Nodes)
	for a.pause(ctx, 400*time.Millisecond) {
		candidacy := api.Candidacy{Entity: pick(a.random, posts), Name: pick(a.random, nodes)}
		if a.random.IntN(4) > 0 {
			_, _ = a.client.AddCandidate(ctx, candidacy) // The change log shows what came of it.
			continue
		}
		entity, err := a.client.Entity(ctx, pick(a.random, pick(a.random, [][]api.EntityID{jobs, posts})))
		if err != nil || entity.Owner == "" {
			continue
		}
		a.record.Intend(history.Intent{Reason: api.ReasonWithdrawn, Name: entity.Owner, Entity: entity.EntityID})
		_, _ = a.client.RemoveCandidate(ctx, api.Candidacy{Entity: entity.EntityID, Name: entity.Owner})
	}
}
