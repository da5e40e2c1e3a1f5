package gossip

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/hashicorp/memberlist"
)

// The delegate receives memberlist's callbacks. Most run under memberlist's
// lock, and the nodes that they are given change afterwards, so each copies
// what it needs and returns.
type delegate struct {
	peerTable *peerTable
	log       *slog.Logger
	refused   sync.Once
}

func (d *delegate) NodeMeta(int) []byte { return d.peerTable.own().encode() }

func (d *delegate) NotifyJoin(n *memberlist.Node)   { d.record(n, true) }
func (d *delegate) NotifyUpdate(n *memberlist.Node) { d.record(n, true) }
func (d *delegate) NotifyLeave(n *memberlist.Node)  { d.record(n, false) }

func (d *delegate) record(n *memberlist.Node, live bool) {
	if c, err := decodeNodeMeta(n.Meta); err == nil { // NotifyAlive has refused the others
		d.peerTable.record(process{nodeMeta: c, addr: n.Address(), live: live})
	}
}

// NotifyAlive keeps out nodes that are not Tenure's, or are another cluster's.
func (d *delegate) NotifyAlive(n *memberlist.Node) error {
	c, err := decodeNodeMeta(n.Meta)
	switch {
	case err != nil:
		return d.refuse(n, err)
	case c.nodeName() != n.Name:
		return d.refuse(n, errors.New("its metadata is another node's"))
	case c.foreignTo(d.peerTable.own()):
		d.peerTable.record(process{nodeMeta: c}) // it may have been let in before it had a cluster
		return d.refuse(n, foreignError(c))
	}
	return nil
}

// NotifyMerge refuses to meet another cluster at all, so that nodes on their
// way to joining that one are not taken for nodes that want to join this one.
func (d *delegate) NotifyMerge(nodes []*memberlist.Node) error {
	self := d.peerTable.own()
	var foreign *memberlist.Node
	var reason error
	for _, n := range nodes {
		c, err := decodeNodeMeta(n.Meta)
		switch {
		case err != nil || n.State != memberlist.StateAlive:
		case c.foreignTo(self):
			foreign, reason = n, foreignError(c)
		case c.Cluster != "":
			return nil
		}
	}
	if foreign == nil {
		return nil
	}
	return d.refuse(foreign, reason)
}

func foreignError(c nodeMeta) error {
	return fmt.Errorf("node %q belongs to another cluster, %s", c.Name, c.Cluster)
}

// refuse warns only once, since a foreign node keeps trying.
func (d *delegate) refuse(n *memberlist.Node, reason error) error {
	d.refused.Do(func() {
		d.log.Warn("ignoring a node; check the join addresses on both sides", "addr", n.Address(), "error", reason)
	})
	return reason
}

// Tenure gossips nothing but metadata.

func (*delegate) NotifyMsg([]byte)                {}
func (*delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (*delegate) LocalState(bool) []byte          { return nil }
func (*delegate) MergeRemoteState([]byte, bool)   {}
