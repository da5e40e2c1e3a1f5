package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// Scope is the part of the store for which a file speaks.
type Scope struct {
	// Prefix, if set, ends in a slash and holds all of the file's keys.
	Prefix string
	// Prune deletes the keys under Prefix that the file does not have.
	Prune bool
}

// Plan is what it takes to make the store match a file.
type Plan struct {
	// Changes is in the order of its keys, and never nil.
	Changes []api.Change
	// matching is the file's keys that already have their values.
	matching []api.Item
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
		case bytes.Equal(before.Value, after.Value):
			plan.matching = append(plan.matching, before)
		default:
			plan.Changes = append(plan.Changes, api.Change{Key: after.Key, Before: &before, After: &after})
		}
	}
	for key, before := range have {
		plan.Changes = append(plan.Changes, api.Change{Key: key, Before: &before})
	}
	slices.SortFunc(plan.Changes, func(a, b api.Change) int { return strings.Compare(a.Key, b.Key) })
	return plan, nil
}

// current returns what the store has of the wanted keys, and of those to prune.
func (s Scope) current(ctx context.Context, c *client.Client, want []api.Item) (map[string]api.Item, error) {
	if s.Prefix == "" {
		if s.Prune {
			return nil, errors.New("pruning needs to know where to stop; name the file's part of the store with --prefix, as in --prefix /app/")
		}
		return getEach(ctx, c, want)
	}
	prefix, err := api.ParseFolder(s.Prefix)
	if err != nil {
		return nil, err
	}
	for _, item := range want {
		if !strings.HasPrefix(item.Key, prefix) {
			return nil, fmt.Errorf("the key %q is not under the prefix %q; spell each key out whole", item.Key, prefix)
		}
	}
	if !s.Prune {
		return getEach(ctx, c, want)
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

// getEach reads keys one by one, as their common prefix may be the whole of a large store.
func getEach(ctx context.Context, c *client.Client, items []api.Item) (map[string]api.Item, error) {
	var mu sync.Mutex
	have := map[string]api.Item{}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(32)
	for _, item := range items {
		g.Go(func() error {
			found, err := c.Get(ctx, item.Key)
			if errors.Is(err, api.ErrNotFound) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			have[item.Key] = found
			return err
		})
	}
	return have, g.Wait()
}

// Check returns an error if the plan has too many changes for one transaction.
func (p Plan) Check() error {
	if len(p.Changes) > api.MaxTxnOps {
		return api.ErrTooLarge.Errorf("%d keys would change, and one transaction holds %d; split the file", len(p.Changes), api.MaxTxnOps)
	}
	return nil
}

// Commit makes the changes as one revision, unless a key that they touch has
// been written since the plan was made. As far as a transaction has room for
// conditions, that goes for the file's other keys too, so that two files applied
// at once do not leave a mixture.
func (p Plan) Commit(ctx context.Context, c *client.Client) (revision uint64, err error) {
	if err := p.Check(); err != nil {
		return 0, err
	}
	var txn api.Txn
	for _, change := range p.Changes {
		guard, op := api.IfExists(change.Key, false), api.Delete(change.Key)
		if change.Before != nil {
			guard = api.IfRevision(change.Key, change.Before.Revision)
		}
		if change.After != nil {
			op = api.Put(change.Key, change.After.Value)
		}
		txn.If, txn.Then = append(txn.If, guard), append(txn.Then, op)
	}
	for _, item := range p.matching[:min(len(p.matching), api.MaxTxnOps-len(txn.If))] {
		txn.If = append(txn.If, api.IfRevision(item.Key, item.Revision))
	}
	result, err := c.Txn(ctx, txn)
	if errors.Is(err, api.ErrPreconditionFailed) {
		return 0, fmt.Errorf("someone changed the store after it was compared, so nothing was applied; apply again to see the new difference: %w", err)
	}
	return result.Revision, err
}
