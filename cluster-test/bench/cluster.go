package main

import (
	"context"

	"github.com/tenure/tenure/cluster-test/internal/rig"
)

const clusterSize = 3

// A cluster is one side's nodes, numbered from 0. Its methods fail the trial if
// they cannot do their job, so only the trial's goroutine may call them.
type cluster interface {
	process(node int) *rig.Process
	url(node int) string
	dataDir(node int) string
	// leader waits until all nodes follow one, and have caught up with it.
	leader() (node int, term uint64)
	// connect returns a client of these nodes.
	connect(nodes ...int) store
	// connectOnce returns a client that needs only one connection.
	connectOnce(node int) store
	// etcdClient returns etcd's own client of a node, whichever side it belongs to.
	etcdClient(node int) store
	// contend readies one candidate for an election.
	contend(e *election, candidate int) contender
}

// A store is one side's own Go client. It is safe for concurrent use.
type store interface {
	put(ctx context.Context, key string, value []byte) (revision uint64, err error)
	// putAll writes in transactions as large as the side allows.
	putAll(ctx context.Context, pairs []pair) error
	// get is linearizable, and fails if the key is absent.
	get(ctx context.Context, key string) ([]byte, error)
	// list is linearizable too. It visits every key of the benchmark.
	list(ctx context.Context, visit func(key string, value []byte)) error
	// watch follows the changes under a prefix that come after a revision.
	watch(prefix string, after uint64) source
	// state is linearizable as well.
	state(ctx context.Context) (revision uint64, keys int, err error)
	close()
}

type pair struct {
	key   string
	value []byte
}

// start starts the side's cluster. Tenure publishes to kafka unless that is "".
func (t *trial) start(kafka string) {
	if t.side == tenure {
		t.cluster = startTenure(t, kafka)
	} else {
		t.cluster = startEtcd(t)
	}
	t.cluster.leader()
}

// connectToLeader spares both sides the cost of forwarding.
func (t *trial) connectToLeader() store {
	leader, _ := t.cluster.leader()
	s := t.cluster.connect(leader)
	t.Cleanup(s.close)
	return s
}
