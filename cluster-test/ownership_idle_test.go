package clustertest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// These tests are about work that stops while all is said to be well.

// soon bounds what takes a few round trips, or a timer of a second or two.
const soon = 20 * time.Second

func oneNode(t *testing.T) (observer, *rig.Node, *client.Client) {
	t.Helper()
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Nodes: 1})
	c, err := client.New(client.Config{Endpoints: o.Endpoints()})
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return o, o.Nodes[0], c
}

func TestALeaseThatLostKeysIsLostAndOneThatHadNoneRevives(t *testing.T) {
	o, n, c := oneNode(t)
	leases := map[string]string{}
	for _, name := range []string{"bare", "keyed"} {
		lease, err := c.OpenLease(t.Context(), api.WorkerRequest{Name: name, TTL: api.Duration(2 * time.Second)})
		check(t, err)
		leases[name] = lease.ID
	}
	o.must(n, "PUT", "/v1/kv/address?lease="+leases["keyed"], "here")
	for name, want := range map[string]error{"bare": nil, "keyed": api.ErrLeaseLost} {
		wait.For(t, name+" to lapse", func() error {
			w, err := c.WorkerStatus(t.Context(), name)
			return errors.Join(err, wait.Equal(w.Status, api.Unreachable))
		})
		if _, err := c.RenewLease(t.Context(), name, api.RenewRequest{Lease: leases[name]}); !errors.Is(err, want) {
			t.Errorf("renewing %s: got %v, want %v", name, err, want)
		}
	}
	_, err := c.OpenLease(t.Context(), api.WorkerRequest{Name: "keyed"})
	check(t, err)
}

func TestEveryRunFailsOnceItsEntityIsDeleted(t *testing.T) {
	o, n, _ := oneNode(t)
	var runs []*rig.Process
	for _, step := range [][2]string{{"a", "a [a]"}, {"b", "a [a b]"}} {
		runs = append(runs, o.Spawn(step[0], append(o.CLI("run", "device/e", "--worker", step[0]), "--", "sleep", "600")...))
		o.awaitEntity(n, "e", "%s", step[1])
	}
	o.must(n, "DELETE", "/v1/entities/device/e", "")
	for _, run := range runs {
		wait.Within(t, soon, run.Name+" to exit", func() error { return wait.Equal(run.Running(), false) })
		check(t, wait.Equal(run.Wait(), 1))
		run.WaitLog("no longer a candidate for device/e")
	}
}

func TestAPoolPassesOnWhatItDeclinesOrIsWithdrawnFrom(t *testing.T) {
	o, n, c := oneNode(t)
	ended := make(chan error, 3)
	for i, name := range []string{"unfit", "second", "third"} {
		w, err := c.OpenWorker(t.Context(), client.WorkerConfig{Name: name})
		check(t, err)
		defer w.Close(t.Context())
		go func() {
			ended <- w.RunPool(t.Context(), "device", api.Share{}, func(ctx context.Context, id api.EntityID, _ uint64) error {
				if name == "unfit" && id.ID == "declined" {
					return api.ErrDecline
				}
				<-ctx.Done()
				return nil
			})
		}()
		wait.For(t, name+" to join", func() error {
			pool, err := c.Pool(t.Context(), "device")
			return errors.Join(err, wait.Equal(len(pool.Candidates), i+1))
		})
	}
	check(t, c.Declare(t.Context(), "device", "declined", "withdrawn"))
	movesOn := func(t *testing.T, id string) {
		t.Helper()
		wait.Within(t, soon, id+" to move on", func() error {
			e, err := c.Entity(t.Context(), api.EntityID{Type: "device", ID: id})
			return errors.Join(err, wait.Equal(e.Owner+" "+string(e.Reason), "second "+id))
		})
	}
	t.Run("decline", func(t *testing.T) { movesOn(t, "declined") })
	t.Run("withdraw", func(t *testing.T) {
		o.must(n, "DELETE", "/v1/entities/device/withdrawn/candidates/unfit", "")
		movesOn(t, "withdrawn")
		if _, err := n.Do("DELETE", "/v1/entities/device/withdrawn/candidates/third", ""); !errors.Is(err, api.ErrConflict) {
			t.Errorf("withdrawing one that is only in the pool: got %v", err)
		}
	})
	t.Run("leave", func(t *testing.T) {
		o.must(n, "DELETE", "/v1/pools/device/third", "")
		select {
		case err := <-ended:
			check(t, wait.Equal(errors.Is(err, api.ErrNotFound), true))
		case <-time.After(soon):
			t.Error("RunPool goes on outside the pool")
		}
	})
}

func TestStatusTellsOfEntitiesWithNoOwner(t *testing.T) {
	o, n, c := oneNode(t)
	check(t, c.Declare(t.Context(), "device", "a", "b"))
	if out := rig.Output(t, "", o.CLI("status")...); strings.Contains(out, "All is well") || !strings.Contains(out, `nobody owns 2 of the 2 entities of the type "device"`) {
		t.Errorf("the status is:\n%s", out)
	}
	o.must(n, "PUT", "/v1/pools/device/n1", "{}")
	if out := rig.Output(t, "", o.CLI("status")...); !strings.Contains(out, "All is well") {
		t.Errorf("with owners, the status is:\n%s", out)
	}
}

func TestARebalanceCountsOnlyHandoversThatHaveEnded(t *testing.T) {
	_, _, c := oneNode(t)
	ctx := t.Context()
	slow, err := c.OpenLease(ctx, api.WorkerRequest{Name: "slow", TTL: api.Duration(time.Minute)})
	check(t, err)
	check(t, c.JoinPool(ctx, api.PoolCandidacy{Type: "device", Name: "slow"}))
	check(t, c.Declare(ctx, "device", "a", "b", "c", "d"))
	check(t, c.JoinPool(ctx, api.PoolCandidacy{Type: "device", Name: "n1"}))
	check(t, c.Rebalance(ctx, api.RebalanceRequest{Type: "device"}))
	renewal, err := c.RenewLease(ctx, "slow", api.RenewRequest{Lease: slow.ID})
	check(t, errors.Join(err, wait.Equal(len(renewal.Releasing), 2)))
	for moved, grant := range renewal.Releasing {
		progress, err := c.RebalanceStatus(ctx, "device")
		check(t, errors.Join(err, wait.Equal(progress, api.Rebalance{Type: "device", Running: true, Moved: moved, Moving: 2 - moved})))
		check(t, c.Release(ctx, grant.EntityID, api.Release{Lease: slow.ID, FencingToken: grant.FencingToken}))
	}
}
