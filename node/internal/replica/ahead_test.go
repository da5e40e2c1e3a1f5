package replica

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node/internal/raftstore"
)

func startWithNonvoter(t *testing.T) (c *cluster, leader, follower *node) {
	c = newCluster(t, 2, 1) // A lone voter cannot lose its term.
	c.start(c.nodes...)
	leader, follower = c.write("a"), c.nodes[1]
	if err := leader.AddNonvoter(t.Context(), follower.id); err != nil {
		t.Fatal(err)
	}
	last := leader.store.Log.Last().Index
	wait.Until(t, "the follower has caught up", func() bool { return leader.Progress(follower.id).Match == last })
	return c, leader, follower
}

func TestFollowersStoreAnEntryWhileTheLeaderDoes(t *testing.T) {
	t.Parallel()
	c, leader, follower := startWithNonvoter(t)
	last := leader.store.Log.Last().Index
	release := leader.hangDisk(t)
	outcome := make(chan error, 1)
	go func() {
		_, err := leader.Apply(t.Context(), []byte("b"))
		outcome <- err
	}()
	wait.Until(t, "the follower has the entry", func() bool { return leader.Progress(follower.id).Match == last+1 })
	if leader.CommitIndex() > last || follower.CommitIndex() > last || len(outcome) > 0 {
		t.Error("an entry was committed before the only voter had stored it")
	}
	release()
	if err := <-outcome; err != nil {
		t.Fatal(err)
	}
	c.wantEntries("a", "b")
}

func TestAConfigurationIsStoredBeforeItIsSent(t *testing.T) {
	t.Parallel()
	_, leader, leaver := startWithNonvoter(t)
	lastAhead := func() (ahead chan struct{}) {
		leader.transport.followers.update(leaver.id, leader.Term(), func(f *follower) { ahead = f.ahead })
		return ahead
	}
	before := lastAhead()
	if err := leader.Remove(t.Context(), leaver.id); err != nil {
		t.Fatal(err)
	}
	if lastAhead() != before {
		t.Error("a removal was sent ahead")
	}
}

func TestAnAcceptedEntryDoesNotWaitForTheNext(t *testing.T) {
	var leader transport
	leader.followers.update("f", 2, func(f *follower) {
		f.match, f.answered = raftstore.Position{Term: 2, Index: 5}, time.Now().Add(time.Hour)
		f.ahead = make(chan struct{}) // Entry 6 never arrives.
	})
	if !leader.wentAhead("f", &raft.AppendEntriesRequest{Term: 2, Entries: commands(2, 5, "e")}) {
		t.Error("entry 5 would be sent again")
	}
}
