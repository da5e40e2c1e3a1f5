package faultnet

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Plane is a kind of traffic. Planes combine with |.
type Plane uint8

// The planes.
const (
	Raft Plane = 1 << iota
	Gossip
	HTTP
	Kafka

	AllPlanes = Raft | Gossip | HTTP | Kafka
)

const (
	// Anyone stands for every host in a fault.
	Anyone = "*"
	// Outside is the host of every process that was given no name.
	Outside = "outside"
)

// A Link is one direction between two hosts, whichever of them dialled.
type Link struct {
	Plane    Plane
	From, To string
}

func (l Link) reverse() Link { return Link{l.Plane, l.To, l.From} }

// covers reports whether a fault on l touches the traffic. A host always
// reaches itself.
func (l Link) covers(traffic Link) bool {
	return l.Plane&traffic.Plane != 0 && traffic.From != traffic.To &&
		(l.From == Anyone || l.From == traffic.From) &&
		(l.To == Anyone || l.To == traffic.To)
}

type fault struct {
	links []Link
	cut   bool
	delay time.Duration
	// lose, if set, picks the request whose reply is to be lost.
	lose func(request []byte) bool
	lost chan struct{}
}

// faults is the faults in force.
type faults struct {
	mu     sync.Mutex
	active []*fault
	healed chan struct{} // closed when a fault ends; made by the first to wait
}

// Cut black-holes the links, each in its one direction, until heal is called.
func (fs *faults) Cut(links ...Link) (heal func()) {
	return fs.add(&fault{links: links, cut: true})
}

// Partition cuts both directions between each host of one side and each of the
// other. A host on neither side is a bridge: it still reaches both.
func (fs *faults) Partition(planes Plane, side, other []string) (heal func()) {
	var links []Link
	for _, a := range side {
		for _, b := range other {
			links = append(links, Link{planes, a, b}, Link{planes, b, a})
		}
	}
	return fs.Cut(links...)
}

// Isolate cuts a host off from all others.
func (fs *faults) Isolate(planes Plane, host string) (heal func()) {
	return fs.Partition(planes, []string{host}, []string{Anyone})
}

// Delay makes everything on the links late by d, until heal is called.
func (fs *faults) Delay(d time.Duration, links ...Link) (heal func()) {
	return fs.add(&fault{links: links, delay: d})
}

// LoseReply waits for link.From, on a connection that it dialled, to send
// link.To a request that match accepts. The request is delivered; when the
// reply begins, the connection is reset instead, and lost is closed. It happens
// once.
//
// On the Kafka plane match sees a whole request, with its length; elsewhere,
// whatever one read gave. Calls may overlap. The request waits for match, which
// can therefore also serve to freeze or kill a process at an exact step.
func (fs *faults) LoseReply(link Link, match func(request []byte) bool) (lost <-chan struct{}) {
	f := &fault{links: []Link{link}, lose: match, lost: make(chan struct{})}
	fs.add(f)
	return f.lost
}

// Heal ends every fault.
func (fs *faults) Heal() { fs.remove(func(*fault) bool { return true }) }

func (fs *faults) add(f *fault) (heal func()) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.active = append(fs.active, f)
	return func() { fs.end(f) }
}

// end reports whether f was still in force.
func (fs *faults) end(f *fault) bool {
	return fs.remove(func(other *fault) bool { return other == f })
}

func (fs *faults) remove(which func(*fault) bool) (found bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	before := len(fs.active)
	fs.active = slices.DeleteFunc(fs.active, which)
	if fs.healed != nil {
		close(fs.healed)
		fs.healed = nil
	}
	return len(fs.active) < before
}

// A condition is the sum of the faults on some traffic.
type condition struct {
	cut    bool
	healed <-chan struct{} // if cut: closed when it is worth asking again
	delay  time.Duration
	losses []*fault
}

func (fs *faults) on(traffic Link) (c condition) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.active {
		if !slices.ContainsFunc(f.links, func(l Link) bool { return l.covers(traffic) }) {
			continue
		}
		c.cut = c.cut || f.cut
		c.delay += f.delay
		if f.lose != nil {
			c.losses = append(c.losses, f)
		}
	}
	if c.cut && fs.healed == nil {
		fs.healed = make(chan struct{})
	}
	c.healed = fs.healed
	return c
}

// anyCut reports whether some link on the plane is cut.
func (fs *faults) anyCut(plane Plane) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.ContainsFunc(fs.active, func(f *fault) bool {
		return f.cut && slices.ContainsFunc(f.links, func(l Link) bool { return l.Plane&plane != 0 })
	})
}

// awaitOpen waits until the traffic is not cut, and reports false if ctx ended first.
func (fs *faults) awaitOpen(ctx context.Context, traffic Link) bool {
	for c := fs.on(traffic); c.cut; c = fs.on(traffic) {
		select {
		case <-c.healed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// claimLoss returns the channel of a LoseReply that picks this request, or nil.
func (fs *faults) claimLoss(traffic Link, request []byte) chan struct{} {
	for _, f := range fs.on(traffic).losses {
		if f.lose(request) && fs.end(f) {
			return f.lost
		}
	}
	return nil
}
