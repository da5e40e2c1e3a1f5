package rig

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/cluster-test/internal/faultnet"
)

// A Node is one member of a cluster. Changes to its fields count from its next start.
type Node struct {
	*Process
	// Endpoint reaches the node directly, whatever the faults in the network.
	Endpoint

	// Program is the command before the flags.
	Program []string
	// Flags come last, so they override the rig's own.
	Flags   []string
	DataDir string
	// Listen is where the node listens. Advertise is where others find it: the
	// same, unless the cluster has a fault network.
	Listen, Advertise Addrs
	// Join lists the gossip addresses of other nodes.
	Join []string
	// Expect is --bootstrap-expect, or 0 for a node that only joins.
	Expect int
}

// Addrs is a node's three addresses.
type Addrs struct{ HTTP, Raft, Gossip string }

func (c *Cluster) newNode(name string) *Node {
	c.t.Helper()
	n := &Node{
		Program: c.program,
		Flags:   slices.Clone(c.flags),
		DataDir: filepath.Join(c.Dir, name),
		Listen:  Addrs{Addr(c.t), Addr(c.t), Addr(c.t)},
	}
	n.Endpoint = Endpoint("http://" + n.Listen.HTTP)
	n.Advertise = Addrs{
		HTTP:   c.front(name, faultnet.HTTP, n.Listen.HTTP),
		Raft:   c.front(name, faultnet.Raft, n.Listen.Raft),
		Gossip: c.front(name, faultnet.Gossip, n.Listen.Gossip),
	}
	n.Process = newProcess(c.t, c.Dir, name, c.Net, n.Command)
	return n
}

// Command returns the command line that starts the node.
func (n *Node) Command() []string {
	flags := []string{
		"--name", n.Name, "--data-dir", n.DataDir,
		"--http-addr", n.Listen.HTTP, "--raft-addr", n.Listen.Raft, "--gossip-addr", n.Listen.Gossip,
	}
	if n.Advertise != n.Listen {
		flags = append(flags, "--http-advertise", n.Advertise.HTTP, "--raft-advertise", n.Advertise.Raft, "--gossip-advertise", n.Advertise.Gossip)
	}
	if len(n.Join) > 0 {
		flags = append(flags, "--join", strings.Join(n.Join, ","))
	}
	if n.Expect > 0 {
		flags = append(flags, "--bootstrap-expect", strconv.Itoa(n.Expect))
	}
	return slices.Concat(n.Program, flags, n.Flags)
}

// WaitReady waits until the node has a leader and has caught up.
func (n *Node) WaitReady() {
	n.t.Helper()
	n.await(n.Name+" to be ready", n.Ready)
}

// Wipe kills the node, if it is running, and deletes its data directory.
func (n *Node) Wipe() {
	n.t.Helper()
	n.Kill()
	check(n.t, os.RemoveAll(n.DataDir))
}
