package kafkaout

import (
	"slices"

	"github.com/tenure/tenure/api"
)

// routing says which topic carries what.
type routing struct {
	// main is the topic after which the feed's own are named.
	main   string
	routes api.Routes
}

func routingOf(feed api.Feed) routing { return routing{feed.Topic, feed.Routes} }

func (r routing) ownership() string { return api.OwnershipTopic(r.main) }

func (r routing) checkpoints() string { return api.CheckpointTopic(r.main) }

func (r routing) equal(other routing) bool {
	return r.main == other.main && slices.Equal(r.routes, other.routes)
}

// topics returns the topics that carry changes, in order.
func (r routing) topics() []string {
	topics := []string{r.ownership()}
	for _, route := range r.routes {
		topics = append(topics, route.Topic)
	}
	return topicSet(topics)
}

// names reports whether a topic is one of the feed's.
func (r routing) names(topic string) bool {
	return topic == r.ownership() || topic == r.checkpoints() ||
		slices.ContainsFunc(r.routes, func(route api.Route) bool { return route.Topic == topic })
}

// topicOf returns the topic that carries a change, or "" if none does.
func (r routing) topicOf(e api.Event) string {
	if e.Key == "" {
		return r.ownership()
	}
	return r.routes.Match(e.Key).Topic
}

func (r routing) compacts(topic string) bool {
	return slices.ContainsFunc(r.routes, func(route api.Route) bool { return route.Topic == topic && route.Compact })
}

// changedSince returns the topics that gain or lose keys, or start or cease to be compacted.
func (r routing) changedSince(old routing) []string {
	var changed []string
	// A key goes where the longest of all these prefixes that it has goes, under either table.
	for _, route := range slices.Concat(old.routes, r.routes) {
		was, is := old.routes.Match(route.Prefix).Topic, r.routes.Match(route.Prefix).Topic
		if was != is || old.compacts(is) != r.compacts(is) {
			changed = append(changed, was, is)
		}
	}
	return topicSet(changed)
}

// topicSet returns the names in the lists once each and in order, without "".
func topicSet(lists ...[]string) []string {
	names := slices.DeleteFunc(slices.Concat(lists...), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}
