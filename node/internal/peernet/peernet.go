// Package peernet carries every TCP connection between the nodes of a cluster,
// over one port. Nodes are dialled by Raft id, and a connection opens only if
// it has reached that very node of the same cluster, so a reused address cannot
// answer for the node that had it before. With [Keys], every connection is mutual TLS.
//
// It imports no other package of Tenure.
package peernet

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Service is one of the protocols that share the port.
type Service byte

// The services. Their numbers are on the wire.
const (
	Raft  Service = iota // hashicorp/raft's calls
	Calls                // the node's own calls, such as forwarded writes
	Watch                // carries nothing: it breaks when the other end dies
	Poll                 // asks whether the leader has been seen to die
	serviceCount
)

const (
	// openTimeout bounds connecting and the handshake together.
	openTimeout = 2 * time.Second
	// maxOpening bounds the accepted connections that no service has taken yet.
	maxOpening  = 256
	acceptPause = 50 * time.Millisecond
)

var (
	// ErrDial is wrapped by every error of Dial: nothing was sent to the service.
	ErrDial = errors.New("cannot reach node")
	// ErrRefused is wrapped as well if no process seems to be listening: the
	// connection was refused, or was closed with the handshake unanswered, as a
	// proxy in front of a dead node does.
	ErrRefused = errors.New("nothing is listening")
)

// Config describes a node to New.
type Config struct {
	Cluster, ID string
	// Listener belongs to the Network from now on.
	Listener net.Listener
	// Resolve gives a node's current host:port. It is called for every Dial.
	Resolve func(id string) (addr string, ok bool)
	// Keys is nil in a cluster without a secret.
	Keys *Keys
}

// Network is one node's end of all its connections.
type Network struct {
	cfg      Config
	ctx      context.Context
	cancel   context.CancelFunc
	services [serviceCount]*listener
	loops    sync.WaitGroup

	mu    sync.Mutex
	conns map[*conn]struct{} // nil once closed
}

// New starts accepting connections.
func New(cfg Config) *Network {
	n := &Network{cfg: cfg, conns: make(map[*conn]struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	for i := range n.services {
		n.services[i] = newListener(n.ctx, cfg.Listener.Addr())
	}
	n.loops.Go(n.acceptLoop)
	return n
}

// Listener returns the incoming connections of one service. Closing it leaves
// the other services running.
func (n *Network) Listener(service Service) net.Listener { return n.services[service] }

// Dial connects to a service of the node with the given id. The context bounds
// only the dialling.
func (n *Network) Dial(ctx context.Context, id string, service Service) (net.Conn, error) {
	addr, ok := n.cfg.Resolve(id)
	if !ok {
		return nil, fmt.Errorf("%w %s: its address is not known yet", ErrDial, id)
	}
	c, err := n.dial(ctx, addr, hello{service: service, cluster: n.cfg.Cluster, recipient: id})
	if err == nil {
		return c, nil
	}
	for _, refusal := range []error{syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF} {
		if errors.Is(err, refusal) && !errors.Is(err, errAnswered) {
			return nil, fmt.Errorf("%w %s: %w at %s (%w)", ErrDial, id, ErrRefused, addr, err)
		}
	}
	return nil, fmt.Errorf("%w %s at %s: %w", ErrDial, id, addr, err)
}

func (n *Network) dial(ctx context.Context, addr string, h hello) (net.Conn, error) {
	if n.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := n.track(raw, route{h.recipient, h.service})
	return handshake(ctx, c, func() (net.Conn, error) { return n.greet(c, h) })
}

// handshake runs talk, and closes c if that fails or outlasts ctx.
func handshake(ctx context.Context, c net.Conn, talk func() (net.Conn, error)) (net.Conn, error) {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	opened, err := talk()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return opened, nil
}

func (n *Network) acceptLoop() {
	opening := make(chan struct{}, maxOpening)
	for {
		// The excess waits in the backlog. Closing it would look like a crash.
		opening <- struct{}{}
		raw, err := n.cfg.Listener.Accept()
		if err == nil {
			n.loops.Go(func() {
				n.admit(n.track(raw, route{}))
				<-opening
			})
			continue
		}
		<-opening
		select {
		case <-time.After(acceptPause): // out of file descriptors, say
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Network) admit(c *conn) {
	ctx, cancel := context.WithTimeout(n.ctx, openTimeout)
	defer cancel()
	var service Service
	opened, err := handshake(ctx, c, func() (opened net.Conn, err error) {
		opened, service, err = n.answer(c)
		return opened, err
	})
	if err != nil {
		return // the caller has been told why, and reports it
	}
	n.services[service].deliver(ctx, opened)
}

// Cut closes the connections that were dialled to one service of one node,
// which ends the calls that wait on them.
func (n *Network) Cut(id string, service Service) {
	n.closeIf(func(c *conn) bool { return c.route == route{id, service} })
}

func (n *Network) closeIf(doomed func(*conn) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if doomed(c) {
			c.Conn.Close()
			delete(n.conns, c)
		}
	}
}

// Close closes the port and then every connection, so that peers see what they
// would if the process had died. It may be called again.
func (n *Network) Close() {
	n.cfg.Listener.Close()
	n.cancel()
	n.mu.Lock()
	for c := range n.conns {
		c.Conn.Close()
	}
	n.conns = nil
	n.mu.Unlock()
	n.loops.Wait()
}

// A route is where a connection was dialled to. It is zero for one accepted.
type route struct {
	id      string
	service Service
}

type conn struct {
	net.Conn
	network *Network
	route   route
	peerKey atomic.Pointer[ed25519.PublicKey] // nil without TLS
}

// track makes a connection subject to Cut and Close.
func (n *Network) track(raw net.Conn, to route) *conn {
	c := &conn{Conn: raw, network: n, route: to}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conns == nil {
		raw.Close()
	} else {
		n.conns[c] = struct{}{}
	}
	return c
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	delete(c.network.conns, c)
	c.network.mu.Unlock()
	return c.Conn.Close()
}
