package main

import (
	"context"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

type tenureCluster struct {
	*rig.Cluster
	t *trial
}

func startTenure(t *trial, kafka string) tenureCluster {
	return tenureCluster{rig.Start(t, rig.Config{Nodes: clusterSize, Kafka: kafka, Flags: strings.Fields(t.tenureFlags)}), t}
}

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
	config := client.Config{Timeout: wait.Patience}
	for _, node := range nodes {
		config.Endpoints = append(config.Endpoints, c.Endpoints()[node])
	}
	cl, err := client.New(config)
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

func (s tenureStore) state(ctx context.Context) (revision uint64, keys int, err error) {
	// A status is one node's own view, so a read first brings that up to date.
	if _, err := s.List(ctx, keyPrefix, client.Page{Limit: 1}); err != nil {
		return 0, 0, err
	}
	status, err := s.Status(ctx)
	return status.Revision, status.Keys, err
}
