package kafkaout

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
)

// blocker returns the epoch that blocks the node, or "".
func (n *node) blocker() string {
	checkpoint, _ := n.Blocker()
	return checkpoint.Epoch
}

func (n *node) takeOver() {
	n.awaitState(api.FeedBlocked, "tenure kafka takeover")
	n.feed.update(func(v *view) { v.takeover = n.blocker() })
}

func TestAnotherClusterIsLeftAloneUntilTakeover(t *testing.T) {
	t.Parallel()
	production := newFeed(t, 2)
	theirs := production.topic + "-b"
	production.route(api.Route{Prefix: "/", Topic: production.topic}, api.Route{Prefix: "/b/", Topic: theirs})
	production.populate()
	old := production.lead().catchUp()
	epoch := production.read().last().Epoch // A first checkpoint guards the topics only once it can be read.

	restored := production.rival("restored")
	restored.route(api.Route{Prefix: "/", Topic: production.topic})
	restored.commit(put("/a/2", "restored"), put("/b/2", "restored"), member("n9", api.Alive), joins("1", "n9"), owns("1", "n9"))
	restored.update(func(v *view) { v.takeover = "some earlier epoch" })
	drill := restored.lead(func(kind kmsg.Key, _ []byte) fate {
		if kind == kmsg.InitProducerID && restored.newest().takeover == "some earlier epoch" {
			t.Error("a blocked cluster fenced the topics' publisher")
		}
		return delivered
	})
	drill.awaitState(api.FeedBlocked, "ours", "tenure kafka takeover")
	if drill.blocker() != epoch {
		t.Errorf("Blocker() = %q, want %q", drill.blocker(), epoch)
	}
	production.churn()
	old.catchUp()
	production.read().exactlyOnce()

	drill.takeOver()
	drill.catchUp()
	if last := restored.awaitRecord(epoch); last.Cluster != "restored" || drill.blocker() != "" {
		t.Errorf("after the takeover the checkpoint is %+v, and the blocker %q", last, drill.blocker())
	}
	production.step()
	old.awaitState(api.FeedBlocked, "restored", "tenure kafka takeover")
	restored.read(theirs).converges().empty(theirs)
}

func TestTakeoverGoesPastWhatWasPublishedMeanwhile(t *testing.T) {
	t.Parallel()
	production := newFeed(t, 1)
	production.populate()
	old := production.lead().catchUp()
	rival := production.rival("rival")
	rival.commit(put("/k", "v"))
	ordered := production.read().last()

	production.churn()
	old.catchUp().stop()
	rival.update(func(v *view) { v.takeover, v.revision = ordered.Epoch, ordered.Revision+1 })
	rival.lead()
	if got, theirs := rival.awaitRecord(ordered.Epoch).Revision, production.newest().revision; got <= theirs {
		t.Errorf("the topics were taken over at revision %d, and their consumers are at %d", got, theirs)
	}
}

func TestInterruptedTakeoverStopsTheOtherCluster(t *testing.T) {
	t.Parallel()
	production := newFeed(t, 1)
	production.populate()
	old := production.lead().catchUp()
	production.read()
	old.stop()

	restored := production.rival("restored")
	restored.commit(put("/k", "v"))
	trap := &trap{n: 2, kinds: []kmsg.Key{kmsg.EndTxn}, fate: requestLost, fatal: true}
	first := restored.lead(trap.tap)
	first.takeOver()
	restored.eventually("the takeover is interrupted", trap.sprung)
	first.stop()

	production.lead().awaitState(api.FeedBlocked, "restored")
	restored.lead().catchUp()
	restored.read().converges()
}

// The copy has the cluster's id, as when disks are rolled back.
func TestOldCopyOfTheClusterIsBlocked(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.commit(put("/k", "1"))
	f.commit(put("/lost", "2"))
	f.lead().catchUp().stop()

	copied := f.rival("ours")
	copied.commit(put("/k", "1"))
	var looks atomic.Int32
	n := copied.lead(func(kind kmsg.Key, _ []byte) fate {
		if kind == kmsg.Fetch {
			looks.Add(1)
		}
		return delivered
	})
	n.awaitState(api.FeedBlocked, "revision 2")
	copied.commit(put("/other", "2"))
	copied.commit(put("/other", "3"))
	seen := looks.Load()
	copied.eventually("the publisher has looked again", func() bool { return looks.Load() > seen+1 })
	n.takeOver()
	n.catchUp()
	copied.read().converges().resynced(f.topic, api.OwnershipTopic(f.topic))
}

func TestJunkOnTheCheckpointTopicBlocks(t *testing.T) {
	t.Parallel()
	f := newFeed(t, 1)
	f.populate()
	n := f.lead().catchUp()
	f.awaitRecord("") // Without its checkpoints, that is how the feed knows its topics.
	n.stop()
	f.intrude(api.CheckpointTopic(f.topic), "k", "hello")
	f.churn()
	n = f.lead()
	n.awaitState(api.FeedBlocked, api.CheckpointTopic(f.topic), "delete it")
	f.deleteTopic(api.CheckpointTopic(f.topic))
	n.catchUp()
	f.read().converges()
}
