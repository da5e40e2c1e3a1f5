// Package freeport gives tests loopback ports that stay theirs while nothing
// listens on them, as between a server's death and its restart. It imports
// nothing of ours.
//
// The ports lie below the range from which the kernel picks, so no outgoing
// connection and no listener on port 0 lands on one. Tests, in this process or
// another, keep out of each other's way by listening on a port's twin for as
// long as they hold the port; the kernel ends the claim when its holder dies.
package freeport

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// Ports are in [first, first+count), and a port's twin is count above it.
const first, count = 12000, 10000

// A Port is reserved, for TCP and UDP, until it is released.
type Port struct {
	Number int
	claims []net.Listener
}

// Reserve finds a port that nobody has reserved or listens on.
func Reserve() (Port, error) { return ReserveRun(1) }

// ReserveRun reserves n consecutive ports, and returns the lowest, whose Release
// releases them all.
func ReserveRun(n int) (Port, error) {
	for range 1000 {
		p := Port{Number: first + rand.IntN(count-n+1)}
		for p.extend() {
			if len(p.claims) == n {
				return p, nil
			}
		}
		p.Release()
	}
	return Port{}, errors.New("found no free port on 127.0.0.1")
}

// extend claims the next port, and reports whether it is free.
func (p *Port) extend() bool {
	number := p.Number + len(p.claims)
	claim, err := net.Listen("tcp", addr(number+count))
	if err != nil {
		return false
	}
	p.claims = append(p.claims, claim)
	return canBind(syscall.SOCK_STREAM, number) && canBind(syscall.SOCK_DGRAM, number)
}

// Addr returns the port as 127.0.0.1:N.
func (p Port) Addr() string { return addr(p.Number) }

// Release ends the reservation. It does nothing to the zero Port.
func (p Port) Release() {
	for _, claim := range p.claims {
		claim.Close()
	}
}

// canBind reports whether a socket of this kind can have the port.
func canBind(kind, number int) bool {
	// A child forked now would hold the trial socket until it had called exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, kind, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: number}) == nil
}

func addr(number int) string { return "127.0.0.1:" + strconv.Itoa(number) }
