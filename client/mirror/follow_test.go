package mirror

import (
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/testutil/feedtest"
)

// following returns a mirror that has taken one snapshot and then followed the feed to /a=1 /b=1 /x/1=1 /x/2=1.
func (f *fixture) following() *Mirror {
	f.t.Helper()
	f.Record()
	m := f.open()
	f.Write("/a=1", "/b=1", "/x/1=1", "/x/2=1")
	f.converge(m, 1)
	return m
}

func TestResyncDropsWhatItDoesNotRestate(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	f.Store("/a", "/b=2", "/c=2")
	f.Resync(topic)
	f.converge(m, 1)
}

func TestInterruptedResync(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	f.Mark(topic, api.EventResyncBegin)
	f.Write("/brief=2")
	f.Store("/brief", "/a")
	f.Resync(topic)
	f.converge(m, 1)
}

func TestCheckpointWithinAResyncIsNeverShown(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	f.Store("/a=2")
	f.Mark(topic, api.EventResyncBegin)
	f.converge(m, 2)
}

func TestKeysFollowTheirRoutes(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	root := api.Route{Prefix: "/", Topic: topic}

	f.Route(root, api.Route{Prefix: "/x/", Topic: "x"})
	f.Store("/x/2")
	f.Resync("x")
	f.Resync(topic)
	f.Send(topic, api.Event{Type: api.EventDelete, Key: "/x/1", MovedTo: "x", Resync: true, Revision: f.Next.Revision})
	f.converge(m, 1)

	f.Write("/x/3=3")
	f.Route(root)
	f.Resync("x")
	f.Resync(topic)
	f.converge(m, 1)
}

func TestKeyIsTakenOnlyFromItsOwnPartition(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	for partition := range int32(3) {
		f.SendRaw(topic, partition, "/a", []byte(`{"type":"DELETE","key":"/a","revision":1}`))
	}
	f.Write("/a=2")
	f.converge(m, 1)
}

func TestUnpublishedKeysAreLeftOut(t *testing.T) {
	f := newFixture(t)
	f.Write("/a=1", "/x/1=1")
	whole := f.open()
	f.config.Prefix = "/x/"
	part := f.open()

	f.Route(api.Route{Prefix: "/", Topic: topic}, api.Route{Prefix: "/x/"})
	f.Resync(topic)
	f.expect(f.settle(whole), "/a=1")
	f.config.Prefix = "/"
	f.expect(f.open().View(), "/a=1")
	f.awaitLog("no route publishes any key under /x/")
	f.expect(part.View(), "/x/1=1")

	f.Write("/x/1", "/x/2=2")
	f.Route(api.Route{Prefix: "/", Topic: topic})
	f.Resync(topic)
	f.expect(f.settle(whole), "/a=1 /x/2=2")
	f.expect(f.settle(part), "/x/2=2")
}

func TestRouteThatThePublisherNeverSaw(t *testing.T) {
	f := newFixture(t)
	f.Write("/a=1", "/x/1=1")
	f.Record()
	f.Checkpoint()
	f.Route(api.Route{Prefix: "/", Topic: topic}, api.Route{Prefix: "/x/"})
	m := f.open()
	f.Route(api.Route{Prefix: "/", Topic: topic})
	f.converge(m, 2)
}

func TestStrayRecordsAreSkipped(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	f.SendRaw(topic, 0, "", []byte("hello"))
	f.SendRaw(topic, 1, "test", []byte(`{"type":"PUT","key":"/a","value":"stray","revision":1}`))
	f.SendRaw(topic, 2, "!new", []byte(`{"type":"FROM_A_LATER_VERSION","revision":1}`))
	f.Write("/b=2")
	f.converge(m, 1)
	f.awaitLog("Tenure did not write")
}

func TestNewEpochReloads(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	f.Next.Epoch = "e2" // Snapshots go on naming the old one.
	f.Store("/a", "/c=2")
	f.Resync(topic)
	f.converge(m, 2)
	f.Write("/d=3")
	f.converge(m, 2)
}

func TestExpiredOffsetsReload(t *testing.T) {
	f := newFixture(t)
	f.cached() // A running mirror could fetch the records before they expire.
	f.Write("/a", "/c=2")
	f.Expire(topic)
	m := f.open()
	f.converge(m, 2)
	f.Write("/d=3")
	f.converge(m, 2)
}

func TestReloadWaitsItsTurn(t *testing.T) {
	f := newFixture(t)
	f.config.ReloadDelay = 1000 * time.Hour
	m := f.following()
	f.Next.Epoch = "e2"
	f.Write("/a=2")
	f.Checkpoint()
	f.awaitLog("epoch has changed")
	if err := m.Close(); err != nil || f.Snapshots() != 1 {
		t.Errorf("Close = %v, after %d snapshots", err, f.Snapshots())
	}
}

func TestCheckpointOfARecreatedTopicIsNotShown(t *testing.T) {
	f := newFixture(t)
	f.Route(compacted)
	f.Write("/a=1", "/b=1")
	f.Checkpoint()
	old := slices.Clone(f.Next.Offsets[topic])

	// The new topic is long enough to be read to the old checkpoint, but holds no key that far.
	f.CreateTopic(topic)
	for range slices.Max(old) {
		f.Mark(topic, api.EventResyncEnd)
	}
	f.config.Client = nil
	f.refuse("has been recreated")
}

func TestTakeover(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	f.Next.Cluster, f.Next.Epoch, f.Next.Revision = "restored", "e2", 1<<50
	f.Store("/a", "/x/1=0")
	f.Resync(topic)
	f.converge(m, 2)
}

