// Package rollout waits until the gateways have applied a revision, by what they report.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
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

// Cluster is what this package needs of a [client.Client].
type Cluster interface {
	Gateways(context.Context, api.GatewayFilter, client.Page, ...client.ReadOption) (api.GatewayList, error)
}

// List returns all the pages of a listing as one.
func List(ctx context.Context, c Cluster, filter api.GatewayFilter, opts ...client.ReadOption) (api.GatewayList, error) {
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
	client   Cluster
	prefix   string
	concerns func(api.Gateway) bool
	// floor is a revision that must have been applied too, whichever is waited for.
	floor uint64
	// live names those that were not silent at the start. One that falls silent later is still waited for.
	live map[string]bool
}

// ForKeys returns the gateways that mirror any of the keys. It fails if there is none.
func ForKeys(ctx context.Context, c Cluster, keys []string) (*Audience, error) {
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
func ForPrefix(ctx context.Context, c Cluster, prefix string, revision uint64) (*Audience, error) {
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
	for _, g := range list.Gateways {
		if a.concerns(g) && g.State != api.GatewaySilent {
			a.live[g.Name] = true
		}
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

// awaited reports whether a gateway must apply the revision.
func (a *Audience) awaited(g api.Gateway) bool { return g.State != api.GatewaySilent || a.live[g.Name] }

// Result is how a wait ended.
type Result struct {
	Revision uint64 `json:"revision"`
	// Confirmed counts the gateways that have applied the revision, and Unconfirmed lists the others.
	Confirmed   int           `json:"confirmed"`
	Unconfirmed []api.Gateway `json:"unconfirmed"`
	// Silent and Stopped name those that may lack it, but were not waited for. They are known once no other lacks it.
	Silent  []string `json:"silent,omitempty"`
	Stopped []string `json:"stopped,omitempty"`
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
	refusals := map[string]api.Gateway{}
	deadline := time.Now().Add(patience)
	for pause := (backoff.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}); ; {
		lacking, err := a.list(ctx, max(revision, a.floor))
		lacking = slices.DeleteFunc(lacking, func(g api.Gateway) bool { return !a.awaited(g) })
		if result.Error = ""; err == nil && len(lacking) == 0 {
			var all []api.Gateway
			if all, err = a.list(ctx, 0); err == nil {
				return a.conclude(revision, all, refusals)
			}
		}
		if err != nil {
			result.Error = err.Error()
		} else {
			result.Unconfirmed, result.Confirmed = lacking, max(a.Len()-len(lacking), 0)
			progress(result.Confirmed)
			refused := slices.DeleteFunc(slices.Clone(lacking), func(g api.Gateway) bool { return !result.Refused(g) })
			if len(refused) == len(lacking) {
				return result
			}
			for _, g := range refused {
				refusals[g.Name] = g
			}
			if soon := time.Now().Add(refusalGrace); len(refused) > 0 && soon.Before(deadline) {
				deadline = soon
			}
		}
		if time.Now().After(deadline) || !pause.Sleep(ctx) {
			return result
		}
	}
}

// conclude accounts for every gateway, once none that is listed and awaited lacks the revision.
func (a *Audience) conclude(revision uint64, all []api.Gateway, refusals map[string]api.Gateway) Result {
	result := Result{Revision: revision, Unconfirmed: []api.Gateway{}}
	gone := maps.Clone(a.live)
	for name := range refusals {
		gone[name] = true
	}
	for _, g := range all {
		delete(gone, g.Name)
		if a.awaited(g) {
			result.Confirmed++
		} else {
			result.Silent = append(result.Silent, g.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if g, refused := refusals[name]; refused { // To stop is not to take a refusal back.
			result.Unconfirmed = append(result.Unconfirmed, g)
		} else {
			result.Stopped = append(result.Stopped, name)
		}
	}
	if result.Confirmed == 0 {
		result.Error = "every gateway has stopped"
	}
	return result
}

// list returns the gateways that the change concerns, silent or not.
func (a *Audience) list(ctx context.Context, lacking uint64) ([]api.Gateway, error) {
	list, err := List(ctx, a.client, api.GatewayFilter{Prefix: a.prefix, Lacking: lacking})
	if err == nil && list.Incomplete {
		err = errIncomplete
	}
	return slices.DeleteFunc(list.Gateways, func(g api.Gateway) bool { return !a.concerns(g) }), err
}
