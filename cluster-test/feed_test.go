package clustertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/kafkatest"
)

// awaitStatus waits until a node's status is as the caller wants it.
func awaitStatus(t *testing.T, n *rig.Node, what string, wanted func(api.Status) bool) (status api.Status) {
	t.Helper()
	rig.Await(t, n.Name+" "+what, func() (err error) {
		if status, err = n.Status(); err == nil && !wanted(status) {
			err = fmt.Errorf("its status is %+v", status)
		}
		return err
	})
	return status
}

func awaitPublished(t *testing.T, leader *rig.Node, revision uint64) {
	t.Helper()
	awaitStatus(t, leader, fmt.Sprintf("to publish revision %d", revision), func(s api.Status) bool {
		return s.Kafka.State == api.FeedPublishing && s.Kafka.PublishedRevision >= revision
	})
}

func TestTheFeedIsCompleteWhenKafkaIsDownAndTheLeaderChanges(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t)
	c := rig.Start(t, rig.Config{Kafka: broker.Addr()})
	load := startLoad(t, c)
	awaitPublished(t, c.Leader(), load.progress(20))

	check(t, broker.Stop())
	outage := time.After(30 * time.Second)
	load.progress(20)
	old := c.Leader()
	old.Kill()
	load.progress(20)
	awaitStatus(t, c.Leader(), "to miss Kafka", func(s api.Status) bool {
		return s.Kafka.State == api.FeedUnreachable && s.Kafka.Error != ""
	})
	c.StartAll() // a node starts without Kafka, too
	<-outage
	load.progress(20)

	check(t, broker.Restart())
	awaitPublished(t, c.Leader(), load.progress(20))
	checkFeed(t, c, broker.Addr(), load.stop())
}

func TestTheFeedIsCompleteWhenLeadersAreKilledOrFrozen(t *testing.T) {
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	c := rig.Start(t, rig.Config{Kafka: broker, Flags: []string{"--kafka-partitions", "3"}})
	load := startLoad(t, c)

	for range 5 {
		awaitPublished(t, c.Leader(), load.progress(20))
		c.Leader().Kill()
		load.progress(20)
		c.StartAll()
	}

	frozen := c.Leader()
	awaitPublished(t, frozen, load.progress(20))
	frozen.Freeze()
	successor := c.Leader(c.Except(frozen)...)
	awaitPublished(t, successor, load.progress(20))
	// It wakes up as a leader with a producer, and with writes on their way.
	frozen.Thaw()
	awaitPublished(t, c.Leader(), load.progress(40))

	checkFeed(t, c, broker, load.stop())
}

func TestAFollowerCaughtUpBySnapshotGoesOnWithTheFeed(t *testing.T) {
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	c := rig.Start(t, rig.Config{Kafka: broker, Faults: true, Flags: []string{"--snapshot-bytes", "4096", "--trailing-logs", "8"}})
	load := startLoad(t, c)
	awaitPublished(t, c.Leader(), load.progress(20))
	late := c.Except(c.Leader())[0]

	// Without Kafka, what it misses is still unpublished when it comes to lead,
	// and can have reached it only inside a snapshot.
	late.Kill()
	c.Net.Isolate(faultnet.Kafka, rig.KafkaHost)
	hash, err := rig.JSON[api.StateHash](c.Leader().Do("GET", "/v1/hash", ""))
	check(t, err)
	beyondItsLog := hash.Index + 100
	snapshotted := func(s api.Status) bool { return s.SnapshotIndex > beyondItsLog }
	for _, n := range c.Running() {
		awaitStatus(t, n, "to truncate its log", snapshotted)
	}
	late.Flags = append(late.Flags, "--snapshot-bytes", "1000000000") // it takes none of its own
	c.StartAll()
	awaitStatus(t, late, "to install a snapshot", snapshotted)

	// Of two nodes, only the one with the longer log can win.
	for old := c.Leader(); old != late; old = c.Leader() {
		witness := c.Except(late, old)[0]
		witness.Kill()
		load.progress(20)
		old.Kill()
		witness.Start()
		witness.WaitReady()
		c.StartAll()
	}

	c.Net.Heal()
	awaitPublished(t, late, load.progress(20))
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
