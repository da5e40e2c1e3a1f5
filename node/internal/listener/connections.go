package listener

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// Connections bounds the connections of clients. At the limit a newcomer takes the
// place of the one that has gone longest without a request, so that clients who
// connect and say nothing cannot lock out probes and renewals. If all are in the
// midst of a request, the newcomer is closed.
type Connections struct {
	limit int

	mu   sync.Mutex
	open map[net.Conn]*list.Element // its place in idle, or nil
	idle list.List
}

// NewConnections returns a limit that any number of servers may share.
func NewConnections(limit int) *Connections {
	return &Connections{limit: limit, open: map[net.Conn]*list.Element{}}
}

// connState is an [http.Server.ConnState].
func (c *Connections) connState(conn net.Conn, state http.ConnState) {
	surplus := c.track(conn, state)
	if secure, ok := surplus.(*tls.Conn); ok {
		surplus = secure.NetConn() // Closing the other would wait to send a close_notify.
	}
	if surplus != nil {
		_ = surplus.Close()
	}
}

// track returns a connection to close, or nil.
func (c *Connections) track(conn net.Conn, state http.ConnState) (surplus net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if place != nil {
		c.idle.Remove(place)
	}
	switch {
	case !known && state != http.StateNew: // It has been closed here already.
	case state == http.StateNew, state == http.StateIdle:
		c.open[conn] = c.idle.PushBack(conn)
	case state == http.StateActive:
		c.open[conn] = nil
	default:
		delete(c.open, conn)
	}
	if len(c.open) > c.limit {
		surplus, _ = c.idle.Remove(c.idle.Front()).(net.Conn)
		delete(c.open, surplus)
	}
	return surplus
}

// Len returns the number of open connections.
func (c *Connections) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}
