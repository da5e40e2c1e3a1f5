package faultnet

import (
	"context"
	"maps"
	"net"
	"os"
	"sync"
	"syscall"
)

// hosts knows which host a socket belongs to. Sockets go by their inodes.
type hosts struct {
	mu        sync.Mutex
	processes map[string]int    // each host's newest pid
	dialled   map[uint64]string // sockets of a Dialer that no proxy has yet accepted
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
	processes := maps.Clone(h.processes)
	h.mu.Unlock()
	if known {
		return host, true
	}

	for host, pid := range processes {
		if holds(pid, socket) {
			return host, true
		}
	}
	if holds(os.Getpid(), socket) {
		return Outside, true
	}
	// Last, because it looks at every process on the machine.
	groups := processGroups()
	for host, pid := range processes {
		for _, descendant := range groups[pid] {
			if holds(descendant, socket) {
				return host, true
			}
		}
	}
	return Outside, peerSocket(conn) == socket
}
