package clustertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// audience is a running mirror and a plain consumer, which must both end equal to the store.
type audience struct {
	*site
	mirror countedMirror
	plain  *recipe
	round  int
}

var threePartitions = []string{"--kafka-partitions", "3"}

func (s *site) gatherAudience() *audience {
	a := &audience{site: s, mirror: s.openMirror(mirror.Config{Ownership: true}), plain: s.followRecipe()}
	a.churn()
	return a
}

// churn deletes the keys of the previous round, writes new ones, and overwrites others.
func (a *audience) churn() (revision uint64) {
	a.round++
	var ops []api.Op
	for _, folder := range []string{"/a/", "/b/"} {
		for i := range 6 {
			key := func(round int) string { return fmt.Sprint(folder, "round", round, "/", i) }
			value := fmt.Append(nil, a.round)
			ops = append(ops, api.Delete(key(a.round-1)), api.Put(key(a.round), value), api.Put(fmt.Sprint(folder, i), value))
		}
		ops = append(ops, api.Put(fmt.Sprint(folder, "kept/", a.round), nil))
	}
	return a.commit(ops...)
}

func (a *audience) converge() {
	a.t.Helper()
	want := map[string]string{}
	for item := range a.awaitStore(a.mirror.Mirror, "/").List("/") {
		want[item.Key] = string(item.Value)
	}
	wait.For(a.t, "the plain consumer to equal the store", func() error {
		got, _, _ := a.plain.state()
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("-store +consumer:\n%s", diff)
		}
		return nil
	})
}

// settle returns once both have had a change through Kafka, rather than from a snapshot.
func (a *audience) settle() {
	a.t.Helper()
	wait.For(a.t, "the plain consumer to need no more snapshots", func() error {
		a.converge()
		_, before, _ := a.plain.state()
		a.churn()
		a.converge()
		_, after, _ := a.plain.state()
		return wait.Equal(after, before)
	})
}

// own has a new worker own a new entity.
func (s *site) own(name string) (api.EntityID, api.Lease) {
	s.t.Helper()
	lease, err := rig.JSON[api.Lease](s.Nodes[0].Do("POST", "/v1/workers", `{"name":"`+name+`","ttl":"60s"}`))
	check(s.t, err)
	entity := api.EntityID{Type: "device", ID: name}
	_, err = s.store.AddCandidate(s.t.Context(), api.Candidacy{Entity: entity, Name: name})
	check(s.t, err)
	return entity, lease
}

// wantOwners waits until a mirror agrees with the store on who owns the entities, if anyone does.
func (s *site) wantOwners(m *mirror.Mirror, entities ...api.EntityID) {
	s.t.Helper()
	for _, id := range entities {
		wait.For(s.t, "the mirror to know the owner of "+id.String(), func() error {
			list, err := s.store.Entities(s.t.Context(), client.EntityFilter{Type: id.Type}, client.Page{})
			var want mirror.Owner
			for _, e := range list.Entities {
				if e.EntityID == id && e.Owner != "" {
					want = mirror.Owner{Entity: id, Name: e.Owner, FencingToken: e.FencingToken}
				}
			}
			if got, _ := m.View().Owner(id); err == nil {
				err = wait.Equal(got, want)
			}
			return err
		})
	}
}

func TestResyncAfterTheChangeLogOverflows(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := kafkatest.Start(t)
	s := startSite(t, rig.Config{Nodes: 1, Kafka: broker.Addr(), Flags: threePartitions})
	const logBytes = 64 << 10
	_, err := s.store.ChangeSettings(t.Context(), api.Settings{ChangeLogBytes: logBytes, ChangeLogMaxBytes: logBytes})
	check(t, err)
	a := s.gatherAudience()
	lost, lease := s.own("w1")
	a.settle()
	s.wantOwners(a.mirror.Mirror, lost)
	_, starts, _ := a.plain.state()

	check(t, broker.Stop())
	check(t, s.store.RemoveWorker(t.Context(), "w1", lease.ID))
	gained, _ := s.own("w2")
	missed := a.churn()
	wait.For(t, "the change log to overflow", func() error {
		s.commit(api.Put("/filler", []byte(strings.Repeat("x", logBytes/4))))
		status, err := s.store.Status(t.Context())
		if err == nil && status.OldestRevision <= missed {
			err = fmt.Errorf("it still reaches back to revision %d", status.OldestRevision)
		}
		return err
	})
	check(t, broker.Restart())

	a.converge()
	s.wantOwners(a.mirror.Mirror, lost, gained)
	a.mirror.wantNoRequests(t)
	wait.For(t, "a resync of every partition", func() error {
		_, _, resyncs := a.plain.state()
		return wait.Equal(min(resyncs, 3), 3)
	})
	a.converge()
	if _, now, _ := a.plain.state(); now != starts {
		t.Errorf("the plain consumer took %d more snapshots; the resync alone should have done", now-starts)
	}
}

