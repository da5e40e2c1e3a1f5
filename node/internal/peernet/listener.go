package peernet

import (
	"context"
	"net"
)

// A listener hands one service the connections that have passed the handshake.
type listener struct {
	ctx    context.Context
	cancel context.CancelFunc
	addr   net.Addr
	conns  chan net.Conn
}

func newListener(ctx context.Context, addr net.Addr) *listener {
	ctx, cancel := context.WithCancel(ctx)
	return &listener{ctx: ctx, cancel: cancel, addr: addr, conns: make(chan net.Conn)}
}

// deliver closes c unless the service accepts it before ctx ends.
func (l *listener) deliver(ctx context.Context, c net.Conn) {
	select {
	case l.conns <- c:
		return
	case <-ctx.Done():
	case <-l.ctx.Done():
	}
	c.Close()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }
