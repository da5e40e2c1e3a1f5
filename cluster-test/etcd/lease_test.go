package etcd

import (
	"flag"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

var leases = flag.Int("leases", 1000, "how many leases to keep alive")

// A long run: go test -C cluster-test ./etcd -run TestLiveLeases -leases 100000
func TestLiveLeasesCostNoLogEntry(t *testing.T) {
	c, addrs := startThree(t)
	ttl := 20 + int64(*leases)/2000
	conn := dial(t, leaderFirst(c, addrs)[1])
	client := etcdserverpb.NewLeaseClient(conn)
	const granters = 200
	var granting sync.WaitGroup
	for first := range granters {
		granting.Go(func() {
			for id := first + 1; id <= *leases; id += granters {
				if _, err := client.LeaseGrant(t.Context(), &etcdserverpb.LeaseGrantRequest{ID: int64(id), TTL: ttl}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	granting.Wait()

	stream, err := client.LeaseKeepAlive(t.Context())
	check(t, err)
	renewAll := func() {
		var sending sync.WaitGroup
		defer sending.Wait()
		sending.Go(func() {
			for id := range int64(*leases) {
				_ = stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: id + 1}) // Recv says why it failed.
			}
		})
		for range *leases {
			reply, err := stream.Recv()
			check(t, err)
			check(t, wait.Equal(reply.TTL, ttl))
		}
	}
	position := func() (index, term uint64) {
		status, err := etcdserverpb.NewMaintenanceClient(conn).Status(t.Context(), new(etcdserverpb.StatusRequest))
		check(t, err)
		return status.RaftIndex, status.RaftTerm
	}
	renewAll()
	_, err = client.LeaseLeases(t.Context(), new(etcdserverpb.LeaseLeasesRequest)) // The follower catches up.
	check(t, err)
	// A stall of the machine can bring an election, or the record of a silent member. The count then starts again.
	const rounds, mostRounds = 4, 16
	index, term := position()
	third := time.Tick(time.Duration(ttl) * time.Second / 3)
	for round, clean := 0, 0; clean < rounds; round++ {
		if round == mostRounds {
			t.Fatal("the log never stood still for longer than a TTL")
		}
		<-third
		renewAll()
		clean++
		if after, termAfter := position(); after != index {
			t.Logf("the log went from entry %d of term %d to %d of term %d", index, term, after, termAfter)
			index, term, clean = after, termAfter, 0
		}
	}
}

func TestOnlyAnUnrenewedLeaseEndsAcrossElections(t *testing.T) {
	c, addrs := startThree(t)
	const ttl = 8
	client := newClient(t, addrs...)
	live := newSession(t, addrs...)
	began := time.Now()
	dead, err := client.Grant(t.Context(), ttl)
	check(t, err)
	kept, err := client.Grant(t.Context(), ttl)
	check(t, err)
	_, err = client.KeepAlive(t.Context(), kept.ID)
	check(t, err)
	mustPut(t, client, "/dead", "", clientv3.WithLease(dead.ID))
	mustPut(t, client, "/kept", "", clientv3.WithLease(kept.ID))
	mustPut(t, client, "/session", "", clientv3.WithLease(live.Lease()))
	rig.Output(t, "", c.CLI("put", "/ttl", "v", "--ttl", "8s")...)
	rig.Output(t, "", c.CLI("put", "/rewritten", "v", "--ttl", "8s")...)
	rig.Output(t, "", c.CLI("put", "/rewritten", "lasting")...)

	// No term is as long as a TTL, unless the machine is very slow.
	wait.For(t, "the two keys to go", func() error {
		time.Sleep(2 * time.Second)
		leader := c.Leader()
		leader.Restart()
		leader.WaitReady()
		got, err := client.Get(t.Context(), "/", clientv3.WithPrefix())
		if err != nil {
			return err
		}
		keys := ""
		for _, kv := range got.Kvs {
			keys += string(kv.Key)
		}
		if len(got.Kvs) < 5 && time.Since(began) < ttl*time.Second {
			t.Fatalf("after %v only %s are left", time.Since(began), keys)
		}
		return wait.Equal(keys, "/kept/rewritten/session")
	})
	_, err = client.KeepAliveOnce(t.Context(), dead.ID)
	check(t, wait.Equal(err, rpctypes.ErrLeaseNotFound))
	left, err := client.Leases(t.Context())
	check(t, err)
	check(t, wait.Equal(len(left.Leases), 2))
}

func TestAWatchThatRequiresALeaderEndsWithoutOne(t *testing.T) {
	c, addrs := startThree(t)
	client := newClient(t, addrs[0])
	watch := client.Watch(clientv3.WithRequireLeader(t.Context()), "k", clientv3.WithCreatedNotify())
	check(t, wait.Equal((<-watch).Created, true))
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	select {
	case reply := <-watch:
		check(t, wait.Equal(reply.Err(), rpctypes.ErrNoLeader))
	case <-time.After(wait.Patience):
		t.Error("the watch goes on")
	}
}
