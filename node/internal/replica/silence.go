package replica

import (
	"time"

	"github.com/hashicorp/raft"
)

// Raft refuses candidates for as long as it knows of a leader, and forgets a
// silent one only when its own random timer fires. So an election would wait for
// the slowest timers of a majority, and for one more if the last had the worse log.
//
// Here a follower stands by its leader for just the least timeout (Ongaro's
// thesis, 4.2.3), by when that leader gives up too. Raft still judges the
// candidate's term and log, and no read or lease rests on the refusal.

// silentLeader returns the leader that this node follows, if that has been silent for the timeout.
func (t *transport) silentLeader() (leader raft.ServerAddress, silent bool) {
	node := t.raft.Load()
	if node == nil || node.State() != raft.Follower {
		return "", false
	}
	// Raft's own note of the last contact falls behind while it waits for the disk.
	if heard := t.heard.Load(); heard != nil && time.Since(*heard) < electionTimeout {
		return "", false
	}
	leader, _ = node.LeaderWithID()
	return leader, leader != "" && time.Since(node.LastContact()) >= electionTimeout
}

// admitPreVote has raft consider a candidate in spite of a silent leader. Raft
// makes that exception for the leader's own address, and has no other use for it here.
func (t *transport) admitPreVote(req *raft.RequestPreVoteRequest) {
	if leader, silent := t.silentLeader(); silent {
		req.Addr = []byte(leader)
	}
}

// admitVote does the same for the vote that follows.
func (t *transport) admitVote(req *raft.RequestVoteRequest) {
	if _, silent := t.silentLeader(); silent {
		req.LeadershipTransfer = true
	}
}
