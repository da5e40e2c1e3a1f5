package clustertest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestAKeyLastsAsLongAsItsLease(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	leader, via, _ := o.roles()
	c, err := client.New(client.Config{Endpoints: o.Endpoints()})
	check(t, err)
	defer c.Close()
	renewing, err := c.OpenWorker(t.Context(), client.WorkerConfig{Name: "renewing", TTL: 5 * time.Second})
	check(t, err)
	silent, err := c.OpenLease(t.Context(), api.WorkerRequest{Name: "silent", TTL: renewing.Lease().TTL})
	check(t, err)
	o.must(via, "PUT", "/v1/kv/renewing?lease="+renewing.Lease().ID, "here")
	o.must(via, "PUT", "/v1/kv/silent?lease="+silent.ID, "here")
	gone := func(key string) error {
		if _, err := via.Do("GET", "/v1/kv/"+key, ""); !errors.Is(err, api.ErrNotFound) {
			return fmt.Errorf("reading /%s gives the error %w", key, err)
		}
		return nil
	}

	leader.Kill() // Its successor times the leases.
	wait.For(t, "the silent worker's key to go", func() error { return gone("silent") })
	o.must(via, "GET", "/v1/kv/renewing", "")

	check(t, renewing.Close(t.Context()))
	check(t, gone("renewing"))
	if _, err := via.Do("PUT", "/v1/kv/late?lease="+renewing.Lease().ID, "here"); !errors.Is(err, api.ErrLeaseLost) {
		t.Errorf("a write under the ended lease: got %v, want lease_lost", err)
	}
	check(t, gone("late"))

	if _, err := c.RenewLease(t.Context(), "silent", api.RenewRequest{Lease: silent.ID}); !errors.Is(err, api.ErrLeaseLost) {
		t.Errorf("renewing the lease that lost its key: got %v, want lease_lost", err)
	}
	check(t, gone("silent"))
}
