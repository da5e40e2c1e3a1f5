package clustertest

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// awaitStatus waits until a node's status is as the caller wants it.
func awaitStatus(t *testing.T, n *rig.Node, what string, wanted func(api.Status) bool) (status api.Status) {
	t.Helper()
	wait.For(t, n.Name+" "+what, func() (err error) {
		if status, err = n.Status(); err == nil && !wanted(status) {
			err = fmt.Errorf("its status is %+v", status)
		}
		return err
	})
	return status
}

func published(s api.Status, revision uint64) bool {
	return s.Kafka.State == api.FeedPublishing && s.Kafka.PublishedRevision >= revision
}

func awaitPublished(t *testing.T, n *rig.Node, revision uint64) {
	t.Helper()
	awaitStatus(t, n, fmt.Sprintf("to see revision %d published", revision), func(s api.Status) bool { return published(s, revision) })
}

// awaitPublisher waits until one of the nodes has published the revision, and
// returns it. On a busy machine that need not be the one that led at first.
func awaitPublisher(t *testing.T, nodes []*rig.Node, revision uint64) (leader *rig.Node) {
	t.Helper()
	wait.For(t, fmt.Sprintf("revision %d to be published", revision), func() (amiss error) {
		for _, leader = range nodes {
			status, err := leader.Status()
			if status.Leader == leader.Name && published(status, revision) {
				return nil
			}
			amiss = errors.Join(amiss, err, fmt.Errorf("%s says %+v", leader.Name, status))
		}
		return amiss
	})
	return leader
}

func TestTheFeedIsCompleteWhenKafkaIsDownAndTheLeaderChanges(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := kafkatest.Start(t)
	c := rig.Start(t, rig.Config{Kafka: broker.Addr()})
	load := startLoad(t, c)
	awaitPublisher(t, c.Nodes, load.progress(20))

	check(t, broker.Stop())
	outage := time.After(30 * time.Second)
	load.progress(20)
	c.Leader().Kill()
	load.progress(20)
	awaitStatus(t, c.Leader(), "to miss Kafka", func(s api.Status) bool {
		return s.Kafka.State == api.FeedUnreachable && s.Kafka.Error != ""
	})
	c.StartAll() // a node starts without Kafka, too
	<-outage
	load.progress(20)

	check(t, broker.Restart())
	awaitPublisher(t, c.Nodes, load.progress(20))
	checkFeed(t, c, broker.Addr(), load.stop())
}

func TestTheFeedIsCompleteWhenLeadersAreKilledOrFrozen(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	c := rig.Start(t, rig.Config{Kafka: broker, Flags: []string{"--kafka-partitions", "3"}})
	load := startLoad(t, c)

	for range 5 {
		awaitPublisher(t, c.Nodes, load.progress(20)).Kill()
		load.progress(20)
		c.StartAll()
	}

	frozen := awaitPublisher(t, c.Nodes, load.progress(20))
	frozen.Freeze()
	awaitPublisher(t, c.Except(frozen), load.progress(20))
	// It wakes up as a leader with a producer, and with writes on their way.
	frozen.Thaw()
	awaitPublisher(t, c.Nodes, load.progress(40))

	checkFeed(t, c, broker, load.stop())
}

func TestAFollowerCaughtUpBySnapshotGoesOnWithTheFeed(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	c := rig.Start(t, rig.Config{Kafka: broker, Faults: true, Flags: []string{"--snapshot-bytes", "4096", "--trailing-logs", "8"}})
	load := startLoad(t, c)
	late := c.Except(awaitPublisher(t, c.Nodes, load.progress(20)))[0]

	// The others lose Kafka, so it falls to this node to publish what it missed,
	// which can reach it only inside a snapshot.
	late.Kill()
	c.Net.Partition(faultnet.Kafka, rig.Names(c.Except(late)), []string{rig.KafkaHost})
	hash, err := rig.JSON[api.StateHash](c.Leader().Do(http.MethodGet, "/v1/hash", ""))
	check(t, err)
	beyondItsLog := hash.Index + 100
	snapshotted := func(s api.Status) bool { return s.SnapshotIndex > beyondItsLog }
	for _, n := range c.Running() {
		awaitStatus(t, n, "to truncate its log", snapshotted)
	}
	late.Flags = append(late.Flags, "--snapshot-bytes", "1000000000") // it takes none of its own
	c.StartAll()
	awaitStatus(t, late, "to install a snapshot", snapshotted)

	missed := load.progress(20)
	for attempt, status := 0, (api.Status{}); !published(status, missed); attempt++ {
		if attempt == 10 {
			t.Fatalf("%s never leads for long enough to publish", late.Name)
		}
		if old := c.Leader(); old != late {
			// Of two nodes, only the one with the longer log can win.
			witness := c.Except(late, old)[0]
			witness.Kill()
			load.progress(20)
			old.Kill()
			witness.Start()
			witness.WaitReady()
			c.StartAll()
		}
		status = awaitStatus(t, late, "to publish, or to lose the lead", func(s api.Status) bool {
			return s.Leader != late.Name || published(s, missed)
		})
	}

	c.Net.Heal()
	checkFeed(t, c, broker, load.stop())
}

func TestKillingEveryNodeLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	// Snapshots come often, so that a kill may fall inside one.
	c := rig.Start(t, rig.Config{Kafka: broker, Flags: []string{"--snapshot-bytes", "8192"}})
	load := startLoad(t, c)
	for range 3 {
		load.progress(100)
		c.KillAll()
		c.StartAll()
	}
	load.progress(20)
	checkFeed(t, c, broker, load.stop())
}
