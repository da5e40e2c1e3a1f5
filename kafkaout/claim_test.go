package kafkaout

import (
	"fmt"
	"testing"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
)

func TestAnotherApplicationsTopicIsLeftAloneUntilTakeover(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for _, expired := range []bool{false, true} {
		t.Run(fmt.Sprint("expired=", expired), func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, 2)
			orders := f.topic + "-orders"
			f.createTopic(orders, 2, nil)
			f.intrude(orders, "order-1", "one")
			if expired {
				f.admin(func(a sarama.ClusterAdmin) error { return a.DeleteRecords(orders, map[int32]int64{0: 1}) })
			}
			f.populate()
			n := f.lead().catchUp()
			if n.TakeOverTopics() {
				t.Error("there was something to take over before the route was set")
			}

			f.route(api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/a/", Topic: orders, Compact: true})
			f.churn()
			n.awaitHeld(api.FeedForeignTopic, orders, "tenure kafka takeover")
			n.stop()
			f.step()
			n = f.lead()
			n.awaitHeld(api.FeedForeignTopic, orders)
			f.read().converges().exactlyOnce(api.OwnershipTopic(f.topic))
			f.awaitSettings(orders, settings{cleanupPolicy: "delete"})
			if end := f.end(orders); end != 1 {
				t.Errorf("the topic had one record, and now ends at %d", end)
			}

			if !n.TakeOverTopics() {
				t.Fatal("there is nothing to take over")
			}
			n.catchUp()
			f.step()
			f.read().converges()
			f.awaitSettings(orders, compactedSettings())
		})
	}
}

func TestAForeignMainTopicIsLeftAloneUntilItIsDeleted(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	f := newFeed(t, 1)
	f.createTopic(f.topic, 1, nil)
	f.intrude(f.topic, "order-1", "one")
	f.populate()
	n := f.lead()
	n.awaitHeld(api.FeedForeignTopic, f.topic)
	if end := f.end(f.topic); end != 1 {
		t.Errorf("the topic had one record, and now ends at %d", end)
	}
	before := f.awaitRecord("")
	f.deleteTopic(f.topic)
	n.catchUp()
	f.awaitRecord(before.Epoch)
	f.read().converges()
}

func TestTwoClustersDoNotShareATopic(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for _, unused := range []bool{false, true} {
		t.Run(fmt.Sprint("unused=", unused), func(t *testing.T) {
			t.Parallel()
			first, second := newFeed(t, 2), newFeed(t, 2)
			route := api.Route{Prefix: "/a/", Topic: first.topic + "-shared"}
			first.route(api.Route{Prefix: "/", Topic: first.topic}, route)
			if !unused {
				first.populate()
			}
			a := first.lead().catchUp()
			first.read()
			second.commit(put("/a/theirs", "2"))
			b := second.lead().catchUp()
			second.route(api.Route{Prefix: "/", Topic: second.topic}, route)
			if !unused { // One that holds nothing yet goes to whoever writes first.
				b.awaitHeld(api.FeedForeignTopic, route.Topic)
				first.churn()
				first.read().exactlyOnce()
				b.TakeOverTopics()
			}

			b.catchUp()
			first.commit(put("/a/ours", "1"), put("/elsewhere", "1"))
			a.awaitHeld(api.FeedForeignTopic, route.Topic)
			a.stop()
			first.step()
			first.lead().awaitHeld(api.FeedForeignTopic, route.Topic)
			second.commit(put("/a/theirs", "3"))
			b.catchUp()
			first.read().converges()
			tr := second.read().converges()
			if ours := tr.find(route.Topic, func(e api.Event) bool { return e.Key == "/a/ours" || e.Feed == first.topic }); len(ours) > 0 {
				t.Errorf("the cluster that lost the topic went on to write %+v", ours)
			}
		})
	}
}

func TestATopicThatWasGivenUpCanBeRoutedAgain(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	f := newFeed(t, 2)
	root, tenant := api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/t/", Topic: f.topic + "-t"}
	f.route(root, tenant)
	f.commit(put("/t/k", "v"))
	f.commit(del("/t/k"))
	n := f.lead().catchUp()
	f.route(root)
	n.catchUp().stop()
	f.commit(put("/t/k", "again"))
	f.route(root, tenant)
	f.lead().catchUp()
	f.read().converges().resynced(tenant.Topic).oneEpoch()
}

func TestARouteRestatesOnlyTheTopicsThatLoseKeys(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	tests := map[string]struct {
		published, unpublished []api.Event
		restated               bool
	}{
		"no keys":                     {},
		"keys that are gone":          {published: []api.Event{put("/t/k", "1"), del("/t/k")}},
		"keys that are new":           {unpublished: []api.Event{put("/t/k", "1"), put("/t/k", "2"), put("/t/l", "1"), del("/t/l")}},
		"a key":                       {published: []api.Event{put("/t/k", "1")}, restated: true},
		"a key that is written again": {[]api.Event{put("/t/k", "1")}, []api.Event{put("/t/k", "2")}, true},
		"a key that is deleted":       {[]api.Event{put("/t/k", "1")}, []api.Event{del("/t/k")}, true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, 2)
			f.populate()
			for _, e := range test.published {
				f.commit(e)
			}
			f.lead().catchUp().stop()
			for _, e := range test.unpublished {
				f.commit(e)
			}
			restated := []string{f.topic + "-t"}
			if test.restated {
				restated = append(restated, f.topic)
			}
			f.route(api.Route{Prefix: "/", Topic: f.topic}, api.Route{Prefix: "/t/", Topic: restated[0]})
			f.step()
			f.lead().catchUp()
			f.read().converges().resynced(restated...).oneEpoch()
		})
	}
}
