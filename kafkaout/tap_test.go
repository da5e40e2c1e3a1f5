package kafkaout

import (
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A tap sees each of a publisher's requests before it is sent, and decides its fate. It may block.
type tap func(kind kmsg.Key, request []byte) fate

type fate int

const (
	delivered fate = iota
	// requestLost cuts the connection instead.
	requestLost
	// replyLost cuts the connection once the broker has answered.
	replyLost
	// ignored leaves the publisher waiting for an answer.
	ignored
)

func (f fate) String() string {
	return [...]string{"delivered", "request lost", "reply lost", "ignored"}[f]
}

var errCut = errors.New("the test cut the connection")

func (t tap) install(config *sarama.Config) {
	config.Net.Proxy.Dialer = tappedDialer{config.Net.Proxy.Dialer.Dial, t}
}

type tappedDialer struct {
	dial func(network, addr string) (net.Conn, error)
	tap  tap
}

func (d tappedDialer) Dial(network, addr string) (net.Conn, error) {
	conn, err := d.dial(network, addr)
	if err != nil {
		return nil, err
	}
	return tappedConn{conn, d.tap}, nil
}

type tappedConn struct {
	net.Conn
	tap tap
}

// Write relies on sarama to write each request in one call.
func (c tappedConn) Write(request []byte) (int, error) {
	switch c.tap(kmsg.Key(binary.BigEndian.Uint16(request[4:])), request) {
	case delivered:
		return c.Conn.Write(request)
	case ignored:
		return len(request), nil
	case replyLost:
		if _, err := c.Conn.Write(request); err == nil {
			// sarama reads only once a request has been written.
			_, _ = io.ReadFull(c.Conn, make([]byte, 4))
		}
	case requestLost:
	}
	c.Close()
	return 0, errCut
}
