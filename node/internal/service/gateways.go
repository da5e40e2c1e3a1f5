package service

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// Fleet is what the gateways report. Its errors are *api.Error.
type Fleet interface {
	// Gateways yields each gateway, in the order of their names, and whether it has
	// yet to apply some change. Of the list it fills in only what holds for them all.
	Gateways() (api.GatewayList, iter.Seq2[api.Gateway, bool], error)
	Forget(ctx context.Context, name string) error
}

// Gateways returns a page of the gateways that mirror keys which the caller may read.
// Those that share a name are on one page, whatever the limit.
func (r *Request) Gateways(ctx context.Context, filter api.GatewayFilter, after string, limit uint64, consistency Consistency) (api.GatewayList, error) {
	query := Query{anyToken, scan}
	if filter.Prefix != "" {
		query = Keys(filter.Prefix)
	}
	// The fleet judges by the node's newest view, which is then new enough.
	if _, err := r.Read(ctx, query, consistency); err != nil {
		return api.GatewayList{}, err
	}
	list, all, err := r.service.fleet.Gateways()
	if err != nil {
		return list, err
	}
	list.Gateways = []api.Gateway{}
	scope, bytes, last := r.caller.Scope(), 0, ""
	readable := slices.Concat(scope.Read, scope.Write)
	for g, lacks := range all {
		if !overlap(g.Prefixes, readable) || !overlap(g.Prefixes, []string{filter.Prefix}) {
			continue
		}
		list.Counts.Add(g.State)
		switch {
		case g.Name <= after, filter.State != "" && g.State != filter.State:
		case filter.Lacking > 0 && !lacksRevision(g, lacks, filter.Lacking):
		case g.Name != last && (len(list.Gateways) >= PageLimit(limit) || bytes >= PageBytes):
			list.More = true
		default:
			list.Gateways, last = append(list.Gateways, redact(g, scope, readable)), g.Name
			bytes += gatewayBytes(g)
		}
	}
	return list, r.Reserve(ctx, bytes)
}

// lacksRevision reports whether a wait for a revision must go on for a gateway. One that
// claims every change of its keys, and yet has failed at the revision or later, is not believed.
func lacksRevision(g api.Gateway, lacksChange bool, revision uint64) bool {
	if lacksChange {
		return g.AppliedRevision < revision
	}
	return g.FailedRevision >= revision
}

// overlap reports whether some key could lie under a prefix of each list.
func overlap(these, those []string) bool {
	return slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })
	})
}

// redact leaves out what a gateway says of keys that lie outside a scope. An error may quote any of its values.
func redact(g api.Gateway, scope api.Scope, readable []string) api.Gateway {
	if !slices.ContainsFunc(g.Prefixes, func(prefix string) bool { return !scope.Reads(prefix) }) {
		return g
	}
	g.Prefixes = slices.DeleteFunc(slices.Clone(g.Prefixes), func(prefix string) bool { return !overlap([]string{prefix}, readable) })
	if g.Error != "" {
		g.Error = "the error is shown only to a token that may read all of this gateway's keys"
	}
	return g
}

func gatewayBytes(g api.Gateway) int {
	const fixed = 256
	bytes := fixed + len(g.Name) + len(g.Error)
	for _, prefix := range g.Prefixes {
		bytes += len(prefix) + len(`"",`)
	}
	return bytes
}

// ForgetGateway takes a name off the list, until a gateway reports under it again.
func (r *Request) ForgetGateway(ctx context.Context, name string) error {
	if err := r.Admit(ctx, Configuration); err != nil {
		return err
	}
	return r.service.fleet.Forget(ctx, name)
}
