package faultnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// inFlight is how many chunks a direction of a connection holds back before its
// sender blocks.
const inFlight = 64

// A chunk is what one read gave: some bytes or, as the last chunk, an error.
type chunk struct {
	data []byte
	err  error
	due  time.Time
}

func (p *proxy) accept(listener *net.TCPListener) {
	for {
		caller, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, for now
			continue
		}
		p.network.work.Go(func() { p.carry(caller) })
	}
}

// A stream is one connection through a proxy.
type stream struct {
	*proxy
	ctx   context.Context
	abort context.CancelFunc // resets both ends
	// losing is set once a request has been picked to lose its reply.
	losing atomic.Pointer[chan struct{}]
}

func (p *proxy) carry(caller *net.TCPConn) {
	s := &stream{proxy: p}
	s.ctx, s.abort = context.WithCancel(p.network.ctx)
	defer s.abort()
	defer s.own(caller)()

	from, known := p.network.hosts.dialler(caller)
	if !known && p.network.anyCut(p.plane) {
		return // it has already hung up, and may be on the far side of a cut
	}
	out := Link{p.plane, from, p.host}
	p.network.streams.Store(s, out)
	defer p.network.streams.Delete(s)

	// What is dialled across a cut, and given up before it heals, never was.
	patient, giveUp := context.WithCancel(s.ctx)
	defer giveUp()
	requests := s.receive(caller, out, giveUp)
	if !p.network.awaitOpen(patient, out) {
		return
	}
	callee, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(p.back))
	if err != nil {
		p.network.awaitOpen(patient, out.reverse()) // a refusal has to travel too
		return
	}
	defer s.own(callee)()
	replies := s.receive(callee, out.reverse(), func() {})

	var both sync.WaitGroup
	both.Go(func() { s.deliver(requests, callee, out, func(data []byte) []byte { return s.request(out, data) }) })
	both.Go(func() { s.deliver(replies, caller, out.reverse(), s.reply) })
	both.Wait()
	if s.ctx.Err() == nil {
		caller.Close()
		callee.Close()
	}
}

// own has conn reset when the stream is aborted, or else by the function that
// it returns. That does nothing to a connection that was closed in good order.
func (s *stream) own(conn *net.TCPConn) (reset func()) {
	reset = func() {
		_ = conn.SetLinger(0) // fails only if already closed
		conn.Close()
	}
	context.AfterFunc(s.ctx, reset)
	return reset
}

// receive reads from conn, and calls ended when there is no more.
func (s *stream) receive(conn net.Conn, link Link, ended func()) <-chan chunk {
	read := readKafkaFrame
	if s.plane != Kafka {
		buffer := make([]byte, 32<<10)
		read = func(r io.Reader) ([]byte, error) {
			n, err := r.Read(buffer)
			return bytes.Clone(buffer[:n]), err
		}
	}
	chunks := make(chan chunk, inFlight)
	s.network.work.Go(func() {
		defer ended()
		for {
			data, err := read(conn)
			select {
			case chunks <- chunk{data, err, time.Now().Add(s.network.on(link).delay)}:
			case <-s.ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	})
	return chunks
}

// deliver writes each chunk to conn, as edit has it, once the link allows.
func (s *stream) deliver(chunks <-chan chunk, conn *net.TCPConn, link Link, edit func([]byte) []byte) {
	for {
		var c chunk
		select {
		case c = <-chunks:
		case <-s.ctx.Done():
			return
		}
		if !sleepUntil(s.ctx, c.due) || !s.network.awaitOpen(s.ctx, link) || s.ctx.Err() != nil {
			return
		}
		switch {
		case errors.Is(c.err, io.EOF):
			_ = conn.CloseWrite() // if conn is broken, its reader finds out
			return
		case c.err != nil:
			s.abort()
			return
		}
		if _, err := conn.Write(edit(c.data)); err != nil {
			// The receiver is gone. The sender learns of it if the way back is open.
			if s.network.awaitOpen(s.ctx, link.reverse()) {
				s.abort()
			}
			return
		}
	}
}

func (s *stream) request(link Link, data []byte) []byte {
	if s.losing.Load() == nil {
		if lost := s.network.claimLoss(link, data); lost != nil {
			s.losing.Store(&lost)
		}
	}
	return data
}

func (s *stream) reply(data []byte) []byte {
	if lost := s.losing.Load(); lost != nil {
		close(*lost)
		s.abort()
		return nil
	}
	if s.plane == Kafka {
		for key := range s.network.brokers.Range {
			broker := key.(*proxy)
			data = bytes.ReplaceAll(data, kafkaAddress(broker.back), kafkaAddress(broker.front))
		}
	}
	return data
}

// sleepUntil reports false if ctx ended first.
func sleepUntil(ctx context.Context, due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
