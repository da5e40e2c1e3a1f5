package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/rules"
)

const maxViolations = 1000

func checkRule(rule *pb.Rule) (err error) {
	if rule.Prefix, err = api.ParseFolder(rule.Prefix); err != nil {
		return err
	}
	if rule.Schema, err = rules.CompactSchema(rule.Schema); err != nil {
		return err
	}
	if rule.Schema == nil && len(rule.KeyPatterns) == 0 && !rule.Secret {
		return api.ErrInvalid.Errorf("the rule has no schema and no key pattern, and is not secret; to drop a rule, remove it")
	}
	_, err = rules.Compile(rule)
	return err
}

// VisibleRules returns the rules that concern some key which the caller may read.
func (r *Request) VisibleRules(view *fsm.View) api.RuleList {
	list, scope := api.RuleList{Revision: view.Revision(), Rules: []api.Rule{}}, r.caller.Scope()
	for _, rule := range view.Rules().GetRules() {
		below := func(prefix string) bool { return strings.HasPrefix(prefix, rule.Prefix) }
		if scope.Reads(rule.Prefix) || slices.ContainsFunc(scope.Read, below) || slices.ContainsFunc(scope.Write, below) {
			list.Rules = append(list.Rules, rule.API())
		}
	}
	return list
}

// Violations lists the keys that break a rule which the request has set. That is
// done, so this does not fail: it counts as unchecked what half of the time left does not allow.
func (r *Request) Violations(ctx context.Context, rule *pb.Rule, revision uint64) api.RuleResult {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	view, readErr := r.service.backend.Read(ctx)
	if readErr != nil {
		view = r.service.backend.View()
	}
	compiled, compileErr := rules.Compile(rule)
	result, all := api.RuleResult{Revision: revision, Violations: []api.Violation{}}, r.VisibleRules(view)
	all.Rules = slices.DeleteFunc(all.Rules, func(other api.Rule) bool { return !other.Secret })
	for item := range view.Items(rule.Prefix, "") {
		if readErr != nil || compileErr != nil || ctx.Err() != nil {
			result.Unchecked++
		} else if reason := compiled.Objection(item.Key, item.Value, all.IsSecret(item.Key)); reason != "" {
			if result.Broken++; result.Broken <= maxViolations {
				result.Violations = append(result.Violations, api.Violation{Key: item.Key, Reason: reason})
			}
		}
	}
	return result
}
