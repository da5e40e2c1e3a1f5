package main

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/internal/ctxtime"
)

const (
	etcdKeys = 4
	mutexTTL = 3 * time.Second
)

// withEtcdClient gives a workload etcd's own client, once the cluster has the format for it.
func withEtcdClient(work func(context.Context, *actor, *clientv3.Client)) func(context.Context, *actor) {
	return onceUpgraded(func(ctx context.Context, a *actor) {
		if a.released {
			return
		}
		dial := func(ctx context.Context, addr string) (net.Conn, error) {
			return a.Net.Dialer(a.name).DialContext(ctx, "tcp", addr)
		}
		config := clientv3.Config{Context: ctx, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(dial),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: callTimeout,
			}),
		}}
		for _, n := range a.Nodes {
			config.Endpoints = append(config.Endpoints, a.etcd[n].front)
		}
		client, err := clientv3.New(config)
		a.must(err)
		defer client.Close()
		work(ctx, a, client)
	})
}

func etcdKey(kv *mvccpb.KeyValue) history.EtcdKey {
	return history.EtcdKey{Key: string(kv.Key), Value: string(kv.Value), Revision: kv.ModRevision, Version: kv.Version}
}

// useEtcdKeys reads, puts, and compares and swaps. Each client begins with a read, so the first of all finds nothing.
func useEtcdKeys(ctx context.Context, a *actor, client *clientv3.Client) {
	seen, revision := map[string]int64{}, int64(0)
	for a.pause(ctx, 100*time.Millisecond) {
		order := a.random.Perm(etcdKeys)
		key, other := fmt.Sprint(history.EtcdFolder, order[0]), fmt.Sprint(history.EtcdFolder, order[1])
		var op history.EtcdOp
		switch kind := a.random.IntN(8); {
		case revision == 0, kind == 0:
		case kind == 1:
			op.At = revision
		case kind < 4:
			op.Key = key
		case kind < 6:
			op.Key, op.Value = key, a.value()
		default:
			op.Key, op.Value, op.Deletes, op.Expected = key, a.value(), other, seen[key]
		}
		op.Call = a.record.Now()
		if err := callEtcd(client, &op); err != nil {
			op.Error = err.Error()
		}
		op.Return = a.record.Now()
		a.record.Update(func(h *history.History) { h.Etcd.Ops = append(h.Etcd.Ops, op) })

		revision = max(revision, op.Revision)
		delete(seen, op.Key)
		for _, kv := range op.Read {
			seen[kv.Key] = kv.Revision
		}
	}
}

func callEtcd(client *clientv3.Client, op *history.EtcdOp) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	request := clientv3.OpGet(op.Key)
	switch {
	case op.Deletes != "":
		request = clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(op.Key), "=", op.Expected)},
			[]clientv3.Op{clientv3.OpPut(op.Key, op.Value), clientv3.OpDelete(op.Deletes)}, []clientv3.Op{request})
	case op.Value != "":
		request = clientv3.OpPut(op.Key, op.Value)
	case op.Key == "":
		request = clientv3.OpGet(history.EtcdFolder, clientv3.WithPrefix(), clientv3.WithRev(op.At))
	}
	reply, err := client.Do(ctx, request)
	var read []*mvccpb.KeyValue
	switch txn := reply.Txn(); {
	case err != nil:
		return err
	case reply.Put() != nil:
		op.Revision = reply.Put().Header.Revision
	case txn == nil:
		op.Revision, read = reply.Get().Header.Revision, reply.Get().Kvs
	case txn.Succeeded:
		op.Revision, op.Deleted = txn.Header.Revision, txn.Responses[1].GetResponseDeleteRange().Deleted
	default:
		op.Revision, op.Refused, read = txn.Header.Revision, true, txn.Responses[0].GetResponseRange().Kvs
	}
	for _, kv := range read {
		op.Read = append(op.Read, etcdKey(kv))
	}
	return nil
}

// watchEtcdKeys leaves it to etcd's client to resume a watch. Now and then it asks for progress, or begins another.
func watchEtcdKeys(ctx context.Context, a *actor, client *clientv3.Client) {
	for from := int64(1); a.pause(ctx, 100*time.Millisecond); {
		watch := history.EtcdWatch{From: from}
		during, end := context.WithTimeout(ctx, between(a.random, 2*time.Second, 15*time.Second))
		go func() {
			for ctxtime.Sleep(during, time.Second) {
				_ = client.RequestProgress(during) // The next may fare better.
			}
		}()
		for reply := range client.Watch(during, history.EtcdFolder, clientv3.WithPrefix(), clientv3.WithRev(from), clientv3.WithPrevKV()) {
			if reply.Err() != nil {
				from = max(from, reply.CompactRevision)
				continue
			}
			got := history.EtcdReply{At: a.record.Now(), Revision: reply.Header.Revision}
			for _, e := range reply.Events {
				event := history.EtcdEvent{EtcdKey: etcdKey(e.Kv)}
				if e.PrevKv != nil {
					event.Previous = new(etcdKey(e.PrevKv))
				}
				got.Events = append(got.Events, event)
			}
			watch.Replies, from = append(watch.Replies, got), got.Revision+1
		}
		end()
		a.record.Update(func(h *history.History) { h.Etcd.Watches = append(h.Etcd.Watches, watch) })
	}
}

// holdEtcdMutex takes the lock with a new session each time. Sometimes it keeps it, unrenewed, for all of the TTL.
func holdEtcdMutex(ctx context.Context, a *actor, client *clientv3.Client) {
	hold := func(ctx context.Context) {
		session, err := concurrency.NewSession(client, concurrency.WithContext(ctx), concurrency.WithTTL(int(mutexTTL.Seconds())))
		if err != nil {
			return
		}
		defer session.Orphan()
		mutex := concurrency.NewMutex(session, strings.TrimSuffix(history.MutexFolder, "/"))
		if mutex.Lock(ctx) != nil {
			return
		}
		session.Orphan()
		trusted := a.record.Now() + mutexTTL
		if _, err := client.KeepAliveOnce(ctx, session.Lease()); err != nil {
			return
		}
		held := history.Span{From: a.record.Now(), To: trusted}
		if a.random.IntN(8) > 0 {
			a.pause(ctx, 200*time.Millisecond)
			held.To = min(trusted, a.record.Now())
			_ = mutex.Unlock(ctx) // Otherwise the lease runs out.
		}
		a.record.Update(func(h *history.History) {
			h.Etcd.Holds = append(h.Etcd.Holds, history.Hold{Client: a.name, Span: held})
		})
	}
	for a.pause(ctx, 100*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, 3*mutexTTL)
		hold(attempt)
		cancel()
	}
}
