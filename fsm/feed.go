package fsm

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// A checkpoint lists every route and every partition, and must fit in one Kafka record.
const (
	maxRoutes     = 200
	maxPartitions = 256
	// maxFeedPartitions counts each route as a topic of its own.
	maxFeedPartitions = 4096
)

// Kafka allows 249 characters; the rest is room for the suffixes of the feed's other topics.
var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,230}$`)

func checkTopic(topic string) error {
	if !topicName.MatchString(topic) || topic == "." || topic == ".." || strings.HasPrefix(topic, "__") {
		return api.ErrInvalid.Errorf("%.300q cannot be a topic; use 1 to 230 letters, digits, '.', '_' and '-', not starting with \"__\"", topic)
	}
	for _, suffix := range []string{api.OwnershipTopic(""), api.CheckpointTopic("")} {
		if strings.HasSuffix(topic, suffix) {
			return api.ErrInvalid.Errorf("topics that end in %q are reserved for the feed; choose another name than %q", suffix, topic)
		}
	}
	return nil
}

// CheckFeed returns an error if the feed cannot be turned on with these settings.
func CheckFeed(feed *pb.Feed) error {
	if feed.Partitions < 1 || feed.Partitions > maxPartitions {
		return api.ErrInvalid.Errorf("a topic needs 1 to %d partitions", maxPartitions)
	}
	return checkTopic(feed.Topic)
}

// enableFeed turns the feed on. Once it is on, its settings no longer come from a node's flags.
func (s *state) enableFeed(feed *pb.Feed) error {
	if s.feed != nil {
		return nil
	}
	if err := CheckFeed(feed); err != nil {
		return err
	}
	s.feed = feed
	return nil
}

func (s *state) setRoute(route *pb.Route) error {
	if s.feed == nil {
		return api.ErrConflict.Errorf("the Kafka feed is off; start the nodes with --kafka-brokers first")
	}
	if route.Topic == "" && route.Compact {
		return api.ErrInvalid.Errorf("a route that publishes nothing cannot be compacted")
	}
	if route.Topic != "" {
		if err := checkTopic(route.Topic); err != nil {
			return err
		}
	}
	for _, other := range s.feed.Routes {
		if proto.Equal(other, route) {
			return nil
		}
		if other.Prefix != route.Prefix && other.Topic == route.Topic && other.Compact != route.Compact {
			return api.ErrConflict.Errorf("the route of %q sends to %q with compact=%t; routes that share a topic must agree",
				other.Prefix, other.Topic, other.Compact)
		}
	}
	// Format 1 took such a route, and its entries must replay as they did.
	if s.format >= 2 && route.Topic == api.GatewaysTopic(s.feed.Topic) {
		return api.ErrInvalid.Errorf("the topic %q is reserved for gateways' reports; choose another name", route.Topic)
	}
	routes := append(s.routesWithout(route.Prefix), route)
	if most := min(maxRoutes, maxFeedPartitions/int(max(s.feed.Partitions, 1))); len(routes) > most {
		return api.ErrTooLarge.Errorf("there are %d routes already, the most for topics of %d partitions; remove one first", most, s.feed.Partitions)
	}
	slices.SortFunc(routes, func(a, b *pb.Route) int { return strings.Compare(a.Prefix, b.Prefix) })
	return s.replaceRoutes(routes)
}

func (s *state) deleteRoute(prefix string) error {
	routes := s.routesWithout(prefix)
	if len(routes) == len(s.feed.GetRoutes()) {
		return api.ErrNotFound.Errorf("no route has the prefix %q", prefix)
	}
	return s.replaceRoutes(routes)
}

func (s *state) routesWithout(prefix string) []*pb.Route {
	return slices.DeleteFunc(slices.Clone(s.feed.GetRoutes()), func(r *pb.Route) bool { return r.Prefix == prefix })
}

// replaceRoutes takes a revision, so that the resync that follows lies above every mirror's.
func (s *state) replaceRoutes(routes []*pb.Route) error {
	if err := s.checkSecrets(routes); err != nil {
		return err
	}
	s.feed = &pb.Feed{Topic: s.feed.Topic, Prefix: s.feed.Prefix, Partitions: s.feed.Partitions, Routes: routes}
	s.revision++
	if s.format >= 2 {
		s.feed.RoutesRevision = s.revision
	}
	return nil
}

// maxLift leaves room below 2^53, the largest integer that JSON readers keep exact.
const maxLift = 1 << 52

// takeOver lifts the revision above the other cluster's, because its consumers never go back.
func (s *state) takeOver(other *pb.Takeover) error {
	if other.Revision > maxLift {
		return api.ErrInvalid.Errorf("the other cluster's checkpoint claims revision %d, which cannot be real; delete the checkpoint topic", other.Revision)
	}
	s.takeover, s.revision = other.Epoch, max(s.revision, other.Revision+1)
	return nil
}
