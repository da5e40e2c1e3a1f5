package kafkatest

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
)

// A Meter is a way to a broker that counts what passes. A client that starts there stays there.
type Meter struct {
	listener                 net.Listener
	broker                   string
	requests, sent, received atomic.Int64
}

// Traffic is what the clients of a Meter have done, without TCP's own bytes.
type Traffic struct{ Requests, BytesSent, BytesReceived int64 }

// Since returns the traffic that came after an earlier reading.
func (t Traffic) Since(earlier Traffic) Traffic {
	return Traffic{t.Requests - earlier.Requests, t.BytesSent - earlier.BytesSent, t.BytesReceived - earlier.BytesReceived}
}

// Addr returns the host:port to give to a client.
func (m *Meter) Addr() string { return m.listener.Addr().String() }

// Read returns the traffic so far.
func (m *Meter) Read() Traffic { return Traffic{m.requests.Load(), m.sent.Load(), m.received.Load()} }

func openMeter(broker string) (*Meter, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &Meter{listener: listener, broker: broker}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go m.relay(client)
		}
	}()
	return m, nil
}

func (m *Meter) relay(client net.Conn) {
	defer client.Close()
	broker, err := net.Dial("tcp", m.broker)
	if err != nil {
		return
	}
	go func() {
		defer broker.Close()
		for copyMessage(broker, client, &m.sent) {
			m.requests.Add(1)
		}
	}()
	for more := true; more; {
		more = copyMessage(client, broker, &m.received)
	}
}

// copyMessage passes on one request or reply, and reports whether it could.
func copyMessage(to io.Writer, from io.Reader, count *atomic.Int64) bool {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return false
	}
	length := int64(binary.BigEndian.Uint32(size[:]))
	count.Add(int64(len(size)) + length)
	_, err := to.Write(size[:])
	if err == nil {
		_, err = io.CopyN(to, from, length)
	}
	return err == nil
}
