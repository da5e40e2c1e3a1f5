package fleet

import (
	"slices"

	"github.com/tenure/tenure/fsm"
)

// changes says when each prefix that a gateway mirrors last changed. By that a
// gateway is current without a report for every revision. It is never modified.
type changes map[string]prefixChanges

// prefixChanges covers the revisions after from, up to and including to.
type prefixChanges struct {
	from, to uint64
	// last is the newest of them that changed a published key, or might have. It is 0 if none did.
	last uint64
}

// advance returns the changes up to a view, for the gateways in a table.
func (c changes) advance(view *fsm.View, t *table) changes {
	next := make(changes, len(c))
	t.names.Scan(func(_ string, instances []gateway) bool {
		for _, g := range instances {
			for _, prefix := range g.Prefixes {
				p, known := next[prefix]
				if !known {
					p, known = c[prefix]
				}
				if !known || g.AppliedRevision < p.from {
					p.from, p.to = g.AppliedRevision, g.AppliedRevision
				}
				next[prefix] = p
			}
		}
		return true
	})

	start, lengths := view.Revision(), map[int]bool{}
	for prefix, p := range next {
		if p.to < view.Oldest() { // The change log no longer says.
			p.last = max(p.last, view.Oldest())
		}
		start, lengths[len(prefix)] = min(start, p.to), true
		p.to = view.Revision()
		next[prefix] = p
	}
	routes := view.Feed().Routes
	revisions, _ := view.Changes(max(start, view.Oldest())) // It fails only below Oldest.
	for events := range revisions {
		for i := range events {
			e := &events[i]
			for n := range lengths {
				if n > len(e.Key) {
					continue
				}
				if p, mirrored := next[e.Key[:n]]; mirrored && p.last < e.Revision && routes.Match(e.Key).Topic != "" {
					p.last = e.Revision
					next[e.Key[:n]] = p
				}
			}
		}
	}
	return next
}

// since reports whether any of the prefixes has changed after a revision.
func (c changes) since(revision uint64, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return c[prefix].last > revision })
}
