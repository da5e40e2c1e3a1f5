package node

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/etcdapi"
)

// listenForEtcd opens the port of the etcd API, if there is to be one, and returns its URL.
func (s *servers) listenForEtcd(config etcdapi.Config) (endpoint string, err error) {
	if s.config.EtcdAddr == "" {
		return "", nil
	}
	config.Service, config.MaxCalls = s.service, s.config.MaxConnections
	s.etcd = etcdapi.New(s.streams, config)
	server, endpoint, err := s.listen(s.config.etcdPort(), s.etcd, etcdapi.Protocols...)
	if err == nil {
		s.etcd.Attach(server)
	}
	return endpoint, err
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
