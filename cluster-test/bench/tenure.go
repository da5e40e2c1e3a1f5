package main

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

type tenureCluster struct {
	*rig.Cluster
	t         *trial
	etcdAddrs []string
}

func startTenure(t *trial, kafka string, flags ...string) tenureCluster {
	c := tenureCluster{Cluster: rig.New(t, rig.Config{Nodes: clusterSize, Kafka: kafka, Flags: append(flags, strings.Fields(t.tenureFlags)...)}), t: t}
	for node, n := range c.Nodes {
		c.etcdAddrs = append(c.etcdAddrs, rig.Addr(t))
		n.Flags = append(n.Flags, "--etcd-addr", c.etcdAddrs[node])
	}
	c.StartAll()
	return c
}

func (c tenureCluster) etcdClient(node int) store {
	return c.t.newEtcdStore(c.etcdAddrs[node:node+1], c.t.etcdConnections)
}

func (c tenureCluster) connectOnce(node int) store    { return c.connect(node) }
func (c tenureCluster) process(node int) *rig.Process { return c.Nodes[node].Process }
func (c tenureCluster) url(node int) string           { return c.Endpoints()[node] }
func (c tenureCluster) dataDir(node int) string       { return c.Nodes[node].DataDir }
func (c tenureCluster) connect(nodes ...int) store    { return tenureStore{c.client(nodes...)} }

func (c tenureCluster) leader() (node int, term uint64) {
	for _, n := range c.Nodes {
		n.WaitReady()
	}
	node = slices.Index(c.Nodes, c.Leader())
	return node, c.status(node).Term
}

func (c tenureCluster) status(node int) api.Status {
	status, err := c.Nodes[node].Status()
	c.t.must(err)
	return status
}

func (c tenureCluster) client(nodes ...int) *client.Client {
	cl, err := client.New(client.Config{Endpoints: pick(c.Endpoints(), nodes), Timeout: wait.Patience})
	c.t.must(err)
	return cl
}

type tenureStore struct{ *client.Client }

func (s tenureStore) close() { s.Close() }

func (s tenureStore) put(ctx context.Context, key string, value []byte) (uint64, error) {
	return s.Put(ctx, key, value)
}

func (s tenureStore) putAll(ctx context.Context, pairs []pair) error {
	for chunk := range slices.Chunk(pairs, api.MaxTxnOps) {
		var txn api.Txn
		for _, p := range chunk {
			txn.Then = append(txn.Then, api.Put(p.key, p.value))
		}
		if _, err := s.Txn(ctx, txn); err != nil {
			return err
		}
	}
	return nil
}

func (s tenureStore) get(ctx context.Context, key string) ([]byte, error) {
	item, err := s.Get(ctx, key)
	return item.Value, err
}

func (s tenureStore) list(ctx context.Context, visit func(key string, value []byte)) error {
	for item, err := range s.Items(ctx, keyPrefix) {
		if err != nil {
			return err
		}
		visit(item.Key, item.Value)
	}
	return nil
}

func (s tenureStore) watch(prefix string, after uint64) source {
	var next func() ([]api.Event, error, bool)
	return func(ctx context.Context) (uint64, int, error) {
		if next == nil {
			// The iterator ends with the context, so nothing has to stop it.
			next, _ = iter.Pull2(s.Watch(ctx, api.Watch{Prefix: prefix, AfterRevision: &after}))
		}
		for {
			events, err, more := next()
			if err != nil || !more {
				return 0, 0, errors.Join(errors.New("a watch ended"), err)
			}
			if events[0].Type != api.EventProgress {
				return events[0].Revision, len(events), nil
			}
		}
	}
}

func (s tenureStore) state(ctx context.Context) (revision uint64, keys int, err error) {
	// A status is one node's own view, so a read first brings that up to date.
	if _, err := s.List(ctx, keyPrefix, client.Page{Limit: 1}); err != nil {
		return 0, 0, err
	}
	status, err := s.Status(ctx)
	return status.Revision, status.Keys, err
}
