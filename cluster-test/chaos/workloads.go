package main

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/ctxtime"
)

// A workload is what some clients do throughout a run. Each paces itself, so that
// a run leaves most of a core idle.
type workload struct {
	name string
	role role
	// copies is how many clients do it, or onePerNode.
	copies int
	// work returns when ctx ends. It records what it sees, and judges nothing.
	work func(ctx context.Context, a *actor)
}

type role int

const (
	// One that drives is stopped after the last fault.
	drives role = iota
	// One that follows must then catch up: see [actor.reach].
	follows
)

const onePerNode = 0

var workloads = []workload{
	{"writer", drives, 4, writeKeys},
	{"crowd", drives, 1, crowdOneClient},
	{"reader", drives, onePerNode, readOneNode},
	{"worker", drives, 3, compete},
	{"sleeper", drives, 1, dozeAndWake},
	{"registrar", drives, 1, shuffleCandidates},
	{"dead-holder", drives, 1, onceUpgraded(holdAndDie)},
	{"key-holder", drives, 1, onceUpgraded(loseLeasedKey)},
	{"leadership", drives, onePerNode, timeLeadership},
	{"pooler", drives, poolers, servePool},
	{"mover", drives, 1, moveShards},
	{"etcd-client", drives, 3, withEtcdClient(useEtcdKeys)},
	{"etcd-watch", drives, 2, withEtcdClient(watchEtcdKeys)},
	{"etcd-mutex", drives, 2, withEtcdClient(holdEtcdMutex)},
	{"key-watch", follows, 1, watch(api.Watch{Prefix: "/", AfterRevision: new(uint64)})},
	{"owner-watch", follows, 1, watch(api.Watch{Ownership: true, AfterRevision: new(uint64)})},
	{"brief-key-watch", follows, 1, watch(api.Watch{Prefix: groupsPrefix, Initial: true})},
	{"brief-owner-watch", follows, 1, watch(api.Watch{EntityType: jobType, Initial: true})},
	{"plain-watch", follows, 1, watchOverPlainHTTP},
	{"mirror", follows, 1, mirrorAll},
	{"cached-mirror", follows, 1, mirrorFromCache},
}

// callTimeout bounds a call with its retries. It is short, so that faults leave outcomes unknown.
const callTimeout = 2 * time.Second

// An actor is one client, and a host of that name in the fault network.
type actor struct {
	*run
	name string
	// number tells the copies of a workload apart, from 0.
	number int
	random *rand.Rand // for one goroutine
	http   *http.Client
	// client prefers the node with the actor's number.
	client *client.Client
	values atomic.Uint64
}

func (r *run) newActor(name string, number int, endpoints []string) *actor {
	a := &actor{run: r, name: name, number: number, random: r.random(name)}
	a.http = &http.Client{Transport: &http.Transport{DialContext: r.Net.Dialer(name).DialContext, MaxIdleConnsPerHost: 8}}
	r.t.Cleanup(a.http.CloseIdleConnections)
	first := number % len(endpoints)
	a.client = a.connect(callTimeout, slices.Concat(endpoints[first:], endpoints[:first])...)
	return a
}

func (a *actor) connect(timeout time.Duration, endpoints ...string) *client.Client {
	c, err := client.New(client.Config{Endpoints: endpoints, Timeout: timeout, HTTPClient: a.http})
	a.must(err)
	return c
}

// startWorkloads returns a function that stops them and waits. It may be called again.
func (r *run) startWorkloads(role role) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	for _, w := range workloads {
		if w.role != role {
			continue
		}
		if w.copies == onePerNode {
			w.copies = len(r.Nodes)
		}
		for i := range w.copies {
			a := r.newActor(fmt.Sprint(w.name, i+1), i, r.Endpoints())
			r.hosts[w.name] = append(r.hosts[w.name], a.name)
			if role == follows {
				a.reach(0)
			}
			working.Go(func() { w.work(ctx, a) })
		}
	}
	return func() {
		cancel()
		working.Wait()
	}
}

// reach says how far a follower has got.
func (a *actor) reach(revision uint64) { a.reached.Store(a.name, revision) }

// value returns one that is unique in the run.
func (a *actor) value() string { return fmt.Sprintf("<%s %d>", a.name, a.values.Add(1)) }

// pause waits for about d, and reports false if ctx ended first.
func (a *actor) pause(ctx context.Context, d time.Duration) bool {
	return ctxtime.Sleep(ctx, between(a.random, d/2, 3*d/2))
}

// logger writes to a file beside the nodes' logs.
func (a *actor) logger() *slog.Logger {
	file, err := os.Create(filepath.Join(a.Dir, a.name+".log"))
	a.must(err)
	a.t.Cleanup(func() { file.Close() })
	return slog.New(slog.NewTextHandler(file, nil))
}
