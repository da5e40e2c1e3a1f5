package node_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node"
	"github.com/tenure/tenure/ownership"
)

// namesake prefers the candidate after which an entity is named.
type namesake struct{}

func (namesake) Name() api.Strategy { return "namesake" }

func (namesake) Choose(entity api.EntityID, contenders []ownership.Contender) int {
	for i, c := range contenders {
		if c.Name == entity.ID {
			return i
		}
	}
	return 0
}

func TestANodeThatLacksAStrategyInUseRefusesToRun(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(config node.Config) (*node.Node, error) {
		config.HTTPAddr, config.RaftAddr, config.GossipAddr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
		config.Logger = slog.New(slog.DiscardHandler)
		n, err := node.Open(ctx, config)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = n.Close() })
		return n, n.WaitReady(ctx)
	}
	wantRefusal := func(config node.Config) {
		t.Helper()
		n, err := open(config)
		if n != nil {
			_ = n.Close()
		}
		if err == nil || !strings.Contains(err.Error(), `no strategy "namesake"`) || strings.Contains(err.Error(), "damaged") {
			t.Fatalf("a node without the strategy gave %v", err)
		}
	}

	for _, snapshotBytes := range []int64{0, 1} { // It meets the policy in its log, or in its snapshot.
		equipped := node.Config{Name: "n1", DataDir: t.TempDir(), Strategies: []ownership.Strategy{namesake{}}, SnapshotBytes: snapshotBytes}
		n, err := open(equipped)
		must(err)
		c := n.Client()
		_, err = c.SetPolicy(ctx, api.Policy{Type: "t", Strategy: "namesake"})
		must(err)
		_, err = c.OpenLease(ctx, api.WorkerRequest{Name: "w", TTL: api.Duration(time.Minute)})
		must(errors.Join(err, c.JoinPool(ctx, api.PoolCandidacy{Type: "t", Name: "w"})))
		pooling, leave := context.WithCancel(ctx)
		go func() {
			for pool := (api.Pool{}); len(pool.Candidates) < 2 && pooling.Err() == nil; time.Sleep(10 * time.Millisecond) {
				pool, _ = c.Pool(pooling, "t")
			}
			_ = c.Declare(pooling, "t", "other", "n1") // If it fails, the pool waits in vain.
		}()
		var granted string
		_ = n.RunPool(pooling, "t", api.Share{}, func(_ context.Context, entity api.EntityID, _ uint64) error {
			granted = entity.ID
			leave()
			return nil
		})
		if leave(); granted != "n1" {
			t.Fatalf("the member was granted %q", granted)
		}

		wantRefusal(node.Config{Name: "n2", DataDir: t.TempDir(), Join: []string{n.GossipAddr()}})
		for status := (api.Status{}); snapshotBytes != 0 && status.SnapshotIndex < 10; {
			_, err = c.Put(ctx, "/filler", make([]byte, 4096))
			must(err)
			status, err = c.Status(ctx)
			must(err)
		}
		must(n.Close())
		wantRefusal(node.Config{Name: "n1", DataDir: equipped.DataDir})
		_, err = open(equipped)
		must(err)
	}
}
