package node

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/metrics"
)

func (n *Node) sample() metrics.Sample {
	leader, _ := n.consensus.Leader()
	s := metrics.Sample{
		Status: n.status(n.running), View: n.machine.View(),
		Ready: n.member.waitingFor() == "", Leads: leader == n.dir.ID(), Peers: map[api.Liveness]int{},
		Connections: n.servers.connections.Len(), MaxConnections: n.config.MaxConnections,
		Watches: n.servers.service.Watches(), MaxWatches: n.config.MaxWatches,
	}
	s.Gateways = n.fleet.Summary()
	s.Members = n.members(s.View)
	if n.consensus.isStarted() {
		s.CommitIndex = n.consensus.replica.CommitIndex()
	}
	peers, _ := n.gossip.Peers()
	for _, p := range peers {
		s.Peers[p.Status]++
	}
	return s
}
