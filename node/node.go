package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/internal/holder"
	"github.com/tenure/tenure/node/internal/datadir"
	"github.com/tenure/tenure/node/internal/etcdapi"
	"github.com/tenure/tenure/node/internal/fleet"
	"github.com/tenure/tenure/node/internal/metrics"
	"github.com/tenure/tenure/node/internal/relay"
	"github.com/tenure/tenure/ownership"
)

// Node is a running member of a cluster. It is safe for concurrent use.
type Node struct {
	config                 Config
	credentials            credentials
	endpoint, etcdEndpoint string

	dir       *datadir.Dir
	machine   *fsm.Machine
	gossip    *gossip.Gossip
	consensus *consensus
	relay     *relay.Relay
	servers   *servers
	holder    *holder.Holder
	member    *membership
	metrics   *metrics.Metrics
	fleet     *fleet.Fleet

	// stopping ends when the node begins to stop. Its cause says why.
	stopping context.Context
	stop     context.CancelCauseFunc
	// running ends later, once the node has handed over. Every loop ends with it.
	running context.Context
	halt    context.CancelFunc
	loops   sync.WaitGroup
	done    chan struct{}
}

// Two causes of a stop are not failures.
var (
	errClosed = errors.New("the node is closed")
	errLeft   = errors.New("the node has left the cluster")
)

// Open starts a node, and returns without waiting for its peers: see
// [Node.WaitReady]. The node runs until [Node.Close], however ctx ends.
func Open(ctx context.Context, config Config) (*Node, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	config.Logger = config.Logger.With("node", config.Name)
	n := &Node{config: config, member: newMembership(), done: make(chan struct{})}
	n.stopping, n.stop = context.WithCancelCause(context.Background())
	n.metrics = metrics.New(n.sample)
	n.running, n.halt = context.WithCancel(context.Background())
	n.machine = fsm.New(func(err error) {
		if !errors.Is(err, fsm.ErrNewer) && !errors.Is(err, ownership.ErrMissingStrategy) {
			err = n.dir.Damaged(err)
		}
		n.stop(err)
	}, config.Strategies...)
	if err := n.start(); err != nil {
		n.stop(err)
		n.release()
		if cause := n.machine.Err(); errors.Is(cause, ownership.ErrMissingStrategy) {
			return nil, cause // Raft reports only that no snapshot would load.
		}
		return nil, err
	}
	go func() {
		defer close(n.done)
		<-n.stopping.Done()
		n.handOver()
		n.release()
	}()
	return n, nil
}

func (n *Node) start() (err error) {
	if n.credentials, err = loadCredentials(n.config); err != nil {
		return err
	}
	if n.dir, err = datadir.Open(n.config.DataDir, n.config.Name); err != nil {
		return err
	}
	if n.consensus, err = listenForPeers(n.config.raftPort()); err != nil {
		return err
	}
	n.relay = relay.New(n.dir.ID(), n.machine, n.consensus)
	n.fleet = n.newFleet()
	if n.servers, n.endpoint, err = listenForClients(n.config, n.credentials, backend{n.relay, n}, n.fleet, n.metrics); err != nil {
		return err
	}
	if n.etcdEndpoint, err = n.servers.listenForEtcd(etcdapi.Config{Cluster: etcdCluster{n}, ID: n.dir.ID(), Metrics: n.metrics}); err != nil {
		return err
	}
	n.gossip, err = gossip.Start(gossip.Config{
		Self: gossip.Meta{
			Name: n.config.Name, ID: n.dir.ID(), Cluster: n.dir.Cluster(),
			RaftAddr: n.consensus.addr, Expect: n.config.BootstrapExpect, Format: fsm.Format, EtcdURL: n.etcdEndpoint,
		},
		BindAddr: n.config.GossipAddr, AdvertiseAddr: n.config.GossipAdvertise, Join: n.config.Join, Logger: n.config.Logger,
		Keys: n.credentials.gossipKeys(),
	})
	if err != nil {
		return err
	}
	// A node with data starts Raft here, so that Open is what reports a damaged directory.
	if cluster := n.dir.Cluster(); cluster != "" {
		if err := n.startRaft(cluster); err != nil {
			return err
		}
	}
	n.holder = holder.Start(holder.Config{Backend: memberBackend{n.servers.client, n.servers.service}, Name: n.config.Name, Open: n.join, Logger: n.config.Logger})
	n.loops.Go(func() { n.relay.Run(n.running) })
	n.loops.Go(func() {
		if err := n.belong(n.stopping); err != nil {
			n.stop(err)
		}
	})
	n.loops.Go(func() { n.reportDelay(n.stopping) })
	n.loops.Go(func() { n.fleet.Run(n.stopping) })
	n.followCredentials()
	n.servers.serve(&n.loops, n.stop)
	n.config.Logger.Info("listening", "http", n.endpoint, "raft", n.consensus.addr, "gossip", n.gossip.Addr())
	return nil
}

