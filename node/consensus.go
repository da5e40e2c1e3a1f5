package node

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/leader"
	"github.com/tenure/tenure/node/internal/peer"
	"github.com/tenure/tenure/node/internal/replica"
)

// consensus is the Raft port and what runs on it. A new node has the port from
// the start, and the rest once it knows its cluster. It implements [relay.Cluster].
type consensus struct {
	listener net.Listener
	addr     string

	// lifecycle keeps a start from overlapping the close.
	lifecycle sync.Mutex
	closed    bool
	// started is closed once the fields below are set.
	started chan struct{}
	replica *replica.Replica
	peers   *peer.Client
	server  *http.Server
}

func listenForPeers(p port) (*consensus, error) {
	listener, addr, err := p.listen()
	if err != nil {
		return nil, err
	}
	return &consensus{listener: listener, addr: addr, started: make(chan struct{})}, nil
}

// startRaft joins in the cluster's Raft group, and leads whenever this node is elected.
func (n *Node) startRaft(cluster string) (err error) {
	c := n.consensus
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	if c.closed {
		return errClosed
	}
	c.replica, err = replica.Start(replica.Config{
		Dir: n.dir, Listener: c.listener, Resolve: n.gossip.RaftAddr, Keys: n.credentials.peerKeys,
		FSM: n.machine, Founders: n.foundersOf(cluster),
		SnapshotBytes: n.config.SnapshotBytes, TrailingLogs: n.config.TrailingLogs, Logger: n.config.Logger, Fail: n.stop,
	})
	if err != nil {
		return err
	}
	c.peers, c.server = peer.NewClient(c.replica.DialPeer), peer.NewServer(n.answer, n.config.Logger)
	close(c.started)

	parts := leader.Parts{
		ID: n.dir.ID(), Cluster: cluster, Machine: n.machine, Replica: c.replica, Gossip: n.gossip, Peers: c.peers,
		Feed: n.config.Kafka.feed(), Logger: n.config.Logger,
	}
	if len(n.config.Kafka.Brokers) > 0 {
		parts.Publisher = n.newPublisher()
	}
	n.loops.Go(func() { _ = c.server.Serve(c.replica.PeerListener()) }) // It ends only with the replica.
	n.loops.Go(func() {
		c.replica.Lead(n.running, func(term context.Context, number uint64) {
			defer n.relay.SetTerm(nil)
			leader.Lead(term, number, parts, n.relay.SetTerm)
		})
	})
	return nil
}

// answer answers another node's call.
func (n *Node) answer(ctx context.Context, call *pb.Call) (*pb.Answer, error) {
	switch request := call.Request.(type) {
	case *pb.Call_Ping:
		return n.answerPing(request.Ping)
	case *pb.Call_Leave:
		revision, err := n.leave(ctx)
		return &pb.Answer{Revision: revision}, err
	}
	return n.relay.Answer(ctx, call)
}

func (c *consensus) isStarted() bool {
	select {
	case <-c.started:
		return true
	default:
		return false
	}
}

func (c *consensus) Leader() (id string, changed <-chan struct{}) {
	if !c.isStarted() {
		return "", c.started
	}
	return c.replica.Leader()
}

func (c *consensus) Term() uint64 {
	if !c.isStarted() {
		return 0
	}
	return c.replica.Term()
}

func (c *consensus) Call(ctx context.Context, id string, call *pb.Call) (*pb.Answer, error) {
	if !c.isStarted() {
		return nil, api.ErrNoLeader.Errorf("this node has not found its cluster yet")
	}
	return c.peers.Call(ctx, id, call)
}

func (c *consensus) stepDown(ctx context.Context) error {
	if !c.isStarted() {
		return nil
	}
	return c.replica.StepDown(ctx)
}

func (c *consensus) close() error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	c.closed = true
	if !c.isStarted() {
		_ = c.listener.Close() // A replica that failed to start has closed it already.
		return nil
	}
	// The calls in progress are answered first: one of them may be what asked this node to leave.
	if within(context.Background(), drainTimeout, c.server.Shutdown) != nil {
		_ = c.server.Close()
	}
	err := c.replica.Close()
	c.peers.Close()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
