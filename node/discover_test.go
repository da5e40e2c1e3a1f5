package node

import (
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/gossip"
)

func TestAClusterFormsOnlyWhenAllItsFoundersAgree(t *testing.T) {
	agreed := clusterID([]string{"c", "a", "b"})
	for _, c := range []struct {
		change           func(third *gossip.Peer)
		unanswered       []string
		cluster, waiting string
	}{
		{change: func(*gossip.Peer) {}, cluster: agreed},
		{change: func(*gossip.Peer) {}, unanswered: []string{"host:1"}, waiting: "host:1"},
		{change: func(p *gossip.Peer) { p.Cluster = "existing" }, unanswered: []string{"host:1"}, cluster: "existing"},
		{change: func(p *gossip.Peer) { p.Cluster, p.Status = "existing", api.Unreachable }, cluster: "existing"},
		{change: func(p *gossip.Peer) { p.Status = api.Unreachable }, waiting: "has found 2"},
		{change: func(p *gossip.Peer) { p.Expect = 0 }, waiting: "has found 2"},
		{change: func(p *gossip.Peer) { p.Expect = 5 }, waiting: `5 on "c"`},
		{change: func(p *gossip.Peer) { p.Name = "a" }, waiting: `two nodes are named "a"`},
		{change: func(p *gossip.Peer) { p.Proposal = "other" }, waiting: `"c" to agree`},
	} {
		var peers []gossip.Peer
		for _, id := range []string{"a", "b", "c"} {
			peers = append(peers, gossip.Peer{Meta: gossip.Meta{Name: id, ID: id, Expect: 3, Proposal: agreed}, Status: api.Alive})
		}
		c.change(&peers[2])
		if got := survey(peers, c.unanswered, 3); got.cluster != c.cluster || !strings.Contains(got.waiting, c.waiting) {
			t.Errorf("with %+v: got %+v, want the cluster %q and %q", peers[2], got, c.cluster, c.waiting)
		}
	}
}