func TestNeverGoesBackToAnotherCluster(t *testing.T) {
	f := newFixture(t)
	f.Next.Revision = 100
	m := f.following()
	f.Next.Cluster, f.Next.Epoch, f.Next.Revision = "new", "e2", 0
	f.Store("/a")
	f.Resync(topic)
	f.Checkpoint()
	f.awaitLog("the topics belong to the cluster new at revision 1")
	f.expect(m.View(), "/a=1 /b=1 /x/1=1 /x/2=1")
}

func TestSnapshotOfADrillIsRefused(t *testing.T) {
	f := newFixture(t)
	m := f.following()
	production := f.Next
	f.Next.Cluster, f.Next.Revision = "drill", 1<<50
	f.Store("/a=drill")

	f.Next = production
	f.Next.Epoch = "e2"
	f.Next.Revision++
	f.Checkpoint()
	f.awaitLog("the endpoints reach the cluster drill")
	f.expect(m.View(), "/a=1 /b=1 /x/1=1 /x/2=1")
}

func TestSeveralPrefixesAreOneView(t *testing.T) {
	f := newFixture(t)
	f.Route(api.Route{Prefix: "/", Topic: topic}, api.Route{Prefix: "/x/", Topic: "x"})
	f.Write("/a/1=1", "/b/1=1", "/x/1=1")
	f.Record()
	f.config.Prefix, f.config.Prefixes = "/x/", []string{"a/", "/a/1"}
	m := f.open()
	f.expect(m.View(), "/a/1=1 /x/1=1")
	f.Write("/a/1", "/b/1=2", "/x/2=2")
	f.expect(f.settle(m), "/x/1=1 /x/2=2")
}

func TestAChangeOfTheRoutesIsReportedAtOnce(t *testing.T) {
	f := newFixture(t)
	f.config.Name, f.config.ManualReport = "edge", true
	m := f.following()
	r := m.reporter // The feed has no topic for reports, so this one never gets to wait for news.
	m.Report(Outcome{Applied: m.View().Revision()})
	<-r.wake
	sent := r.current()
	f.Route(append(slices.Clone(f.Next.Routes), api.Route{Prefix: "/unused/"})...)
	f.settle(m)
	f.await("the reporter is woken with news", func() bool { return len(r.wake) > 0 && r.isNews(r.current(), sent) })
}

func TestAPrefixUnderAnotherName(t *testing.T) {
	f := newFixture(t)
	f.Write("/canary/a=1", "/canary/hidden/a=1", "/routes/a=other")
	f.Record()
	f.config.Prefix, f.config.As, f.config.CacheFile = "/canary/", "/routes/", filepath.Join(t.TempDir(), "cache")
	m := f.open()
	f.expect(m.View(), "/routes/a=1 /routes/hidden/a=1")
	f.Write("/canary/b=2", "/canary/c=2", "/canary/a", "/routes/b")
	f.expect(f.settle(m), "/routes/b=2 /routes/c=2 /routes/hidden/a=1")

	f.Route(api.Route{Prefix: "/", Topic: topic}, api.Route{Prefix: "/canary/hidden/"})
	f.Store("/canary/c")
	f.Resync(topic)
	f.expect(f.settle(m), "/routes/b=2")
	m.Close()
	f.config.As = ""
	f.expect(f.open().View(), "/canary/b=2")
}

func TestARestingMirrorIsWokenByItsOwnRecordsAndByWaitFor(t *testing.T) {
	f := newFixture(t)
	f.Route(api.Route{Prefix: "/", Topic: topic}, api.Route{Prefix: "/x/", Topic: "x"})
	f.Record()
	f.config.Prefix = "/x/"
	m := f.open()
	for name, wake := range map[string]func(){
		"WaitFor": func() { f.Write("/a=2"); f.settle(m) },
		"its own record": func() {
			f.Write("/x/1=1")
			revision := f.Checkpoint()
			f.await("the change is shown", func() bool { return m.View().Revision() == revision })
		},
	} {
		// A rest begins by saying how it can be woken.
		rest := m.waiters.wake.Load()
		f.await("a rest begins", func() bool {
			f.Write("/a=1")
			f.Checkpoint()
			return m.waiters.wake.Load() != rest
		})
		began := time.Now()
		if wake(); time.Since(began) > maxRest*2/3 {
			t.Errorf("%s took %v to end a rest", name, time.Since(began))
		}
	}
}

func TestAChangeNeedsNoFetchAfterItsCheckpoint(t *testing.T) {
	f := newFixture(t)
	partition := kafka.PartitionOf("/a", feedtest.Partitions)
	var asked atomic.Int64 // the offset of the last fetch of that partition
	var late atomic.Int32  // the fetches at that offset since the count was cleared
	f.Broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.Broker.KeepControl()
		for _, wanted := range request.(*kmsg.FetchRequest).Topics {
			for _, p := range wanted.Partitions {
				if wanted.Topic == topic && p.Partition == partition && asked.Swap(p.FetchOffset) == p.FetchOffset {
					late.Add(1)
				}
			}
		}
		return nil, nil, false
	})
	m := f.following()
	f.await("a fetch waits for the next change", func() bool { return asked.Load() == f.Next.Offsets[topic][partition] })
	f.Write("/a=2")
	late.Store(0)
	f.converge(m, 1)
	if late.Load() != 0 {
		t.Error("the change was fetched again")
	}
}
