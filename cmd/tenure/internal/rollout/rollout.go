// Package rollout waits until the gateways have applied a revision, by what they report.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/backoff"
)

// refusalGrace is how long the other gateways have to answer once one has refused.
const refusalGrace = 5 * time.Second

var errIncomplete = errors.New("there are more gateways than a node keeps, so it cannot tell whether all have a revision")

// List returns all the pages of a listing as one.
func List(ctx context.Context, c *client.Client, filter api.GatewayFilter, opts ...client.ReadOption) (api.GatewayList, error) {
	const pageSize = 10_000
	whole, err := c.Gateways(ctx, filter, client.Page{Limit: pageSize}, opts...)
	for err == nil && whole.More {
		var next api.GatewayList
		next, err = c.Gateways(ctx, filter, client.Page{Limit: pageSize, After: whole.Gateways[len(whole.Gateways)-1].Name}, opts...)
		whole.Gateways, whole.More = append(whole.Gateways, next.Gateways...), next.More
	}
	return whole, err
}

// Audience is the gateways that a change is for.
type Audience struct {
	client   *client.Client
	prefix   string
	concerns func(api.Gateway) bool
	// floor is a revision that must have been applied too, whichever is waited for.
	floor uint64
	// live names those that were not silent at the start. One that falls silent later is still waited for.
	live map[string]bool
}

// ForKeys returns the gateways that mirror any of the keys. It fails if there is none.
func ForKeys(ctx context.Context, c *client.Client, keys []string) (*Audience, error) {
	list, err := List(ctx, c, api.GatewayFilter{})
	if err != nil {
		return nil, err
	}
	published := slices.DeleteFunc(slices.Sorted(slices.Values(keys)), func(key string) bool { return list.Routes.Match(key).Topic == "" })
	if len(published) == 0 {
		return nil, errors.New("no route publishes any of these keys, so no gateway would get them; see tenure kafka route list")
	}
	a := &Audience{client: c, floor: list.Revision, concerns: func(g api.Gateway) bool {
		return slices.ContainsFunc(g.Prefixes, func(prefix string) bool {
			i, _ := slices.BinarySearch(published, prefix)
			return i < len(published) && strings.HasPrefix(published[i], prefix)
		})
	}}
	return a, a.enrol(list, "any of these keys")
}

// ForPrefix returns the gateways that mirror keys under a prefix. It fails if there is none, or no such revision.
func ForPrefix(ctx context.Context, c *client.Client, prefix string, revision uint64) (*Audience, error) {
	list, err := List(ctx, c, api.GatewayFilter{Prefix: prefix})
	if err != nil {
		return nil, err
	}
	if revision > list.Revision {
		return nil, fmt.Errorf("revision %d does not exist yet; the newest is %d", revision, list.Revision)
	}
	a := &Audience{client: c, prefix: prefix, concerns: func(api.Gateway) bool { return true }}
	return a, a.enrol(list, "keys under /"+strings.TrimPrefix(prefix, "/"))
}

func (a *Audience) enrol(list api.GatewayList, what string) error {
	a.live = map[string]bool{}
	for _, g := range a.among(list) {
		a.live[g.Name] = true
	}
	switch {
	case list.Incomplete:
		return errIncomplete
	case len(a.live) == 0:
		return fmt.Errorf("no live gateway mirrors %s; give the mirrors a --name, and see tenure gateways", what)
	}
	return nil
}

// Len returns how many there were at the start.
func (a *Audience) Len() int { return len(a.live) }

func (a *Audience) among(list api.GatewayList) []api.Gateway {
	return slices.DeleteFunc(list.Gateways, func(g api.Gateway) bool {
		return !a.concerns(g) || (g.State == api.GatewaySilent && !a.live[g.Name])
	})
}

// Result is how a wait ended.
type Result struct {
	Revision uint64 `json:"revision"`
	// Confirmed counts the gateways that have applied the revision, and Unconfirmed lists the others.
	Confirmed   int           `json:"confirmed"`
	Unconfirmed []api.Gateway `json:"unconfirmed"`
	// Error, if set, is why it is not known who has.
	Error string `json:"error,omitempty"`
}

// OK reports whether there are gateways, and all have applied the revision.
func (r Result) OK() bool { return r.Error == "" && len(r.Unconfirmed) == 0 }

// Refused reports whether a gateway has tried the revision, and failed.
func (r Result) Refused(g api.Gateway) bool { return g.FailedRevision >= r.Revision }

// Wait returns once every gateway has applied or refused the revision, soon after
// the first refusal, or when time is up. It tells progress how many have applied it.
func (a *Audience) Wait(ctx context.Context, revision uint64, patience time.Duration, progress func(int)) Result {
	result := Result{Revision: revision, Unconfirmed: []api.Gateway{}}
	deadline := time.Now().Add(patience)
	for pause := (backoff.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}); ; {
		lacking, err := a.list(ctx, max(revision, a.floor))
		if result.Error = ""; err == nil && len(lacking) == 0 {
			result.Unconfirmed = lacking
			if result.Confirmed, err = a.count(ctx); err == nil {
				if result.Confirmed == 0 {
					result.Error = "every gateway has stopped"
				}
				return result
			}
		}
		if err != nil {
			result.Error = err.Error()
		} else {
			result.Unconfirmed, result.Confirmed = lacking, max(a.Len()-len(lacking), 0)
			progress(result.Confirmed)
			if !slices.ContainsFunc(lacking, func(g api.Gateway) bool { return !result.Refused(g) }) {
				return result
			}
			if soon := time.Now().Add(refusalGrace); slices.ContainsFunc(lacking, result.Refused) && soon.Before(deadline) {
				deadline = soon
			}
		}
		if time.Now().After(deadline) || !pause.Sleep(ctx) {
			return result
		}
	}
}

func (a *Audience) list(ctx context.Context, lacking uint64) ([]api.Gateway, error) {
	list, err := List(ctx, a.client, api.GatewayFilter{Prefix: a.prefix, Lacking: lacking})
	if err == nil && list.Incomplete {
		err = errIncomplete
	}
	return a.among(list), err
}

func (a *Audience) count(ctx context.Context) (int, error) {
	all, err := a.list(ctx, 0)
	return len(all), err
}
