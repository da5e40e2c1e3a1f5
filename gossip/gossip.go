// Package gossip tells a node which other nodes exist, where they are, and
// whether each is alive, unreachable or has left. It reports and decides
// nothing: the leader commits the statuses that it believes.
//
// It is a part of package node, which is what programs embed. Of Tenure's
// packages it imports only api.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/tenure/tenure/api"
)

// How long a departing node waits for each of its last messages to go out.
const (
	leavingWait = 2 * time.Second
	goodbyeWait = 500 * time.Millisecond
)

var errClosed = errors.New("gossip has stopped")

// Config describes a node to Start.
type Config struct {
	Self Meta
	// BindAddr is the host:port on which to listen, for both TCP and UDP.
	BindAddr string
	// AdvertiseAddr is the host:port at which peers reach this node. It
	// defaults to the address that was bound.
	AdvertiseAddr string
	// Join lists the host:port of other nodes. A DNS name stands for all of
	// its addresses, and is looked up again on every attempt.
	Join []string
	// Keys encrypt and authenticate every message: the first those that are sent,
	// and any those that are received. Without keys, messages are plain.
	Keys []Key
	// Logger defaults to slog.Default.
	Logger *slog.Logger

	tune func(*memberlist.Config) // for tests
}

// Peer is a node as its newest process described it, and its status.
type Peer struct {
	Meta
	Status api.Liveness
}

// Gossip is one node's part in the protocol. It is safe for concurrent use.
type Gossip struct {
	addr      string
	list      *memberlist.Memberlist
	keyring   *memberlist.Keyring // nil without keys
	peerTable *peerTable
	joiner    *joiner
	stop      context.CancelFunc
	loops     sync.WaitGroup

	mu     sync.Mutex // serializes what this node announces
	closed bool
}

// Start listens and returns without waiting for any peer. Until Close it keeps
// trying the Join addresses and the peers that have become unreachable.
func Start(cfg Config) (*Gossip, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	for _, addr := range cfg.Join {
		if _, port, err := splitAddr(addr); err != nil || port == 0 {
			return nil, fmt.Errorf("the join address %q is not a host and a port, such as 10.0.0.1:7422", addr)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	g, err := start(ctx, cfg)
	if err != nil {
		stop()
		return nil, err
	}
	g.stop = stop
	g.loops.Go(func() { g.joiner.run(ctx) })
	g.loops.Go(func() { g.replacePredecessors(ctx) })
	return g, nil
}

func start(ctx context.Context, cfg Config) (*Gossip, error) {
	keyring, err := newKeyring(cfg.Keys)
	if err != nil {
		return nil, err
	}
	libraryLog := newLibraryLog(cfg.Logger)
	network, err := listen(ctx, cfg.BindAddr, cfg.AdvertiseAddr, libraryLog)
	if err != nil {
		return nil, err
	}
	self := nodeMeta{Meta: cfg.Self, incarnation: newIncarnation(), dnsAddr: network.dnsAddr}
	if err := self.check(); err != nil {
		return nil, errors.Join(err, network.Shutdown())
	}
	peerTable := newPeerTable(self)
	hooks := &delegate{peerTable: peerTable, log: cfg.Logger}

	conf := memberlist.DefaultLANConfig()
	// To memberlist every process is a new node. It would overlook a quick
	// restart under a known name, and refuse one at a new address.
	conf.Name = self.nodeName()
	conf.Transport = network
	conf.Keyring = keyring
	conf.Logger = libraryLog
	conf.Delegate, conf.Events, conf.Alive, conf.Merge = hooks, hooks, hooks, hooks
	// These declare a death in two to three seconds among three nodes.
	conf.ProbeInterval = 400 * time.Millisecond
	conf.ProbeTimeout = 200 * time.Millisecond
	conf.GossipInterval = 100 * time.Millisecond
	conf.SuspicionMult = 4
	conf.SuspicionMaxTimeoutMult = 2
	conf.AwarenessMaxMultiplier = 4
	conf.PushPullInterval = 5 * time.Second
	conf.TCPTimeout = 2 * time.Second
	conf.EnableCompression = false // random ids do not compress
	if cfg.tune != nil {
		cfg.tune(conf)
	}
	list, err := memberlist.Create(conf)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start gossip: %w", err), network.Shutdown())
	}
	network.open()
	return &Gossip{
		addr:      network.addr(),
		list:      list,
		keyring:   keyring,
		peerTable: peerTable,
		joiner:    newJoiner(list, peerTable, cfg.Join, cfg.Logger),
	}, nil
}

// Addr returns the address that this node advertises.
func (g *Gossip) Addr() string { return g.addr }

// Peers returns every known node once, this one included, ordered by ID, and a
// channel that closes when that answer or Unanswered's may have changed. Once
// this node has a cluster, nodes of any other are left out.
func (g *Gossip) Peers() ([]Peer, <-chan struct{}) { return g.peerTable.peers() }

// RaftAddr returns the last known Raft address of a node, whatever the status.
func (g *Gossip) RaftAddr(id string) (string, bool) { return g.peerTable.raftAddr(id) }

// Unanswered returns the Join addresses that have never answered. A later call
// of Peers includes the nodes that did, and those that they knew to be alive.
func (g *Gossip) Unanswered() []string { return g.joiner.unanswered() }

// Update changes what this node says of itself, and returns without waiting
// for peers to hear it. The ID cannot change. After an error nothing has.
func (g *Gossip) Update(change func(*Meta)) error {
	return g.announce(func(c *nodeMeta) { change(&c.Meta) }, 0)
}

// announce publishes changed metadata, and waits up to wait for it to be sent.
func (g *Gossip) announce(change func(*nodeMeta), wait time.Duration) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errClosed
	}
	self := g.peerTable.own()
	id := self.ID
	change(&self)
	if self.ID != id {
		return errors.New("a node's ID cannot change")
	}
	if err := self.check(); err != nil {
		return err
	}
	g.peerTable.setOwn(self)
	// To memberlist no timeout means for ever. Its one error is that the wait
	// ended, and the message stays queued.
	_ = g.list.UpdateNode(max(wait, time.Nanosecond))
	return nil
}

// replacePredecessors announces that this process replaces any other that it
// hears of under its own ID. That orders a node's processes without a clock.
func (g *Gossip) replacePredecessors(ctx context.Context) {
	for {
		select {
		case old := <-g.peerTable.predecessors:
			// The metadata has room set aside for this, so only Close can refuse it.
			_ = g.announce(func(c *nodeMeta) { c.replace(old) }, 0)
		case <-ctx.Done():
			return
		}
	}
}

// Leave announces that this node is leaving for good, and closes. Peers that
// hear it say api.Removed; one that is cut off at the time may not.
func (g *Gossip) Leave() error {
	if err := g.announce(func(c *nodeMeta) { c.leaving = true }, leavingWait); err != nil {
		return err
	}
	return g.Close()
}

// Close stops as for a restart: peers say api.Unreachable, without waiting for
// their probes to fail. It may be called again, and after Leave.
//
// A probe that memberlist has begun waits out its timer, for up to two seconds
// after Close. It holds no socket.
func (g *Gossip) Close() error {
	defer g.loops.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	g.stop()
	_ = g.list.Leave(goodbyeWait) // peers that miss it find out by probing
	return g.list.Shutdown()
}
