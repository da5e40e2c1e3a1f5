package gossip

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tenure/tenure/api"
)

const (
	// maxDeparted bounds the nodes that are remembered with no live process.
	// Those that went first are forgotten first.
	maxDeparted = 256
	// maxProcesses bounds what is kept of a node that restarts faster than its
	// deaths are noticed.
	maxProcesses = 8
)

// A process is one run of another node.
type process struct {
	nodeMeta
	addr string
	live bool
}

func (p process) status() api.Liveness {
	switch {
	case p.leaving:
		return api.Removed
	case p.live:
		return api.Alive
	default:
		return api.Unreachable
	}
}

// processList is the processes of one node, in the order of first hearing of
// them. After a quick restart, memberlist takes more than one to be live.
type processList []process

// newest picks the process that speaks for the node: one that is live, then
// one that no other claims to replace, then the one heard of last.
func (l processList) newest() process {
	best, bestRank := l[0], -1
	for _, p := range l {
		rank := 0
		if !slices.ContainsFunc(l, func(q process) bool { return slices.Contains(q.replaces, p.incarnation) }) {
			rank++
		}
		if p.live {
			rank += 2
		}
		if rank >= bestRank {
			best, bestRank = p, rank
		}
	}
	return best
}

func (l processList) index(of incarnation) int {
	return slices.IndexFunc(l, func(p process) bool { return p.incarnation == of })
}

// peerTable is what this node knows of itself and of the others. Memberlist
// calls it under its own lock, so no method blocks or calls memberlist.
type peerTable struct {
	// predecessors carries other processes heard of under this node's ID. One
	// that does not fit is dropped, and peers soon find it dead.
	predecessors chan incarnation

	mu       sync.Mutex
	self     nodeMeta
	nodes    map[string]processList // by ID; never empty
	departed []string               // IDs with no live process, oldest first
	changed  chan struct{}
}

func newPeerTable(self nodeMeta) *peerTable {
	return &peerTable{
		predecessors: make(chan incarnation, maxReplaced),
		self:         self,
		nodes:        make(map[string]processList),
		changed:      make(chan struct{}),
	}
}

func (r *peerTable) own() nodeMeta {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self
}

func (r *peerTable) setOwn(self nodeMeta) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.self = self
	for id, l := range r.nodes {
		if l.newest().foreignTo(self) {
			r.store(id, nil)
		}
	}
	r.wakeLocked()
}

// record notes that a process has appeared, changed or died.
func (r *peerTable) record(p process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.foreignTo(r.self) {
		r.store(p.ID, nil)
		return
	}
	if p.ID == r.self.ID {
		if p.live && p.incarnation != r.self.incarnation && !slices.Contains(r.self.replaces, p.incarnation) {
			select {
			case r.predecessors <- p.incarnation:
			default:
			}
		}
		return
	}
	l := r.nodes[p.ID]
	if i := l.index(p.incarnation); i >= 0 {
		l[i] = p
	} else if p.live {
		l = append(l[max(0, len(l)+1-maxProcesses):], p)
	}
	r.store(p.ID, l)
}

// store replaces a node's processes, or forgets the node if l is empty.
func (r *peerTable) store(id string, l processList) {
	if len(l) == 0 && r.nodes[id] == nil {
		return
	}
	defer r.wakeLocked()
	r.departed = slices.DeleteFunc(r.departed, func(other string) bool { return other == id })
	if len(l) == 0 {
		delete(r.nodes, id)
		return
	}
	r.nodes[id] = l
	if !slices.ContainsFunc(l, func(p process) bool { return p.live }) {
		r.departed = append(r.departed, id)
	}
	if len(r.departed) > maxDeparted {
		delete(r.nodes, r.departed[0])
		r.departed = r.departed[1:]
	}
}

func (r *peerTable) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wakeLocked()
}

func (r *peerTable) wakeLocked() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *peerTable) peers() ([]Peer, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	peers := []Peer{{r.self.Meta, process{nodeMeta: r.self, live: true}.status()}}
	for _, l := range r.nodes {
		p := l.newest()
		peers = append(peers, Peer{p.Meta, p.status()})
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.ID, b.ID) })
	return peers, r.changed
}

func (r *peerTable) raftAddr(id string) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id == r.self.ID {
		return r.self.RaftAddr, true
	}
	l, ok := r.nodes[id]
	if !ok {
		return "", false
	}
	return l.newest().RaftAddr, true
}

// missing returns the gossip addresses of the unreachable nodes, and whether
// no other node is alive.
func (r *peerTable) missing() (addrs []string, alone bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alone = true
	for _, l := range r.nodes {
		switch p := l.newest(); p.status() {
		case api.Alive:
			alone = false
		case api.Unreachable:
			addrs = append(addrs, cmp.Or(p.dnsAddr, p.addr))
		}
	}
	return addrs, alone
}
