package main

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// A finder asks the cluster for words, among which are those that continue what
// has been typed. Its reads are stale, so that they need no leader.
type finder func(ctx context.Context, c *client.Client, typed string) ([]string, error)

const (
	maxCompletions = 1000
	// completionPage is small because a page of keys comes with their values.
	completionPage = 100
)

// nextSegments returns the names that start with typed, each cut after its next
// slash. It skips what lies below a slash, so that a large store costs few pages.
func nextSegments(typed, after string, list func(client.Page) (names []string, more bool, err error)) (words []string, _ error) {
	for len(words) < maxCompletions {
		names, more, err := list(client.Page{After: after, Limit: completionPage})
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			rest, ok := strings.CutPrefix(name, typed)
			if !ok {
				return words, nil
			}
			after = name
			if segment, _, deeper := strings.Cut(rest, "/"); deeper {
				name = typed + segment + "/"
				after = max(after, name+string(unicode.MaxRune))
			}
			words = slices.Compact(append(words, name))
		}
		if !more {
			return words, nil
		}
	}
	// Some are missing, so the shell must not insert what these few have in common.
	return append(words, typed), nil
}

func findKeys(ctx context.Context, c *client.Client, typed string) ([]string, error) {
	if typed == "" {
		typed = "/"
	}
	return nextSegments(typed, "", func(page client.Page) ([]string, bool, error) {
		list, err := c.List(ctx, typed, page, client.Stale())
		return each(list.Items, func(item api.Item) string { return item.Key }), list.More, err
	})
}

func findEntities(ctx context.Context, c *client.Client, typed string) ([]string, error) {
	list := func(page client.Page) ([]string, bool, error) {
		list, err := c.Entities(ctx, client.EntityFilter{}, page, client.Stale())
		return each(list.Entities, func(e api.Entity) string { return e.String() }), list.More, err
	}
	if !strings.Contains(typed, "/") {
		return nextSegments("", "", list)
	}
	words, err := nextSegments(typed, typed, list)
	// A page starts after what has been typed, which may be an entity itself.
	if id, invalid := entityArgument(typed); err == nil && invalid == nil {
		if _, absent := c.Entity(ctx, id); absent == nil {
			words = append(words, typed)
		}
	}
	return words, err
}

func findTypes(ctx context.Context, c *client.Client, _ string) ([]string, error) {
	inUse, err := findEntities(ctx, c, "")
	if err != nil {
		return nil, err
	}
	list, err := c.Policies(ctx, client.Stale())
	types := append(each(inUse, func(typ string) string { return strings.TrimSuffix(typ, "/") }),
		each(list.Policies, func(p api.Policy) string { return p.Type })...)
	slices.Sort(types)
	return slices.Compact(types), err
}

func findMembers(ctx context.Context, c *client.Client, _ string) ([]string, error) {
	list, err := c.Members(ctx, client.Stale())
	seated := slices.DeleteFunc(list.Members, func(m api.Member) bool { return m.Status == api.Removed })
	return each(seated, func(m api.Member) string { return m.Name }), err
}

func findWorkers(ctx context.Context, c *client.Client, _ string) ([]string, error) {
	list, err := c.Workers(ctx, client.Page{Limit: 10_000}, client.Stale())
	return each(list.Workers, func(w api.Worker) string { return w.Name }), err
}

func findTokens(ctx context.Context, c *client.Client, _ string) ([]string, error) {
	list, err := c.Tokens(ctx, client.Stale())
	return each(list.Tokens, func(t api.Token) string { return t.Name }), err
}

func findRoutes(ctx context.Context, c *client.Client, _ string) ([]string, error) {
	list, err := c.Routes(ctx, client.Stale())
	return each(list.Routes, func(r api.Route) string { return r.Prefix }), err
}

func findGateways(ctx context.Context, c *client.Client, _ string) ([]string, error) {
	list, err := c.Gateways(ctx, api.GatewayFilter{}, client.Page{Limit: 10_000}, client.Stale())
	return each(list.Gateways, func(g api.Gateway) string { return g.Name }), err
}

func each[T any](list []T, name func(T) string) []string {
	names := make([]string, len(list))
	for i, entry := range list {
		names[i] = name(entry)
	}
	return names
}
