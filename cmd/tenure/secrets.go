package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// maskedValue stands for a secret value, in text and in JSON.
const maskedValue = "<secret>"

// secretFlags is the flag of the commands that print values which nobody asked for by name.
type secretFlags struct{ show bool }

func (f *secretFlags) add(set *pflag.FlagSet) {
	set.BoolVar(&f.show, "show-secrets", false, "print the values under secret prefixes too")
}

// mask returns the mask of the cluster's rules, or under --show-secrets one that hides nothing.
func (f *secretFlags) mask(ctx context.Context, c *client.Client) (mask, error) {
	if f.show {
		return mask{}, nil
	}
	rules, err := c.Rules(ctx)
	if errors.Is(err, api.ErrNotFound) { // While a node lacks the route, its cluster can have no rules.
		return mask{}, nil
	}
	return mask{rules}, err
}

// mask hides the values under secret prefixes.
type mask struct{ rules api.RuleList }

// changes returns a copy that is fit to print.
func (m mask) changes(changes []api.Change) []api.Change {
	hide := func(item *api.Item) *api.Item {
		if item == nil {
			return nil
		}
		hidden := *item
		hidden.Value = []byte(maskedValue)
		return &hidden
	}
	changes = slices.Clone(changes)
	for i, c := range changes {
		if m.rules.IsSecret(c.Key) {
			changes[i].Before, changes[i].After = hide(c.Before), hide(c.After)
		}
	}
	return changes
}

// events returns a copy that is fit to print.
func (m mask) events(events []api.Event) []api.Event {
	events = slices.Clone(events)
	for i, e := range events {
		if e.Type == api.EventPut && m.rules.IsSecret(e.Key) {
			events[i].Value = []byte(maskedValue)
		}
	}
	return events
}
