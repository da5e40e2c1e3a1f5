package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// etcdMaxTxnOps is the default of etcd's --max-txn-ops.
const etcdMaxTxnOps = 128

// buildEtcd builds etcd's own main package, which go.mod names as a tool.
func buildEtcd(t rig.T) (binary string) { return rig.Tool(t, "go.etcd.io/etcd/server/v3", "etcd") }

type etcdCluster struct {
	t         *trial
	dir       string
	urls      []string
	processes []*rig.Process
}

// startEtcd gives etcd its names, addresses and directories, and no other setting.
func startEtcd(t *trial) *etcdCluster {
	c := &etcdCluster{t: t, dir: rig.TempDir(t)}
	var peers []string
	for node := range clusterSize {
		c.urls = append(c.urls, "http://"+rig.Addr(t))
		peers = append(peers, fmt.Sprintf("etcd%d=http://%s", node+1, rig.Addr(t)))
	}
	for node, url := range c.urls {
		name, peer, _ := strings.Cut(peers[node], "=")
		c.processes = append(c.processes, rig.Spawn(t, name, t.etcdBinary,
			"--name", name, "--data-dir", c.dataDir(node), "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", url, "--advertise-client-urls", url,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer))
	}
	return c
}

func (c *etcdCluster) process(node int) *rig.Process { return c.processes[node] }
func (c *etcdCluster) url(node int) string           { return c.urls[node] }
func (c *etcdCluster) dataDir(node int) string       { return filepath.Join(c.dir, fmt.Sprint(node)) }

func (c *etcdCluster) leader() (leader int, term uint64) {
	wait.For(c.t, "an etcd leader", func() error {
		var members, leaders []uint64
		for node := range clusterSize {
			status, err := c.status(node)
			if err != nil {
				return err
			}
			members, leaders, term = append(members, status.Header.MemberId), append(leaders, status.Leader), status.RaftTerm
		}
		if leader = slices.Index(members, leaders[0]); leader < 0 || slices.Min(leaders) != slices.Max(leaders) {
			return fmt.Errorf("the members %x follow %x", members, leaders)
		}
		return nil
	})
	return leader, term
}

// status answers only once the node has caught up.
func (c *etcdCluster) status(node int) (*clientv3.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := listening(c.urls[node]); err != nil {
		return nil, err
	}
	cl := c.client([]int{node})
	defer cl.Close()
	if _, err := cl.Get(ctx, keyPrefix); err != nil {
		return nil, err
	}
	return cl.Status(ctx, c.urls[node])
}

// client returns one connection to each of the nodes.
func (c *etcdCluster) client(nodes []int, options ...grpc.DialOption) *clientv3.Client {
	return c.t.dialEtcd(pick(c.urls, nodes), options...)
}

func (c *etcdCluster) connect(nodes ...int) store {
	return c.t.newEtcdStore(pick(c.urls, nodes), c.t.etcdConnections)
}

func (c *etcdCluster) connectOnce(node int) store { return c.t.newEtcdStore(c.urls[node:node+1], 1) }
func (c *etcdCluster) etcdClient(node int) store  { return c.connect(node) }

func pick(addrs []string, nodes []int) (picked []string) {
	for _, node := range nodes {
		picked = append(picked, addrs[node])
	}
	return picked
}

func (t *trial) dialEtcd(endpoints []string, options ...grpc.DialOption) *clientv3.Client {
	cl, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), DialOptions: options})
	t.must(err)
	return cl
}

func (t *trial) newEtcdStore(endpoints []string, connections int) store {
	s := new(etcdStore)
	for range connections {
		s.clients = append(s.clients, t.dialEtcd(endpoints))
	}
	return s
}

// etcdStore spreads its calls over several connections.
type etcdStore struct {
	clients []*clientv3.Client
	calls   atomic.Uint64
}

func (s *etcdStore) next() *clientv3.Client { return s.clients[s.calls.Add(1)%uint64(len(s.clients))] }

func (s *etcdStore) close() {
	for _, cl := range s.clients {
		cl.Close()
	}
}

func (s *etcdStore) put(ctx context.Context, key string, value []byte) (uint64, error) {
	reply, err := s.next().Put(ctx, key, string(value))
	if err != nil {
		return 0, err
	}
	return uint64(reply.Header.Revision), nil
}

func (s *etcdStore) putAll(ctx context.Context, pairs []pair) error {
	for chunk := range slices.Chunk(pairs, etcdMaxTxnOps) {
		var ops []clientv3.Op
		for _, p := range chunk {
			ops = append(ops, clientv3.OpPut(p.key, string(p.value)))
		}
		if _, err := s.next().Txn(ctx).Then(ops...).Commit(); err != nil {
			return err
		}
	}
	return nil
}

func (s *etcdStore) get(ctx context.Context, key string) ([]byte, error) {
	reply, err := s.next().Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if len(reply.Kvs) == 0 {
		return nil, fmt.Errorf("%s is absent", key)
	}
	return reply.Kvs[0].Value, nil
}

func (s *etcdStore) list(ctx context.Context, visit func(key string, value []byte)) error {
	reply, err := s.next().Get(ctx, keyPrefix, clientv3.WithPrefix())
	if err != nil {
		return err
	}
	for _, kv := range reply.Kvs {
		visit(string(kv.Key), kv.Value)
	}
	return nil
}

func (s *etcdStore) watch(prefix string, after uint64) source {
	var replies clientv3.WatchChan
	return func(ctx context.Context) (uint64, int, error) {
		if replies == nil {
			replies = s.clients[0].Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(int64(after)+1))
		}
		reply := <-replies
		if len(reply.Events) == 0 {
			return 0, 0, errors.Join(errors.New("a watch ended"), reply.Err())
		}
		return uint64(reply.Events[len(reply.Events)-1].Kv.ModRevision), len(reply.Events), nil
	}
}

func (s *etcdStore) state(ctx context.Context) (revision uint64, keys int, err error) {
	reply, err := s.next().Get(ctx, keyPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, 0, err
	}
	return uint64(reply.Header.Revision), int(reply.Count), nil
}

// listening spares a new gRPC client the second that it waits after a refused dial.
func listening(url string) error {
	conn, err := net.DialTimeout("tcp", strings.TrimPrefix(url, "http://"), time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

// compact drops all but the newest revisions. By default etcd keeps every one.
func (s *etcdStore) compact(keep int) error {
	ctx, cancel := patiently()
	defer cancel()
	reply, err := s.next().Get(ctx, keyPrefix)
	if err != nil {
		return err
	}
	if floor := reply.Header.Revision - int64(keep); floor > 0 {
		if _, err := s.next().Compact(ctx, floor); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
	}
	return nil
}
