package replica

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// The voter last voted for a node that has since fallen behind. It dies at each write of its next vote.
func TestACrashWithinAVoteGivesItToNobodyElse(t *testing.T) {
	t.Parallel()
	const writesPerVote = 3 // the term, and the two halves of the vote
	for survived := range int32(writesPerVote) {
		t.Run(fmt.Sprint("after ", survived, " writes"), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3, 3)
			voter, behind, leader := c.nodes[0], c.puppet(c.nodes[1]), c.puppet(c.nodes[2])
			c.start(voter)
			voter.setTimeout(time.Hour)
			if !must(behind.askVote(voter, 2, 1, 1)) {
				t.Fatal("the first vote was refused")
			}
			leader.tell(voter, raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 1, PrevLogTerm: 1, Entries: commands(3, 2, "acknowledged")})

			var writes atomic.Int32
			voter.disk.Store(new(func() error {
				if writes.Add(1) > survived {
					return syscall.EIO
				}
				return nil
			}))
			if granted, _ := leader.askVote(voter, 4, 3, 2); granted {
				t.Fatal("a vote that was not saved was granted")
			}
			voter.wantFailure(t, "cannot write")
			c.stop(voter)
			voter.disk.Store(nil)
			c.start(voter)
			voter.setTimeout(time.Hour)

			for _, term := range []uint64{2, 4} {
				if must(behind.askVote(voter, term, 1, 1)) {
					t.Errorf("a node that lacks an acknowledged entry got the vote of term %d", term)
				}
			}
			if !must(leader.askVote(voter, 4, 3, 2)) || must(behind.askVote(voter, 4, 3, 2)) {
				t.Error("the vote of term 4 did not go to the first that deserved it, and only to that")
			}
			term, candidate := must(voter.store.Stable.GetUint64(voteTermKey)), must(voter.store.Stable.Get(voteCandidateKey))
			if term != 4 || string(candidate) != leader.id {
				t.Errorf("raft's own keys hold the term %d and the candidate %q", term, candidate)
			}
		})
	}
}
