package fsm

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Replicas refuse by these, so they are part of the format.
const (
	maxRules      = 1000
	maxRulesBytes = 16 << 20
)

// Rules returns the rules, in the order of their prefixes. It is nil if there are
// none, and the same pointer for as long as they do not change.
//
// Apply never runs a schema, since two versions of a validator might disagree.
// The leader does, and puts the rules' revision in the command. Apply only
// refuses a transaction that was checked against other rules than the present ones.
func (v *View) Rules() *pb.RuleSet { return v.rules }

func (c *contents) checkedAgainstOtherRules(cmd *pb.Command) bool {
	return (cmd.GetTxn() != nil || cmd.RulesChecked != 0) && cmd.RulesChecked != c.rules.GetRevision()
}

// RulesChanged says whether a result only tells the leader to check its command again. Such a result is not remembered.
func RulesChanged(result *pb.Result) bool {
	return result.GetRefusal().GetMessage() == errRulesChanged.Message
}

var errRulesChanged = api.ErrOverloaded.Errorf("the rules changed while the write was being checked; try again")

func (s *state) setRule(cmd *pb.Rule) error {
	rule := proto.CloneOf(cmd)
	rule.Revision = s.revision + 1
	rules := append(s.rulesWithout(rule.Prefix), rule)
	slices.SortFunc(rules, func(a, b *pb.Rule) int { return strings.Compare(a.Prefix, b.Prefix) })
	bytes := 0
	for _, r := range rules {
		bytes += len(r.Schema) + len(strings.Join(r.KeyPatterns, ""))
	}
	if len(rules) > maxRules || bytes > maxRulesBytes {
		return api.ErrTooLarge.Errorf("there may be %d rules, of %d bytes in all; remove one first", maxRules, maxRulesBytes)
	}
	if route, exposed := exposure(rule, s.feed.GetRoutes()); exposed {
		return api.ErrConflict.Errorf(`%q cannot be secret while the route of %q publishes it to Kafka; first run: tenure kafka route set %s ""`,
			rule.Prefix, route.Prefix, shellWord(rule.Prefix))
	}
	s.replaceRules(rules)
	return nil
}

func (s *state) removeRule(prefix string) error {
	rules := s.rulesWithout(prefix)
	if len(rules) == len(s.rules.GetRules()) {
		return api.ErrNotFound.Errorf("no rule has the prefix %q; list the rules to see theirs", prefix)
	}
	s.replaceRules(rules)
	return nil
}

func (s *state) rulesWithout(prefix string) []*pb.Rule {
	return slices.DeleteFunc(slices.Clone(s.rules.GetRules()), func(r *pb.Rule) bool { return r.Prefix == prefix })
}

func (s *state) replaceRules(rules []*pb.Rule) {
	s.revision++
	if s.rules = nil; len(rules) > 0 {
		s.rules = &pb.RuleSet{Revision: s.revision, Rules: rules}
	}
}

// exposure returns the wider route that publishes a secret prefix. A route of that
// prefix itself, or of one below it, is somebody's choice.
func exposure(rule *pb.Rule, routes []*pb.Route) (api.Route, bool) {
	if !rule.Secret {
		return api.Route{}, false
	}
	route := pb.APIRoutes(routes).Match(rule.Prefix)
	return route, route.Topic != "" && route.Prefix != rule.Prefix
}

// checkSecrets refuses a route table in which a wider route publishes a secret prefix.
func (c *contents) checkSecrets(routes []*pb.Route) error {
	for _, rule := range c.rules.GetRules() {
		if route, exposed := exposure(rule, routes); exposed {
			return api.ErrConflict.Errorf(`the route of %q would publish the secret prefix %q to Kafka; that prefix needs a route of its own, as in: tenure kafka route set %s ""`,
				route.Prefix, rule.Prefix, shellWord(rule.Prefix))
		}
	}
	return nil
}

// withholdSecrets returns a new feed's settings, with a route that publishes nothing for each secret prefix.
func (c *contents) withholdSecrets(feed *pb.Feed) *pb.Feed {
	for _, rule := range c.rules.GetRules() {
		if _, exposed := exposure(rule, feed.Routes); exposed {
			feed = proto.CloneOf(feed)
			feed.Routes = append(feed.Routes, &pb.Route{Prefix: rule.Prefix})
			slices.SortFunc(feed.Routes, func(a, b *pb.Route) int { return strings.Compare(a.Prefix, b.Prefix) })
		}
	}
	return feed
}

// shellWord quotes a prefix for a command that the reader may paste.
func shellWord(prefix string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if strings.Trim(prefix, plain) == "" {
		return prefix
	}
	return "'" + strings.ReplaceAll(prefix, "'", `'\''`) + "'"
}
