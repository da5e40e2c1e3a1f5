package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// Scope is the part of the store for which a file speaks.
type Scope struct {
	// Prefix, if set, ends in a slash and holds all of the file's keys.
	Prefix string
	// Prune deletes the keys under Prefix that the file does not have. It leaves
	// those that are tied to a lease, which belong to a running program.
	Prune bool
}

// Plan is what it takes to make the store match a file.
type Plan struct {
	// Changes is in the order of its keys, and never nil. Each Before is the key as it was read.
	Changes []api.Change
	// Unchanged is the file's keys that already have their values, and will last.
	Unchanged []api.Item
	// Revision is the one that made the changes, or the last of them. It is 0 until then.
	Revision uint64
}

// NewPlan compares the items that are wanted with the store.
func NewPlan(ctx context.Context, c *client.Client, want []api.Item, scope Scope) (Plan, error) {
	have, err := scope.current(ctx, c, want)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Changes: []api.Change{}}
	for _, after := range want {
		before, exists := have[after.Key]
		delete(have, after.Key)
		switch {
		case !exists:
			plan.Changes = append(plan.Changes, api.Change{Key: after.Key, After: &after})
		case satisfies(before, after):
			plan.Unchanged = append(plan.Unchanged, before)
		default:
			plan.Changes = append(plan.Changes, api.Change{Key: after.Key, Before: &before, After: &after})
		}
	}
	for key, before := range have {
		if !before.Leased {
			plan.Changes = append(plan.Changes, api.Change{Key: key, Before: &before})
		}
	}
	slices.SortFunc(plan.Changes, func(a, b api.Change) int { return strings.Compare(a.Key, b.Key) })
	return plan, nil
}

// satisfies reports whether a key in the store needs no write. One without a spelling answers to both.
func satisfies(have, want api.Item) bool {
	spelled := have.Spelling == want.Spelling || have.Spelling == "" || want.Spelling == ""
	return spelled && !have.Leased && bytes.Equal(have.Value, want.Value)
}

// current returns what the store has of the wanted keys, and of those to prune.
func (s Scope) current(ctx context.Context, c *client.Client, want []api.Item) (map[string]api.Item, error) {
	prefix, err := optionalFolder(s.Prefix)
	switch {
	case err != nil:
		return nil, err
	case s.Prune && prefix == "":
		return nil, errors.New("pruning needs to know where to stop; name the file's part of the store with --prefix, as in --prefix /app/")
	}
	keys := make([]string, len(want))
	for i, item := range want {
		if keys[i] = item.Key; !strings.HasPrefix(item.Key, prefix) {
			return nil, fmt.Errorf("the key %q is not under the prefix %q; spell each key out whole, or put the keys there with --under", item.Key, prefix)
		}
	}
	if !s.Prune {
		return lookUp(ctx, c, keys)
	}
	have := map[string]api.Item{}
	for item, err := range c.Items(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		have[item.Key] = item
	}
	return have, nil
}

// Deleted counts the changes that delete a key.
func (p Plan) Deleted() (count int) {
	for _, change := range p.Changes {
		if change.After == nil {
			count++
		}
	}
	return count
}

// Inverse returns the plan that undoes one that has been applied, as long as nobody has changed its keys since.
func (p Plan) Inverse() Plan {
	inverse := Plan{Changes: make([]api.Change, len(p.Changes))}
	for i, change := range p.Changes {
		inverse.Changes[i] = api.Change{Key: change.Key, After: change.Before}
		if change.After != nil {
			inverse.Changes[i].Before = &api.Item{Key: change.Key, Value: change.After.Value, Revision: p.Revision}
		}
	}
	return inverse
}

// operation returns what makes a change.
func operation(change api.Change) api.Op {
	if change.After == nil {
		return api.Delete(change.Key)
	}
	put := api.Put(change.Key, change.After.Value)
	put.Spelling = change.After.Spelling
	return put
}

// guard returns the condition that a key is still as the plan found it.
func guard(change api.Change) api.Condition {
	if change.Before == nil {
		return api.IfExists(change.Key, false)
	}
	return api.IfRevision(change.Key, change.Before.Revision)
}
