package faultnet

import (
	"bytes"
	"errors"
	"net"
	"time"
)

// A relay is the UDP side of a proxy. A gossiping host sends from the address
// at which it listens, which tells whose a packet is.
type relay struct {
	*proxy
	socket *net.UDPConn
}

func (r *relay) run() {
	buffer := make([]byte, 64<<10)
	for {
		n, source, err := r.socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if sender, ok := r.network.relays.Load(source); ok {
			r.forward(sender.(*relay), bytes.Clone(buffer[:n]))
		}
	}
}

// forward sends the packet from the sender's own relay, so that it bears the
// address that the sender advertises, and an answer passes a relay too.
func (r *relay) forward(sender *relay, packet []byte) {
	send := func() { _, _ = sender.socket.WriteToUDPAddrPort(packet, r.back) } // UDP may lose it
	switch c := r.network.on(Link{Gossip, sender.host, r.host}); {
	case c.cut:
	case c.delay > 0:
		time.AfterFunc(c.delay, send)
	default:
		send()
	}
}
