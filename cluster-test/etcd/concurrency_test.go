package etcd

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func newSession(t *testing.T, addrs ...string) *concurrency.Session {
	t.Helper()
	session, err := concurrency.NewSession(newClient(t, addrs...))
	check(t, err)
	return session
}

func TestConcurrencyPackage(t *testing.T) {
	c, addrs := startThree(t)
	// A client gives up on a write whose node dies, on etcd too. These go through the followers, and see no error.
	followers, kill := spareFollowers(c, addrs)
	first, second := concurrency.NewElection(newSession(t, addrs...), "/e"), concurrency.NewElection(newSession(t, followers...), "/e")
	check(t, first.Campaign(t.Context(), "first"))
	observed, elected := second.Observe(t.Context()), make(chan error, 1)
	check(t, wait.Equal(string((<-observed).Kvs[0].Value), "first"))
	go func() { elected <- second.Campaign(t.Context(), "second") }()

	const workers, rounds = 4, 15
	var holders, done atomic.Int32
	var working sync.WaitGroup
	for range workers {
		session := newSession(t, followers...)
		round := func() error {
			mutex := concurrency.NewMutex(session, "lock")
			if err := mutex.Lock(t.Context()); err != nil {
				return err
			}
			if holders.Add(1) != 1 {
				t.Error("two hold the lock")
			}
			time.Sleep(20 * time.Millisecond)
			holders.Add(-1)
			if err := mutex.Unlock(t.Context()); err != nil {
				return err
			}
			_, err := concurrency.NewSTM(session.Client(), func(stm concurrency.STM) error {
				for _, key := range []string{"a", "b"} {
					n, _ := strconv.Atoi(stm.Get(key))
					stm.Put(key, strconv.Itoa(n+1))
				}
				return nil
			})
			return err
		}
		working.Go(func() {
			for range rounds {
				if err := round(); err != nil {
					t.Error(err)
				}
				done.Add(1)
			}
		})
	}
	wait.Until(t, "some rounds", func() bool { return done.Load() >= rounds })
	kill()
	working.Wait()
	got, err := newClient(t, followers...).Get(t.Context(), "b")
	check(t, err)
	check(t, wait.Equal(string(got.Kvs[0].Value), fmt.Sprint(workers*rounds)))

	check(t, wait.Equal(len(elected), 0))
	check(t, first.Resign(t.Context()))
	check(t, <-elected)
	check(t, wait.Equal(string((<-observed).Kvs[0].Value), "second"))
}

// The same calls, with etcd's own stubs, must read the same on both.
func TestLockAndElectionServices(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, addrs := startTenure(t, rig.Config{Nodes: 1})
	if want, got := lockTranscript(t, startEtcd(t)), lockTranscript(t, addrs[0]); got != want {
		t.Errorf("etcd:\n%s\nTenure:\n%s", want, got)
	}
}

func lockTranscript(t *testing.T, addr string) (transcript string) {
	ctx, conn, client := t.Context(), dial(t, addr), newClient(t, addr)
	note := func(text []byte, err error) { transcript += fmt.Sprintf("%s %v\n", text, err) }
	queued := func(prefix string, n int64) {
		wait.For(t, "the queue", func() error {
			got, err := client.Get(ctx, prefix, clientv3.WithPrefix())
			check(t, err)
			return wait.Equal(got.Count, n)
		})
	}
	for id := range int64(3) {
		_, err := etcdserverpb.NewLeaseClient(conn).LeaseGrant(ctx, &etcdserverpb.LeaseGrantRequest{ID: 10 + id, TTL: 600})
		check(t, err)
	}

	locks := v3lockpb.NewLockClient(conn)
	lock := func(ctx context.Context, lease int64) (finish func()) {
		var reply *v3lockpb.LockResponse
		var err error
		var locking sync.WaitGroup
		locking.Go(func() { reply, err = locks.Lock(ctx, &v3lockpb.LockRequest{Name: []byte("l"), Lease: lease}) })
		return func() {
			locking.Wait()
			note(reply.GetKey(), err)
		}
	}
	lock(ctx, 99)()
	lock(ctx, 10)()
	lock(ctx, 10)()
	impatient, giveUp := context.WithCancel(ctx)
	finish := lock(impatient, 11)
	queued("l/", 2)
	giveUp()
	finish()
	queued("l/", 1)
	finish = lock(ctx, 12)
	queued("l/", 2)
	expired := lock(ctx, 11)
	queued("l/", 3)
	_, err := client.Delete(ctx, "l/b")
	check(t, err)
	_, err = locks.Unlock(ctx, &v3lockpb.UnlockRequest{Key: []byte("l/a")})
	note(nil, err)
	finish()
	_, err = locks.Unlock(ctx, &v3lockpb.UnlockRequest{Key: []byte("l/c")})
	note(nil, err)
	expired()

	elections, name := v3electionpb.NewElectionClient(conn), &v3electionpb.LeaderRequest{Name: []byte("/e")}
	_, err = elections.Leader(ctx, name)
	note(nil, err)
	won, err := elections.Campaign(ctx, &v3electionpb.CampaignRequest{Name: name.Name, Lease: 10, Value: []byte("1")})
	note(won.GetLeader().GetKey(), err)
	observer, err := elections.Observe(ctx, name)
	check(t, err)
	observe := func() {
		seen, err := observer.Recv()
		note(fmt.Appendf(nil, "%s=%s v%d", seen.GetKv().GetKey(), seen.GetKv().GetValue(), seen.GetKv().GetVersion()), err)
	}
	observe()
	go func() {
		_, _ = elections.Campaign(ctx, &v3electionpb.CampaignRequest{Name: name.Name, Lease: 11, Value: []byte("next")})
	}()
	queued("/e/", 2)
	for _, value := range []string{"2", "3"} {
		_, err = elections.Proclaim(ctx, &v3electionpb.ProclaimRequest{Leader: won.Leader, Value: []byte(value)})
		note(nil, err)
	}
	_, err = elections.Resign(ctx, &v3electionpb.ResignRequest{Leader: won.Leader})
	note(nil, err)
	observe()
	observe()
	observe()
	_, err = elections.Proclaim(ctx, &v3electionpb.ProclaimRequest{Leader: won.Leader})
	note(nil, err)
	_, err = elections.Resign(ctx, new(v3electionpb.ResignRequest))
	note(nil, err)
	leader, err := elections.Leader(ctx, name)
	note(leader.GetKv().GetValue(), err)
	return transcript
}
