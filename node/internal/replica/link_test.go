package replica

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/node/internal/peernet"
)

// A link is a proxy for the connections that one node dials to another.
type link struct {
	listener net.Listener
	to       *node
	relays   sync.WaitGroup
	watches  atomic.Int32 // connections that are open to peernet.Watch
	polls    atomic.Int32 // connections ever made to peernet.Poll
	dials    atomic.Int32 // connections ever made

	mu      sync.Mutex
	mode    linkMode
	current context.Context // ends when the mode changes
	change  context.CancelFunc
}

type linkMode int

const (
	open     linkMode = iota
	refusing          // accepts and hangs up, as in front of a dead process
	silent            // swallows everything; what it has swallowed stays stuck
)

func (l *link) set(mode linkMode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mode = mode
	if l.change != nil {
		l.change()
	}
	l.current, l.change = context.WithCancel(context.Background())
}

func (l *link) state() (linkMode, context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mode, l.current
}

func (l *link) relay(near net.Conn) {
	l.dials.Add(1)
	mode, current := l.state()
	if mode == silent {
		_, _ = io.Copy(io.Discard, near)
	}
	if mode != open {
		return
	}
	far, err := net.Dial("tcp", *l.to.addr.Load())
	if err != nil {
		return
	}
	defer far.Close()
	service, err := relayHandshake(near, far)
	switch {
	case err != nil:
		return
	case service == peernet.Poll:
		l.polls.Add(1)
	case service == peernet.Watch:
		l.watches.Add(1)
		defer l.watches.Add(-1)
	}
	var stuck atomic.Bool
	defer context.AfterFunc(current, func() {
		if mode, _ := l.state(); mode == refusing {
			near.Close()
		}
	})()
	pipe := func(to, from net.Conn) {
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			if mode, _ := l.state(); mode == silent {
				stuck.Store(true)
			}
			if !stuck.Load() {
				_, _ = to.Write(buf[:n])
			}
			if err != nil {
				return
			}
		}
	}
	l.relays.Go(func() {
		if pipe(near, far); !stuck.Load() {
			near.Close()
		}
	})
	pipe(far, near)
}

// relayHandshake relies on the hello arriving in one piece, as on loopback.
func relayHandshake(near, far net.Conn) (peernet.Service, error) {
	hello := make([]byte, 1<<10)
	n, err := near.Read(hello)
	if err == nil {
		_, err = far.Write(hello[:n])
	}
	if err == nil {
		_, err = io.CopyN(near, far, 1)
	}
	return peernet.Service(hello[len("tenure")+1]), err
}
