package replica

import "testing"

func TestFollowersStoreAnEntryWhileTheLeaderDoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 1) // A lone voter cannot lose its term.
	c.start(c.nodes...)
	leader, follower := c.write("a"), c.nodes[1]
	if err := leader.AddNonvoter(t.Context(), follower.id); err != nil {
		t.Fatal(err)
	}
	last := leader.store.Log.Last().Index
	eventually(t, "the follower has caught up", func() bool { return leader.Progress(follower.id).Match == last })

	release := leader.hangDisk(t)
	outcome := make(chan error, 1)
	go func() {
		_, err := leader.Apply(t.Context(), []byte("b"))
		outcome <- err
	}()
	eventually(t, "the follower has the entry", func() bool { return leader.Progress(follower.id).Match == last+1 })
	if leader.CommitIndex() > last || follower.CommitIndex() > last || len(outcome) > 0 {
		t.Error("an entry was committed before the only voter had stored it")
	}
	release()
	if err := <-outcome; err != nil {
		t.Fatal(err)
	}
	c.wantEntries("a", "b")
}
