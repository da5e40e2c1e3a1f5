package replica

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestAFollowerStandsByItsLeaderOnlyForTheTimeout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3)
	n := c.nodes[0]
	c.start(n)
	n.setTimeout(time.Hour) // Its own timer never fires.
	leader, candidate := c.puppet(c.nodes[1]), c.puppet(c.nodes[2])
	id, addr := raft.ServerID(n.id), raft.ServerAddress(n.id)
	preVote := func(lastIndex uint64) bool {
		var resp raft.RequestPreVoteResponse
		if err := candidate.RequestPreVote(id, addr, &raft.RequestPreVoteRequest{RPCHeader: candidate.header(), Term: 3, LastLogTerm: 2, LastLogIndex: lastIndex}, &resp); err != nil {
			t.Fatal(err)
		}
		return resp.Granted
	}
	vote := func() bool {
		var resp raft.RequestVoteResponse
		if err := candidate.RequestVote(id, addr, &raft.RequestVoteRequest{RPCHeader: candidate.header(), Term: 3, LastLogTerm: 2, LastLogIndex: 3}, &resp); err != nil {
			t.Fatal(err)
		}
		return resp.Granted
	}

	sent := time.Now()
	leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(2, 2, "a", "b")})
	wait.Until(t, "the pre-vote", func() bool { return preVote(3) })
	if after := time.Since(sent); after < electionTimeout {
		t.Errorf("it gave up its leader after %v", after)
	}
	if preVote(2) {
		t.Error("a shorter log got the pre-vote")
	}

	sent = time.Now()
	leader.tell(n, raft.AppendEntriesRequest{Term: 2})
	wait.Until(t, "the vote", vote)
	if after := time.Since(sent); after < electionTimeout {
		t.Errorf("it voted %v after a heartbeat", after)
	}
}

func TestAFollowerWithABusyDiskStandsByItsLeader(t *testing.T) {
	t.Parallel()
	n, leader := newFollower(t)
	leader.tell(n, raft.AppendEntriesRequest{Term: 2})
	release := n.hangDisk(t)
	appended := make(chan raft.AppendEntriesResponse)
	go func() {
		appended <- leader.tell(n, raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(2, 2, "a")})
	}()
	wait.Until(t, "the leader to seem silent", func() bool {
		_, silent := n.transport.silentLeader()
		_, busy := n.store.Writing()
		return silent && busy
	})
	sent := time.Now()
	leader.tell(n, raft.AppendEntriesRequest{Term: 2})
	if _, silent := n.transport.silentLeader(); silent && time.Since(sent) < electionTimeout {
		t.Error("a heartbeat that raft has yet to see did not count")
	}
	release()
	<-appended
}

func TestALeaderIsNotSilentToItself(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader := c.settle()
	wait.Until(t, "its last contact as a follower to be old", func() bool { return time.Since(leader.raft.LastContact()) > electionTimeout })
	rival, term := c.others(leader)[0].transport, leader.Term()
	var resp raft.RequestPreVoteResponse
	err := rival.RequestPreVote(raft.ServerID(leader.id), raft.ServerAddress(leader.id),
		&raft.RequestPreVoteRequest{RPCHeader: rival.header(), Term: term + 1, LastLogTerm: term + 1}, &resp)
	if err != nil || resp.Granted && leader.transport.leads(term) {
		t.Errorf("RequestPreVote = %+v, %v", resp, err)
	}
}
