package main

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/v3/concurrency"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

const (
	candidates = 3
	// leaseTTL is the default of an etcd session, and the most that Tenure allows.
	leaseTTL = time.Minute
)

// An election is one round. It is over when every candidacy is committed, and
// every entity's owner knows that it won.
type election struct {
	name    string
	callers int // for each candidate
	// winners has a bit for each candidate that was told that it owns the entity.
	winners []atomic.Uint32
	pending atomic.Int64
	end     context.CancelCauseFunc
}

// errElected is the cause of an election's end, if nothing went wrong.
var errElected = errors.New("elected")

// advance counts a candidacy, or an entity's first winner.
func (e *election) advance() {
	if e.pending.Add(-1) == 0 {
		e.end(errElected)
	}
}

func (e *election) won(entity, candidate int) {
	if e.winners[entity].Or(1<<candidate) == 0 {
		e.advance()
	}
}

// A contender is a candidate that has its lease. stand registers for every
// entity, and may block until ctx ends. leave removes all trace of it.
type contender struct {
	stand func(ctx context.Context)
	leave func()
}

func electionRow(t *trial) {
	m := measure{title: fmt.Sprintf("Owners elected/s, %s entities among %d candidates", counted(t.entities), candidates)}
	t.start("")
	for round := range t.turns(t.rounds) {
		t.recordBurst(m, "entity", t.elect(fmt.Sprint("round", round)))
	}
}

func (t *trial) elect(name string) burst {
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	defer time.AfterFunc(longPatience, func() { end(context.DeadlineExceeded) }).Stop()
	e := &election{name: name, callers: max(1, t.callers/candidates), winners: make([]atomic.Uint32, t.entities), end: end}
	e.pending.Store(int64(t.entities * (candidates + 1)))

	var standing sync.WaitGroup
	defer standing.Wait()
	var contenders []contender
	for candidate := range candidates {
		c := t.cluster.contend(e, candidate)
		defer c.leave()
		contenders = append(contenders, c)
	}
	b := t.meter(func() int {
		for _, c := range contenders {
			standing.Go(func() { c.stand(ctx) })
		}
		<-ctx.Done()
		return t.entities
	})
	if err := context.Cause(ctx); !errors.Is(err, errElected) {
		t.Fatalf("elect owners: %v", err)
	}
	for entity := range e.winners {
		if owners := bits.OnesCount32(e.winners[entity].Load()); owners != 1 {
			t.Fatalf("entity %d has %d owners", entity, owners)
		}
	}
	return b
}

func (c tenureCluster) contend(e *election, candidate int) contender {
	ctx, cancel := patiently()
	defer cancel()
	leader, _ := c.leader()
	cl, name := c.client(leader), fmt.Sprint(e.name, "-", candidate)
	worker, err := cl.OpenWorker(ctx, client.WorkerConfig{Name: name, TTL: leaseTTL})
	c.t.must(err)
	listener, err := worker.RegisterListener(ctx, e.name, func(change api.OwnershipChange) {
		if entity, err := strconv.Atoi(change.Entity.ID); err == nil && change.MayAct() {
			e.won(entity, candidate)
		}
	})
	c.t.must(err)

	stand := func(ctx context.Context) {
		var callers sync.WaitGroup
		var taken atomic.Int64
		for range e.callers {
			callers.Go(func() {
				for entity := int(taken.Add(1)) - 1; entity < len(e.winners); entity = int(taken.Add(1)) - 1 {
					if _, err := worker.RegisterCandidate(ctx, api.EntityID{Type: e.name, ID: strconv.Itoa(entity)}); err != nil {
						e.end(err)
						return
					}
					e.advance()
				}
			})
		}
		callers.Wait()
	}
	return contender{stand, func() {
		ctx, cancel := patiently()
		defer cancel()
		defer cl.Close()
		listener.Close()
		c.t.must(worker.Close(ctx))
		c.t.must(cl.RemoveWorker(ctx, name, ""))
	}}
}

func (c *etcdCluster) contend(e *election, candidate int) contender {
	// A campaign returns only if it wins, so its calls are bounded, and its
	// registration is counted, underneath it.
	slots := make(chan struct{}, e.callers)
	bounded := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		slots <- struct{}{}
		defer func() { <-slots }()
		err := invoke(ctx, method, request, reply, conn, options...)
		if err == nil && method == etcdserverpb.KV_Txn_FullMethodName {
			e.advance()
		}
		return err
	}
	leader, _ := c.leader()
	cl := c.client([]int{leader}, grpc.WithChainUnaryInterceptor(bounded))
	session, err := concurrency.NewSession(cl, concurrency.WithTTL(int(leaseTTL.Seconds())))
	c.t.must(err)

	stand := func(ctx context.Context) {
		var campaigns sync.WaitGroup
		for entity := range e.winners {
			campaigns.Go(func() {
				// Under the round's context, each loser would resign by itself at the end.
				err := concurrency.NewElection(session, fmt.Sprintf("/%s/%d", e.name, entity)).Campaign(cl.Ctx(), strconv.Itoa(candidate))
				if err != nil {
					e.end(err)
				} else if ctx.Err() == nil {
					e.won(entity, candidate)
				}
			})
		}
		campaigns.Wait()
	}
	return contender{stand, func() {
		cl.Close()
		ctx, cancel := patiently()
		defer cancel()
		janitor := c.client([]int{leader})
		defer janitor.Close()
		_, err := janitor.Revoke(ctx, session.Lease())
		c.t.must(err)
	}}
}
