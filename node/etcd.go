package node

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/etcdapi"
)

// listenForEtcd opens the port of the etcd API, if the node has one.
func (n *Node) listenForEtcd() error {
	if n.config.EtcdAddr == "" {
		return nil
	}
	s := n.servers
	s.etcd = etcdapi.New(s.streams, etcdapi.Config{
		Service: s.service, Cluster: etcdCluster{n}, ID: n.dir.ID(), Metrics: n.metrics, MaxCalls: n.config.MaxConnections,
	})
	server, endpoint, err := s.listen(n.config.etcdPort(), s.etcd, etcdapi.Protocols...)
	if err != nil {
		return err
	}
	s.etcd.Attach(server)
	n.etcdEndpoint = endpoint
	return nil
}

// EtcdEndpoint returns the URL of the node's etcd API, or "" without [Config.EtcdAddr].
func (n *Node) EtcdEndpoint() string { return n.etcdEndpoint }

// etcdCluster is the cluster as the etcd API shows it.
type etcdCluster struct{ *Node }

func (c etcdCluster) Leadership() (id string, term uint64) {
	if !c.consensus.isStarted() {
		return "", 0
	}
	id, _ = c.consensus.Leader()
	return id, c.consensus.replica.Term()
}

func (c etcdCluster) Members(view *fsm.View) (members []etcdapi.Member) {
	urls := map[string]string{c.dir.ID(): c.etcdEndpoint}
	peers, _ := c.gossip.Peers()
	for _, p := range peers {
		urls[p.ID] = p.EtcdURL
	}
	for _, m := range view.Ownership().Members() {
		if m.Status != api.Removed {
			members = append(members, etcdapi.Member{ID: m.ID, Name: m.Name, URL: urls[m.ID], Voter: m.Voter})
		}
	}
	return members
}
