package replica

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/peernet"
)

const (
	// stallTimeout is how long a call may make no progress, on either side.
	stallTimeout = 10 * time.Second
	// progressBytes is how much of a write counts as progress.
	progressBytes = 64 << 10
	// timePerByte is what a peer gets on top to store and load a large call: a second for each MB.
	timePerByte = time.Microsecond
)

// stream is a raft.StreamLayer whose addresses are ids.
type stream struct {
	net.Listener
	network *peernet.Network
}

func (s stream) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	c, err := s.network.Dial(context.Background(), string(id), peernet.Raft) // bounded by peernet
	if err != nil {
		return nil, err
	}
	return &callConn{Conn: c, caller: true}, nil
}

func (s stream) Accept() (net.Conn, error) {
	c, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &callConn{Conn: c}, nil
}

// callConn carries one call at a time, and closes once a call makes no progress.
// Raft has no deadline on the receiving side, and on the calling side one for the
// whole call, which is hours for a large snapshot and too short for a slow link.
//
// It must close, or raft would read the rest of an abandoned call as new calls.
type callConn struct {
	net.Conn
	caller  bool
	reading bool // the last bytes went this way, so a message is under way
	written int  // the size of the message that went the other way since
}

func (c *callConn) Read(p []byte) (int, error) {
	var deadline time.Time // The next call may take any time to begin.
	if c.caller || c.reading {
		deadline = time.Now().Add(stallTimeout + time.Duration(c.written)*timePerByte)
	}
	_ = c.SetReadDeadline(deadline) // If this fails, so does the read.
	n, err := c.Conn.Read(p)
	if c.reading, c.written = true, 0; err != nil {
		c.Close()
	}
	return n, err
}

func (c *callConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		_ = c.SetWriteDeadline(time.Now().Add(stallTimeout))
		var n int
		n, err = c.Conn.Write(p[written:min(len(p), written+progressBytes)])
		written += n
	}
	if c.reading, c.written = false, c.written+written; err != nil {
		c.Close()
	}
	return written, err
}
