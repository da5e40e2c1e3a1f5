package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A write is one request, and what its sender was told. No two puts have the
// same value, so each can be recognised in the feed.
type write struct {
	ops      []api.Op
	revision uint64 // if err is nil
	err      error
}

// refused reports whether the sender was told that the write was not applied.
func (w write) refused() bool {
	_, answered := errors.AsType[*api.Error](w.err)
	return answered && !errors.Is(w.err, api.ErrOutcomeUnknown)
}

// A load is steady writes: by plain HTTP through each node, and by the Go
// client, which fails over and retries.
type load struct {
	t       *testing.T
	cancel  context.CancelFunc
	writers sync.WaitGroup

	mu      sync.Mutex
	history []write
	acked   int
	newest  uint64 // of the revisions acknowledged
}

// A sender makes a write, and returns its revision.
type sender func(ops []api.Op) (uint64, error)

func startLoad(t *testing.T, c *rig.Cluster) *load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &load{t: t, cancel: cancel}
	for _, n := range c.Nodes {
		l.writers.Go(func() { l.run(ctx, n.Name, overHTTP(t, n.Endpoint)) })
	}
	send := throughClient(t, c)
	l.writers.Go(func() { l.run(ctx, "client", send) })
	t.Cleanup(l.writers.Wait)
	return l
}

func overHTTP(t *testing.T, node rig.Endpoint) sender {
	return func(ops []api.Op) (uint64, error) {
		method, path, body := http.MethodPut, "/v1/kv"+ops[0].Key, ops[0].Value
		if len(ops) > 1 {
			method, path = http.MethodPost, "/v1/txn"
			var err error
			if body, err = json.Marshal(api.Txn{Then: ops}); err != nil {
				panic(err)
			}
		}
		result, err := rig.JSON[api.WriteResult](node.DoContext(t.Context(), method, path, string(body)))
		return result.Revision, err
	}
}

func throughClient(t *testing.T, c *rig.Cluster) sender {
	tenure, err := client.New(client.Config{Endpoints: c.Endpoints(), Timeout: wait.Patience})
	check(t, err)
	t.Cleanup(tenure.Close)
	return func(ops []api.Op) (uint64, error) {
		result, err := tenure.Txn(t.Context(), api.Txn{Then: ops})
		return result.Revision, err
	}
}

// run puts keys that stay for good, under /kept/, and makes transactions that
// fight over a few others.
func (l *load) run(ctx context.Context, name string, send sender) {
	tick := time.NewTicker(40 * time.Millisecond)
	defer tick.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		id := fmt.Sprintf("%s-%d", name, i)
		w := write{ops: []api.Op{api.Put("/kept/"+id, []byte(id))}}
		if i%2 == 1 {
			contested := func(n int) string { return fmt.Sprintf("/contested/%d", n%7) }
			w.ops = []api.Op{api.Put(contested(i), []byte(id+"a")), api.Put(contested(i+1), []byte(id+"b")), api.Delete(contested(i + 3))}
		}
		w.revision, w.err = send(w.ops)
		l.record(w)
		<-tick.C
	}
}

func (l *load) record(w write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, w)
	if w.err == nil {
		l.acked++
		l.newest = max(l.newest, w.revision)
	}
}

// progress waits until n more writes have been acknowledged, and returns the
// newest revision among them.
func (l *load) progress(n int) (revision uint64) {
	l.t.Helper()
	l.mu.Lock()
	before := l.acked
	l.mu.Unlock()
	wait.For(l.t, fmt.Sprintf("%d more writes", n), func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		revision = l.newest
		return wait.Equal(min(l.acked-before, n), n)
	})
	return revision
}

// stop waits for the writes in flight, and returns them all.
func (l *load) stop() []write {
	l.cancel()
	l.writers.Wait()
	unknown := len(slices.DeleteFunc(slices.Clone(l.history), func(w write) bool { return w.err == nil || w.refused() }))
	l.t.Logf("%d writes: %d acknowledged, %d with no answer or an unknown outcome", len(l.history), l.acked, unknown)
	return l.history
}
