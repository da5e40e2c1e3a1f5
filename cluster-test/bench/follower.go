package main

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A follower notes when each revision reached a consumer, a mirror or a watcher.
type follower struct {
	t *trial

	mu       sync.Mutex
	arrivals []arrival
	failure  error
}

type arrival struct {
	at       time.Time
	revision uint64
	// changes counts all that have arrived so far.
	changes int
}

// A source waits for more, and returns the newest revision and how many changes
// came. A mirror does not count them.
type source func(context.Context) (revision uint64, changes int, err error)

// follow calls next until the trial ends.
func (t *trial) follow(next source) *follower {
	f := &follower{t: t}
	t.background(func(ctx context.Context) {
		for total, err := 0, error(nil); err == nil; {
			var revision uint64
			var changes int
			revision, changes, err = next(ctx)
			total += changes
			f.note(arrival{time.Now(), revision, total}, err)
		}
	})
	return f
}

func (f *follower) note(a arrival, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure = err; err == nil {
		f.arrivals = append(f.arrivals, a)
	}
}

// await returns the arrival that brought the revision, once there is one.
func (f *follower) await(revision uint64) (found arrival) {
	wait.For(f.t, fmt.Sprintf("revision %d to be delivered", revision), func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		i := sort.Search(len(f.arrivals), func(i int) bool { return f.arrivals[i].revision >= revision })
		if i == len(f.arrivals) {
			f.t.must(f.failure)
			return errors.New("it has not been")
		}
		found = f.arrivals[i]
		return nil
	})
	return found
}

// catchUp writes once more, and waits until that has arrived.
func (f *follower) catchUp(s store) arrival {
	ctx, cancel := patiently()
	defer cancel()
	revision, err := f.t.data.write(ctx, s, 0)
	f.t.must(err)
	return f.await(revision)
}

// openMirrors opens mirrors that each have their own connections to Kafka.
func (c tenureCluster) openMirrors(f feed, n int) []source {
	cl := c.client(0, 1, 2)
	c.t.Cleanup(cl.Close)
	sources := make([]source, n)
	var opening errgroup.Group
	opening.SetLimit(8)
	for i := range sources {
		opening.Go(func() error {
			ctx, cancel := patiently()
			defer cancel()
			m, err := mirror.Open(ctx, mirror.Config{Prefix: keyPrefix, Client: cl, Kafka: api.KafkaConnection{Brokers: []string{f.broker}}})
			if err != nil {
				return err
			}
			c.t.Cleanup(func() { m.Close() })
			view := m.View()
			sources[i] = func(ctx context.Context) (_ uint64, _ int, err error) {
				if view, err = m.WaitFor(ctx, view.Revision()+1); err != nil {
					return 0, 0, err
				}
				return view.Revision(), 0, nil
			}
			return nil
		})
	}
	c.t.must(opening.Wait())
	return sources
}

// openWatchers opens watchers that each have their own connection, spread over the nodes.
func (t *trial) openWatchers(n int, prefix func(watcher int) string) (sources []source) {
	revision, _ := t.state(t.connectToLeader())
	for i := range n {
		s := t.cluster.connectOnce(i % clusterSize)
		t.Cleanup(s.close)
		sources = append(sources, s.watch(prefix(i), revision))
	}
	return sources
}

// everyKey is the prefix of watchers that see all of the benchmark's writes.
func everyKey(int) string { return keyPrefix }
