// Package faultnet is a faulty network between processes on loopback. It needs
// no root, and nothing from the processes but that they advertise the address
// of a proxy instead of their own.
//
// A host is a name for a process and its descendants (see [Network.Launch]), or
// for some of this process's connections (see [Network.Dialer]). A proxy asks
// the kernel which host each connection comes from, so a fault can apply to one
// direction between two hosts on one plane. That takes Linux.
//
// Two things differ from a real network. A dial always succeeds: across a cut
// the connection then stays silent, and to a dead host it is reset at once.
// And a cut holds back TCP data rather than dropping it, as retransmission
// does, so it arrives late if the connection outlives the cut.
//
// The package imports nothing of the product's.
package faultnet

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/testutil/freeport"
)

// A Network is a set of proxies and the faults between them. Its methods may be
// called from any goroutine.
type Network struct {
	faults
	hosts hosts
	// relays maps a gossiping host's own UDP address to the relay in front of it.
	relays sync.Map
	// brokers has the proxies of the Kafka plane as its keys, and streams maps each open one to its link.
	brokers, streams sync.Map

	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup
}

// New returns a network with no proxies and no faults. Where the source of a
// connection cannot be known, the error is [errors.ErrUnsupported].
func New() (*Network, error) {
	if err := checkSupport(); err != nil {
		return nil, err
	}
	n := new(Network)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n, nil
}

// Close ends every proxy and connection.
func (n *Network) Close() {
	n.cancel()
	n.work.Wait()
}

// Proxy returns a new address that leads to target, which is the host's address
// on one plane. On the Gossip plane it carries UDP as well as TCP. On the Kafka
// plane it also replaces every broker's address in replies, so that clients keep
// coming through it.
func (n *Network) Proxy(host string, plane Plane, target string) (string, error) {
	back, err := netip.ParseAddrPort(target)
	if err != nil {
		return "", err
	}
	port, err := freeport.Reserve()
	if err != nil {
		return "", err
	}
	n.work.Go(func() {
		<-n.ctx.Done()
		port.Release()
	})
	p := &proxy{network: n, host: host, plane: plane, front: netip.MustParseAddrPort(port.Addr()), back: back}

	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(p.front))
	if err != nil {
		return "", err
	}
	if plane == Kafka {
		n.brokers.Store(p, nil)
	}
	n.serve(listener, func() { p.accept(listener) })
	if plane == Gossip {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(p.front))
		if err != nil {
			return "", err
		}
		r := &relay{proxy: p, socket: socket}
		n.relays.Store(back, r)
		n.serve(socket, r.run)
	}
	return port.Addr(), nil
}

// Reset ends the connections that carry the links, whichever host dialled. What a cut holds back of them is lost.
func (n *Network) Reset(links ...Link) {
	for s, dialled := range n.streams.Range {
		if out := dialled.(Link); slices.ContainsFunc(links, func(l Link) bool { return l.covers(out) || l.covers(out.reverse()) }) {
			s.(*stream).abort()
		}
	}
}

// serve runs loop, which ends when its socket is closed, until the network ends.
func (n *Network) serve(socket io.Closer, loop func()) {
	context.AfterFunc(n.ctx, func() { socket.Close() })
	n.work.Go(loop)
}

// A proxy stands at front for a host that listens at back.
type proxy struct {
	network     *Network
	host        string
	plane       Plane
	front, back netip.AddrPort
}
