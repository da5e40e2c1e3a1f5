package holder

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

// oneOwner fails the test if two calls for an entity overlap, or its tokens go back.
type oneOwner struct {
	t      *testing.T
	mu     sync.Mutex
	acting map[api.EntityID]string
	tokens map[api.EntityID]uint64
	calls  int
}

func (o *oneOwner) work(name string, id api.EntityID) api.OwnerFunc {
	return func(ctx context.Context, token uint64) error {
		o.mu.Lock()
		if o.acting[id] != "" || token < o.tokens[id] {
			o.t.Errorf("%s starts on %s with token %d; %q acts, and token %d was used", name, id, token, o.acting[id], o.tokens[id])
		}
		o.acting[id], o.tokens[id] = name, token
		o.calls++
		o.mu.Unlock()

		<-ctx.Done()
		time.Sleep(100 * time.Millisecond) // within the lease's margin

		o.mu.Lock()
		defer o.mu.Unlock()
		o.acting[id] = ""
		return nil
	}
}

func TestOneOwnerUnderRandomFaults(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) { randomFaults(t, c, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func randomFaults(t *testing.T, c *cluster, random *rand.Rand) {
	check := &oneOwner{t: t, acting: map[api.EntityID]string{}, tokens: map[api.EntityID]uint64{}}
	peers, entities := []*peer{c.start("w1"), c.start("w2"), c.start("w3")}, []api.EntityID{e1, e2}
	type place struct {
		*peer
		id api.EntityID
	}
	withdraw := map[place]func(){}
	register := func(at place) {
		ctx, cancel := context.WithCancel(t.Context())
		returned := make(chan struct{})
		go func() {
			defer close(returned)
			for errors.Is(at.RunWhileOwner(ctx, at.id, check.work(at.name, at.id)), api.ErrNotFound) {
				t.Logf("%s saw that it had been withdrawn from %s", at.name, at.id)
			}
		}()
		withdraw[at] = func() {
			cancel()
			<-returned
		}
	}
	var heard sync.Map // place -> the last change
	for _, p := range peers {
		p.listen(func(change api.OwnershipChange) {
			last, _ := heard.Swap(place{p, change.Entity}, change)
			if was, _ := last.(api.OwnershipChange); was.IsOwner != change.WasOwner {
				t.Errorf("%s heard %+v after %+v", p.name, change, was)
			}
		})
		for _, id := range entities {
			register(place{p, id})
		}
	}

	points := []string{"renew", "renew-reply", "watch", "withdraw", "withdraw-reply", "register-reply", "release"}
	for range 100 {
		at := place{peers[random.IntN(len(peers))], entities[random.IntN(len(entities))]}
		point, delay := points[random.IntN(len(points))], time.Duration(random.Int64N(int64(ttl)))
		switch random.IntN(8) {
		case 0:
			at.fail()
		case 1:
			at.fail(point)
		case 2:
			time.AfterFunc(delay, at.stall(point))
		case 3:
			c.must(withdrawal(api.Candidacy{Entity: at.id, Name: at.name}))
			c.must(registration(api.Candidacy{Entity: at.id, Name: at.name}))
		case 4:
			withdraw[at]()
			register(at)
		case 5:
			c.compact()
		default:
			at.heal()
		}
		time.Sleep(delay / 3)
	}

	for _, p := range peers {
		p.heal()
	}
	pass(3 * ttl)
	for at := range withdraw {
		want := c.entity(at.id)
		last, _ := heard.Load(at)
		got := last.(api.OwnershipChange)
		if got.Owner != want.Owner || got.Token != want.FencingToken || got.MayAct() != (want.Owner == at.name) {
			t.Errorf("in the end %s believes %+v of %+v", at.name, got, want)
		}
		check.mu.Lock()
		if check.acting[at.id] != want.Owner || want.Owner == "" || check.calls < 5 {
			t.Errorf("in the end %q acts on %+v, after %d calls", check.acting[at.id], want, check.calls)
		}
		check.mu.Unlock()
	}
	for _, stop := range withdraw {
		stop()
	}
	pass(time.Second)
}
