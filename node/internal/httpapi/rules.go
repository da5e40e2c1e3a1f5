package httpapi

import (
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

// ruleBody leaves room for a schema's spaces.
const ruleBody = 4 * api.MaxSchemaBytes

func getRules(ctx context.Context, c *call) error {
	schemas := c.flag("schemas", true)
	visible := func(view *fsm.View) api.RuleList {
		list := c.request.VisibleRules(view)
		for i := 0; !schemas && i < len(list.Rules); i++ {
			list.Rules[i].Schema = nil
		}
		return list
	}
	if !c.query.Has("prefix") {
		return show(ctx, c, service.Rules, func(view *fsm.View) (api.RuleList, error) {
			list, bytes := visible(view), 0
			for _, rule := range list.Rules {
				bytes += len(rule.Prefix) + len(rule.Schema)
			}
			return list, c.request.Reserve(ctx, bytes)
		})
	}
	prefix := c.rulePrefix()
	return show(ctx, c, service.Rules, func(view *fsm.View) (api.Rule, error) {
		rules := visible(view).Rules
		if i := slices.IndexFunc(rules, func(r api.Rule) bool { return r.Prefix == prefix }); i >= 0 {
			return rules[i], nil
		}
		return api.Rule{}, api.ErrNotFound.Errorf("no rule has the prefix %q; leave out ?prefix= to list them", prefix)
	})
}

func setRule(ctx context.Context, c *call) error {
	prefix := c.rulePrefix()
	request, err := parseJSONWithDocument[api.Rule](c.body)
	c.fail(err)
	c.require(request.Prefix == "" || request.Prefix == prefix, "the body names the prefix %q, and the query %q; leave it out of the body", request.Prefix, prefix)
	rule := &pb.Rule{Prefix: prefix, Schema: request.Schema, KeyPatterns: request.KeyPatterns, Secret: request.Secret}
	return change(ctx, c, &pb.Command{Op: &pb.Command_SetRule{SetRule: rule}}, func(r *pb.Result) api.RuleResult {
		return c.request.Violations(ctx, rule, r.Revision)
	})
}

func removeRule(ctx context.Context, c *call) error {
	return c.commit(ctx, &pb.Command{Op: &pb.Command_RemoveRule{RemoveRule: c.rulePrefix()}})
}

func (c *call) rulePrefix() string {
	c.require(c.query.Get("prefix") != "", "name the rule's prefix, with ?prefix=")
	return c.parsed(api.ParseFolder(c.query.Get("prefix")))
}
