//go:build !linux

package faultnet

import (
	"errors"
	"fmt"
	"net"
)

func checkSupport() error {
	return fmt.Errorf("%w: the fault network needs Linux", errors.ErrUnsupported)
}

// Without a Network, nothing calls these.

func peerSocket(*net.TCPConn) uint64 { return 0 }
func socketsOf(int) []uint64         { return nil }
func processGroups() map[int][]int   { return nil }
