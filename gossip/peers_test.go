package gossip

import (
	"fmt"
	"testing"

	"github.com/tenure/tenure/api"
)

func run(node int, inc incarnation, live bool, replaces ...incarnation) process {
	meta := Meta{ID: id(node), RaftAddr: fmt.Sprint(inc)}
	return process{nodeMeta: nodeMeta{Meta: meta, incarnation: inc, replaces: replaces}, live: live}
}

func TestTheNewestProcessSpeaksForANode(t *testing.T) {
	for name, test := range map[string]struct {
		events []process
		status api.Liveness
	}{
		"heard of last":            {[]process{run(1, 9, true), run(1, 2, true)}, api.Alive},
		"the old one dies later":   {[]process{run(1, 9, true), run(1, 2, true), run(1, 9, false)}, api.Alive},
		"old news arrives late":    {[]process{run(1, 2, true, 9), run(1, 9, true)}, api.Alive},
		"and both die":             {[]process{run(1, 2, true, 9), run(1, 9, true), run(1, 2, false, 9), run(1, 9, false)}, api.Unreachable},
		"a dead one claims a live": {[]process{run(1, 2, true), run(1, 9, true, 2), run(1, 9, false, 2)}, api.Alive},
	} {
		r := newPeerTable(run(0, 1, true).nodeMeta)
		for _, p := range test.events {
			r.record(p)
		}
		if peers, _ := r.peers(); len(peers) != 2 || peers[1].RaftAddr != "2" || peers[1].Status != test.status {
			t.Errorf("%s: peers = %+v, want process 2, %s", name, peers, test.status)
		}
	}
}

func TestAProcessReplacesItsPredecessor(t *testing.T) {
	t.Parallel()
	cfg := config(t, 1)
	n := startNode(t, cfg)
	n.peerTable.record(process{nodeMeta: nodeMeta{Meta: cfg.Self, incarnation: 7}, live: true})
	n.await("the claim", func(peers []Peer) bool {
		replaces := n.peerTable.own().replaces
		return len(peers) == 1 && len(replaces) == 1 && replaces[0] == 7
	})
}

func TestThePeerTableIsBounded(t *testing.T) {
	r := newPeerTable(run(0, 1, true).nodeMeta)
	for inc := range incarnation(3 * maxProcesses) {
		r.record(run(1, inc, true))
	}
	for node := 2; node < 3*maxDeparted; node++ {
		r.record(run(node, 1, true))
		r.record(run(node, 1, false))
	}
	if len(r.nodes) != 1+maxDeparted || len(r.nodes[id(1)]) != maxProcesses || r.nodes[id(3*maxDeparted-1)] == nil {
		t.Errorf("%d nodes, and %d processes of the live one", len(r.nodes), len(r.nodes[id(1)]))
	}
}