func TestResyncAfterATopicIsDeletedOrRepartitioned(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr(), Flags: threePartitions})
	admin, err := kgo.NewClient(kgo.SeedBrokers(s.broker))
	check(t, err)
	defer admin.Close()
	a := s.gatherAudience()
	entity, _ := s.own("w1")
	a.settle()

	for _, topic := range []string{s.Topic, api.CheckpointTopic(s.Topic), api.OwnershipTopic(s.Topic)} {
		t.Logf("deleting %s", topic)
		request := kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, TopicNames: []string{topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}}}
		reply, err := request.RequestWith(t.Context(), admin)
		check(t, err)
		check(t, kerr.ErrorForCode(reply.Topics[0].ErrorCode))
		a.churn()
		another, _ := s.own("after-" + topic)
		a.settle()
		s.wantOwners(a.mirror.Mirror, entity, another)
	}

	t.Log("adding partitions")
	request := kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.Topic, Count: 5}}}
	reply, err := request.RequestWith(t.Context(), admin)
	check(t, err)
	check(t, kerr.ErrorForCode(reply.Topics[0].ErrorCode))
	wait.For(t, "the feed to use the new partitions", func() error {
		a.churn()
		snapshot, err := s.store.Snapshot(t.Context(), client.SnapshotRequest{NoItems: true})
		if err != nil {
			return err
		}
		return wait.Equal(len(snapshot.Offsets[s.Topic]), 5)
	})
	a.settle()
}

func TestResyncAfterARouteChanges(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr(), Flags: threePartitions})
	a := s.gatherAudience()
	tenant := s.openMirror(mirror.Config{Prefix: "/b/"})
	a.settle()

	for _, route := range []api.Route{
		{Prefix: "/b/", Topic: s.Topic + "-b"},
		{Prefix: "/b/", Topic: s.Topic + "-compacted", Compact: true},
		{Prefix: "/b/", Topic: s.Topic + "-b"},
	} {
		t.Logf("routing %+v", route)
		s.route(route)
		a.churn()
		a.settle()
		s.awaitStore(tenant.Mirror, "/b/")
		if route.Compact {
			s.awaitStore(s.openMirrorAsGiven(mirror.Config{Prefix: "/b/"}), "/b/")
		}
	}
	_, err := s.store.RemoveRoute(t.Context(), "/b/")
	check(t, err)
	a.churn()
	a.settle()
	s.awaitStore(tenant.Mirror, "/b/")
	a.mirror.wantNoRequests(t)
	tenant.wantNoRequests(t)
}

func TestTheRecipeKeepsNoKeyThatIsUnpublished(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr()})
	s.commit(api.Put("/open", []byte("1")), api.Put("/secret/k", []byte("1")))
	plain := s.followRecipe()
	holds := func(want map[string]string) {
		t.Helper()
		wait.For(t, "the plain consumer to hold what is published", func() error {
			got, _, _ := plain.state()
			return wait.Equal(cmp.Diff(want, got), "")
		})
	}
	holds(map[string]string{"/open": "1", "/secret/k": "1"})
	s.route(api.Route{Prefix: "/secret/"})
	s.commit(api.Put("/open", []byte("2")), api.Put("/secret/k", []byte("2")))
	holds(map[string]string{"/open": "2"})
	_, err := s.store.RemoveRoute(t.Context(), "/secret/")
	check(t, err)
	holds(map[string]string{"/open": "2", "/secret/k": "2"})
}

func TestResyncWhenKafkaIsAddedLater(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := newSite(t, rig.Start(t, rig.Config{Nodes: 1}), sharedKafka.Broker(t).Addr())
	s.Topic = kafkatest.Topic()
	a := s.gatherAudience()
	// With the first revisions gone, the feed cannot start by replaying them.
	_, err := s.store.ChangeSettings(t.Context(), api.Settings{ChangeLogBytes: 64 << 10, ChangeLogMaxBytes: 64 << 10})
	check(t, err)
	for range 3 {
		s.commit(api.Put("/filler", make([]byte, 64<<10)))
	}
	entity, _ := s.own("w1")
	a.churn()

	node := s.Nodes[0]
	node.Stop()
	node.Flags = append(node.Flags, "--kafka-brokers", s.broker, "--kafka-topic", s.Topic, "--kafka-partitions", "3")
	s.StartAll()
	a.settle()
	s.wantOwners(a.mirror.Mirror, entity)
	a.mirror.wantNoRequests(t)
	rig.Consume(t, s.broker, s.Topic).AwaitEvent("a resync", func(e api.Event) bool { return e.Type == api.EventResyncEnd })
}

func TestResyncAfterATakeover(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr(), Flags: threePartitions})
	a := s.gatherAudience()
	for range 20 {
		a.churn()
	}
	a.settle()
	before := a.mirror.View()

	// A new cluster, at a lower revision, comes up at the old one's address.
	s.Nodes[0].Wipe()
	s.StartAll()
	s.store, _ = s.countingClient()
	s.commit(api.Put("/rebuilt", []byte("1")))
	awaitStatus(t, s.Nodes[0], "to leave the topics alone", func(st api.Status) bool { return st.Kafka.State == api.FeedBlocked })
	if a.mirror.View() != before {
		t.Error("the mirror changed before the takeover")
	}
	rig.Output(t, "", s.CLI("kafka", "takeover")...)
	a.settle()
}
