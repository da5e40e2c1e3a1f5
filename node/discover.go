package node

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/gossip"
)

// A cluster's id is a digest of its founders' Raft ids. So founders that agree
// on the id agree on Raft's first configuration, and nodes that disagree can
// never talk to each other, since every connection checks the id.
func clusterID(founders []string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(founders)), ",")))
	return hex.EncodeToString(sum[:16])
}

// founders returns the live nodes that were told to form a cluster.
func founders(peers []gossip.Peer) (ids []string) {
	for _, p := range peers {
		if p.Expect > 0 && p.Status == api.Alive {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// foundersOf returns the cluster's first configuration, if this node is in it
// and can tell. Otherwise it waits for a leader, and votes meanwhile.
func (n *Node) foundersOf(cluster string) []string {
	peers, _ := n.gossip.Peers()
	for _, ids := range [][]string{n.member.agreed, founders(peers), {n.dir.ID()}} {
		if clusterID(ids) == cluster && slices.Contains(ids, n.dir.ID()) {
			return ids
		}
	}
	return nil
}

// discovery is what a node without data makes of what it sees.
type discovery struct {
	// founders are the nodes with which it would form a cluster.
	founders []string
	// cluster is set once there is one to form or to join.
	cluster string
	// waiting says why there is none yet.
	waiting string
}

func survey(peers []gossip.Peer, unanswered []string, expect int) discovery {
	for _, p := range peers {
		if p.Cluster != "" && p.Status != api.Removed {
			return discovery{cluster: p.Cluster}
		}
	}
	wait := func(format string, args ...any) discovery { return discovery{waiting: fmt.Sprintf(format, args...)} }
	ids := founders(peers)
	switch {
	case len(unanswered) > 0:
		return wait("waiting for the --join addresses %s to answer", strings.Join(unanswered, ", "))
	case expect == 0:
		return wait("waiting for the nodes at the --join addresses to form a cluster, for which they need --bootstrap-expect")
	case len(ids) < expect:
		return wait("waiting for %d nodes to form a cluster, and has found %d", expect, len(ids))
	case len(ids) > expect:
		return wait("--bootstrap-expect is %d, but %d nodes have it; start the others without it", expect, len(ids))
	}
	found := discovery{founders: ids, cluster: clusterID(ids)}
	var names []string
	for _, p := range peers {
		switch {
		case !slices.Contains(ids, p.ID):
			continue
		case p.Expect != expect:
			return wait("--bootstrap-expect is %d here and %d on %q; make them the same", expect, p.Expect, p.Name)
		case slices.Contains(names, p.Name):
			return wait("two nodes are named %q; give each its own --name", p.Name)
		case p.Proposal != clusterID(ids):
			found.cluster, found.waiting = "", fmt.Sprintf("waiting for %q to agree on the cluster's founders", p.Name)
		}
		names = append(names, p.Name)
	}
	return found
}

// discover forms a cluster or finds one, and starts Raft in it.
func (n *Node) discover(ctx context.Context) error {
	for announced := ""; ; {
		// In this order, the peers include all that the addresses which answered knew of.
		_, changed := n.gossip.Peers()
		unanswered := n.gossip.Unanswered()
		peers, _ := n.gossip.Peers()
		found := survey(peers, unanswered, n.config.BootstrapExpect)
		if found.cluster != "" {
			if err := n.dir.SetCluster(found.cluster); err != nil {
				return err
			}
			if err := n.startRaft(found.cluster); err != nil {
				return err
			}
			return n.gossip.Update(func(self *gossip.Meta) { self.Cluster = found.cluster })
		}
		n.member.waitFor(found.waiting)
		proposal := ""
		if n.member.agreed = found.founders; found.founders != nil {
			proposal = clusterID(found.founders)
		}
		if proposal != announced {
			if err := n.gossip.Update(func(self *gossip.Meta) { self.Proposal = proposal }); err != nil {
				return err
			}
			announced = proposal
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
