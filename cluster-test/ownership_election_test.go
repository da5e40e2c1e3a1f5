package clustertest

import (
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// Every term here is shorter than the TTL. Only the time between a write that
// shows a leader and that leader's death is counted, so the bound is two TTLs.
func TestElectionsKeepNoDeadHolderAliveAndExpireNoLiveOne(t *testing.T) {
	tier.Slow(t)
	const ttl, term = 8 * time.Second, 2 * time.Second
	o := observe(t, rig.Config{})
	c, err := client.New(client.Config{Endpoints: o.Endpoints()})
	check(t, err)
	defer c.Close()
	live, err := c.OpenWorker(t.Context(), client.WorkerConfig{Name: "live", TTL: ttl})
	check(t, err)
	defer live.Close(t.Context())
	for _, name := range []string{"dead", "removed"} {
		_, err = c.OpenLease(t.Context(), api.WorkerRequest{Name: name, TTL: api.Duration(ttl)})
		check(t, err)
	}
	via := o.Leader()
	o.register(via, "kept", "live")
	o.register(via, "lapsing", "dead", "live")
	o.register(via, "releasing", "removed", "live")
	o.must(via, "DELETE", "/v1/workers/removed", "") // Its handover is never confirmed.
	kept := o.awaitEntity(via, "kept", "live [live]")

	for led := time.Duration(0); ; led += term {
		leader := o.Leader()
		o.awaitWritable(leader)
		time.Sleep(term)
		owned, err := rig.JSON[api.EntityList](leader.Do("GET", "/v1/entities?owner=live", ""))
		if err == nil && len(owned.Entities) == 3 {
			t.Logf("both entities had moved after %v under leaders", led+term)
			break
		}
		if led+term >= 2*ttl {
			t.Fatalf("after %v under leaders, the live worker owns only %+v (%v)", led+term, owned.Entities, err)
		}
		leader.Kill()
		o.Leader()
		leader.Start()
		leader.WaitReady()
	}
	o.wantSameGrant(o.Leader(), kept)

	t.Log("no quorum, for longer than the TTL")
	o.Except(o.Leader())[0].Kill()
	o.Leader().Kill()
	time.Sleep(ttl + time.Second)
	o.StartAll()
	wait.For(t, "a renewal", func() error {
		_, err := c.RenewLease(t.Context(), "live", api.RenewRequest{Lease: live.Lease().ID})
		return err
	})
	o.wantSameGrant(o.Leader(), kept)
}
