package etcdapi

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// handover is the listener of the gRPC server. The port's HTTP server accepts
// every connection, and passes on those that turn out to speak HTTP/2. They go
// on counting against its limit.
type handover struct {
	connState func(net.Conn, http.ConnState)
	conns     chan net.Conn
	closed    chan struct{}
	closing   sync.Once
}

func newHandover() *handover {
	return &handover{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handover) attach(server *http.Server) {
	h.connState = server.ConnState
	server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { <-h.pass(conn, conn) },
	}
}

// hijack takes a connection without TLS, where HTTP/2's preface has been read as a request.
func (h *handover) hijack(w http.ResponseWriter) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	unread, _ := buffered.Peek(buffered.Reader.Buffered())
	h.connState(conn, http.StateNew)
	h.pass(conn, io.MultiReader(strings.NewReader("PRI * HTTP/2.0\r\n\r\n"), bytes.NewReader(unread), conn))
}

// pass returns a channel that is closed with the connection.
func (h *handover) pass(conn net.Conn, reader io.Reader) <-chan struct{} {
	c := &grpcConn{Conn: conn, reader: reader, connState: h.connState, closed: make(chan struct{})}
	_ = conn.SetDeadline(time.Time{})
	select {
	case h.conns <- c:
	case <-h.closed:
		_ = c.Close()
	}
	return c.closed
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

func (*handover) Addr() net.Addr { return &net.TCPAddr{} }

// grpcConn reports itself as active while it carries a call.
type grpcConn struct {
	net.Conn
	reader    io.Reader
	connState func(net.Conn, http.ConnState)
	closed    chan struct{}
	closing   sync.Once

	mu    sync.Mutex
	calls int
}

func (c *grpcConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// connAddr lets a call find its connection, of which gRPC shows only the address.
type connAddr struct {
	net.Addr
	conn *grpcConn
}

func (c *grpcConn) RemoteAddr() net.Addr { return connAddr{c.Conn.RemoteAddr(), c} }

func (c *grpcConn) beginCall() { c.count(1, 1, http.StateActive) }

func (c *grpcConn) endCall() { c.count(-1, 0, http.StateIdle) }

func (c *grpcConn) count(change, at int, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls += change; c.calls == at {
		c.connState(c.Conn, state)
	}
}

func (c *grpcConn) Close() error {
	defer c.closing.Do(func() {
		c.connState(c.Conn, http.StateClosed)
		close(c.closed)
	})
	return c.Conn.Close()
}
