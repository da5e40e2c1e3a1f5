package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/ctxtime"
)

const (
	// A broker that was silent is left alone for this share of the timeout, and then has as long to answer a new connection.
	probationShare = 4
	// probationLife ends a probation, in case the broker is only too far away to pass it.
	probationLife = time.Minute
	// overdueCheck is how often the other brokers are asked about one whose answer is overdue.
	overdueCheck = 500 * time.Millisecond
)

// silentBrokers holds the addresses that let a dial or a request time out, and have not answered since.
type silentBrokers struct {
	mu     sync.Mutex
	byAddr map[string]silence
}

type silence struct{ first, last time.Time }

func (s *silentBrokers) get(addr string) (_ silence, silent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byAddr[addr]
	return found, ok && time.Since(found.first) < probationLife
}

func (s *silentBrokers) add(addr string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	next := map[string]silence{addr: {now, now}}
	for other, old := range s.byAddr {
		if now.Sub(old.first) < probationLife {
			if other == addr {
				old.last = now
			}
			next[other] = old
		}
	}
	s.byAddr = next
}

func (s *silentBrokers) remove(addr string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byAddr, addr)
}

// silenceError does not call itself a timeout, since after one sarama keeps the connection, and waits on it again.
func (c *Connector) silenceError(op, addr string) error {
	return &net.OpError{Op: op, Err: fmt.Errorf("the broker %s did not answer within %s", addr, c.timeout)}
}

// dialer makes connections that close when a context ends, and spends little time on a broker that was silent.
type dialer struct {
	ctx context.Context
	*Connector
	// dropped asks whether the cluster has given up on a broker.
	dropped func(addr string) bool
}

func (d dialer) Dial(network, addr string) (net.Conn, error) {
	patience := d.timeout
	if was, silent := d.silent.get(addr); silent {
		if patience /= probationShare; time.Since(was.last) < patience {
			return nil, d.silenceError("dial", addr)
		}
	}
	raw, err := (&net.Dialer{Timeout: patience}).DialContext(d.ctx, network, addr)
	if err != nil {
		return nil, d.judge("dial", addr, err)
	}
	return &connection{Conn: raw, dialer: d, addr: addr, greeting: patience, unbind: context.AfterFunc(d.ctx, func() { raw.Close() })}, nil
}

// judge notes a timeout as the broker's silence.
func (d dialer) judge(op, addr string, err error) error {
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() || d.ctx.Err() != nil {
		return err
	}
	d.silent.add(addr)
	return d.silenceError(op, addr)
}

type connection struct {
	net.Conn
	dialer dialer
	addr   string
	// greeting is how long the broker has for its first answer, or 0 once that has come.
	greeting time.Duration
	unbind   func() bool
	// turn counts the starts and ends of reads.
	turn      atomic.Int64
	abandoned atomic.Bool
}

func (c *connection) Read(p []byte) (int, error) {
	if c.greeting > 0 {
		if err := c.SetReadDeadline(time.Now().Add(c.greeting)); err != nil {
			return 0, err
		}
	}
	turn := c.turn.Add(1)
	overdue := time.AfterFunc(c.dialer.fetchWait()+overdueCheck, func() { c.abandonOnceDropped(turn) })
	n, err := c.Conn.Read(p)
	overdue.Stop()
	c.turn.Add(1)
	if err != nil && c.abandoned.Load() {
		c.dialer.silent.add(c.addr)
		return n, &net.OpError{Op: "read", Err: fmt.Errorf("the broker %s does not answer, and Kafka has given up on it", c.addr)}
	}
	if n > 0 && c.greeting > 0 {
		c.greeting = 0
		c.dialer.silent.remove(c.addr)
	}
	return n, c.dialer.judge("read", c.addr, err)
}

// abandonOnceDropped ends a read as soon as the broker's partitions have gone to others, which may be long before the timeout.
func (c *connection) abandonOnceDropped(turn int64) {
	for live := true; live && c.turn.Load() == turn; live = ctxtime.Sleep(c.dialer.ctx, overdueCheck) {
		if c.dialer.dropped(c.addr) && c.turn.Load() == turn {
			c.abandoned.Store(true)
			c.Conn.Close()
			return
		}
	}
}

func (c *connection) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.dialer.judge("write", c.addr, err)
}

func (c *connection) Close() error {
	c.unbind()
	return c.Conn.Close()
}
