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
	// held are the topics that carry nothing for now, although routes name them.
	held []string
}

func routingOf(feed api.Feed) routing { return routing{main: feed.Topic, routes: feed.Routes} }

// at returns the routing of a checkpoint, or one without routes if there is none.
func (r routing) at(checkpoint *api.Checkpoint) routing {
	if checkpoint == nil {
		return routing{main: r.main}
	}
	return routing{main: r.main, routes: checkpoint.Routes}
}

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
	return without(topicSet(topics), r.held)
}

// names reports whether a topic is one of the feed's.
func (r routing) names(topic string) bool {
	return topic == r.ownership() || topic == r.checkpoints() ||
		slices.ContainsFunc(r.routes, func(route api.Route) bool { return route.Topic == topic })
}

// topicOf returns the topic that carries a change, or "" if none does.
func (r routing) topicOf(e api.Event) string {
	var topic string
	if e.Key == "" {
		topic = r.ownership()
	} else {
		topic = r.routes.Match(e.Key).Topic
	}
	if slices.Contains(r.held, topic) {
		return ""
	}
	return topic
}

func (r routing) compacts(topic string) bool {
	return slices.ContainsFunc(r.routes, func(route api.Route) bool { return route.Topic == topic && route.Compact })
}

// changedSince returns the topics that gain or lose keys, that start or cease to
// be compacted, or that are given up. hadKeys reports whether there were keys
// whose longest match among the routes of both tables has the prefix.
func (r routing) changedSince(old routing, hadKeys func(both api.Routes, prefix string) bool) []string {
	var changed []string
	both := slices.Concat(old.routes, r.routes)
	// A key goes where the longest of all these prefixes that it has goes, under either table.
	for _, route := range both {
		was, is := old.routes.Match(route.Prefix).Topic, r.routes.Match(route.Prefix).Topic
		// A mirror trusts a prefix that was unpublished only once it has been restated.
		if old.compacts(is) != r.compacts(is) || was == "" {
			changed = append(changed, is)
		}
		if !r.names(was) {
			changed = append(changed, was)
		}
		if was != is && hadKeys(both, route.Prefix) {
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

// without returns a copy of the list, less what the others hold.
func without[T comparable](list []T, others ...[]T) []T {
	unwanted := slices.Concat(others...)
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return slices.Contains(unwanted, v) })
}
