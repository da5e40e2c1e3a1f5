package faultnet

import (
	"context"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// hosts knows which host a socket belongs to. Sockets go by their inodes.
type hosts struct {
	mu        sync.Mutex
	processes map[string]int    // each host's newest pid
	dialled   map[uint64]string // sockets of a Dialer that no proxy has yet accepted

	looking sync.Mutex
	looks   atomic.Uint64     // how many have begun
	seen    map[uint64]string // the launched hosts' sockets, at the last look
}

// Launch calls start, which must start a process as the leader of a new process
// group. From its first instruction on, that group is the host.
func (n *Network) Launch(host string, start func() (pid int)) {
	h := &n.hosts
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.processes == nil {
		h.processes = make(map[string]int)
	}
	h.processes[host] = start()
}

// Dialer returns a dialer whose connections to the proxies come from the host.
func (n *Network) Dialer(host string) *net.Dialer {
	h := &n.hosts
	return &net.Dialer{ControlContext: func(_ context.Context, _, _ string, socket syscall.RawConn) error {
		var (
			stat syscall.Stat_t
			err  error
		)
		if err := socket.Control(func(fd uintptr) { err = syscall.Fstat(int(fd), &stat) }); err != nil {
			return err
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.dialled == nil {
			h.dialled = make(map[uint64]string)
		}
		h.dialled[stat.Ino] = host
		return err
	}}
}

// dialler returns the host at the other end of an accepted connection. That is
// not known if it has already closed its socket.
func (h *hosts) dialler(conn *net.TCPConn) (host string, known bool) {
	socket := peerSocket(conn)
	if socket == 0 {
		return Outside, false
	}
	h.mu.Lock()
	host, known = h.dialled[socket]
	delete(h.dialled, socket)
	h.mu.Unlock()
	if known {
		return host, true
	}
	if host, known = h.launched(socket); known {
		return host, true
	}
	return Outside, peerSocket(conn) == socket
}

// launched finds the launched host that has a socket open. That takes a look at
// every descriptor of every host, so all who wait share one look. If each took
// its own, a burst of connections would slow the proxies, and so bring on more.
func (h *hosts) launched(socket uint64) (host string, found bool) {
	begun := h.looks.Load()
	h.looking.Lock()
	defer h.looking.Unlock()
	if _, found = h.seen[socket]; !found && h.looks.Load() == begun {
		h.looks.Add(1)
		h.mu.Lock()
		processes := maps.Clone(h.processes)
		h.mu.Unlock()
		h.seen = make(map[uint64]string)
		groups := processGroups()
		for host, leader := range processes {
			for _, pid := range groups[leader] {
				for _, open := range socketsOf(pid) {
					h.seen[open] = host
				}
			}
		}
	}
	host, found = h.seen[socket]
	return host, found
}