// WaitReady returns once the node is a member of a cluster that has a leader, and has caught up.
func (n *Node) WaitReady(ctx context.Context) error {
	select {
	case <-n.member.ready:
		_, err := n.relay.Read(ctx)
		return err
	case <-n.stopping.Done():
		return context.Cause(n.stopping)
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", n.member.waitingFor(), ctx.Err())
	}
}

// Client returns a client that calls this node within the process, and needs no token. The node closes it.
func (n *Node) Client() *client.Client { return n.servers.client }

// Endpoint returns the URL of the node's HTTP API.
func (n *Node) Endpoint() string { return n.endpoint }

// GossipAddr returns the address that other nodes can be given in [Config.Join].
func (n *Node) GossipAddr() string { return n.gossip.Addr() }

// Done is closed once the node has stopped: by Close, by leaving the cluster, or for the reason that Err gives.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns the failure that stopped the node, or nil.
func (n *Node) Err() error {
	if err := context.Cause(n.stopping); !errors.Is(err, errClosed) && !errors.Is(err, errLeft) {
		return err
	}
	return nil
}

// Close hands over the node's entities and its leadership, finishes the requests
// in progress, and stops. The node stays a member, unless [Config.LeaveOnExit]
// is set. Close takes some seconds at most, returns Err, and may be called again.
func (n *Node) Close() error {
	n.stop(errClosed)
	<-n.done
	return n.Err()
}

const (
	// Once its lease has run out, a node's entities move whether it has handed them over or not.
	handOverTimeout = memberTTL
	stepDownTimeout = 2 * time.Second
)

// handOver passes on what the node holds. Whatever fails here, leases and elections do a little later.
func (n *Node) handOver() {
	if n.config.LeaveOnExit && errors.Is(context.Cause(n.stopping), errClosed) {
		if _, err := n.leave(n.running); err != nil {
			n.config.Logger.Warn("cannot leave the cluster; the node stays a member", "error", err)
		}
	}
	timeout := handOverTimeout
	if n.Err() != nil {
		timeout = 0 // A node that has failed cannot commit anything.
	}
	if err := within(n.running, timeout, n.holder.Stop); err != nil {
		n.config.Logger.Debug("the lease was not ended, and will run out", "error", err)
	}
	if n.Err() == nil {
		if err := within(n.running, stepDownTimeout, n.consensus.stepDown); err != nil {
			n.config.Logger.Debug("the leadership was not handed over", "error", err)
		}
	}
}

// release frees whatever the node has got as far as acquiring.
func (n *Node) release() {
	var errs []error
	if n.servers != nil {
		n.servers.close()
	}
	n.halt()
	if n.consensus != nil {
		errs = append(errs, n.consensus.close())
	}
	n.loops.Wait()
	if n.gossip != nil && n.member.left.Load() {
		errs = append(errs, n.gossip.Leave())
	} else if n.gossip != nil {
		errs = append(errs, n.gossip.Close())
	}
	if n.dir != nil {
		errs = append(errs, n.dir.Close())
	}
	if err := errors.Join(errs...); err != nil {
		n.config.Logger.Warn("the node did not stop cleanly", "error", err)
	}
}

func within(ctx context.Context, timeout time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return do(ctx)
}
