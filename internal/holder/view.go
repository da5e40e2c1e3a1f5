package holder

import (
	"cmp"
	"errors"
	"time"

	"github.com/tenure/tenure/api"
)

// view is what a holder knows of its lease. Holder.mu guards it.
type view struct {
	// grants is the newest renewal's lists. A revoked grant stays until a list
	// leaves it out, so that a reply that was already on its way cannot revive it.
	grants map[api.EntityID]*grant
	// listed is Changed of that renewal. seen lags behind it while a barred grant has been left out.
	listed, seen uint64
	// advanced is closed, and replaced, when seen grows.
	advanced chan struct{}

	// attempts counts the renewals that have been sent.
	attempts uint64
	// barred holds, for an entity being withdrawn, the first attempt that can
	// list a grant of it. A withdrawal confirms that nothing acts on the entity,
	// so a grant that crosses it on the way must never start.
	barred map[api.EntityID]uint64

	validUntil time.Time
	expiry     *time.Timer
	// lapsed says that tasks and listeners have been told that validUntil has passed.
	lapsed bool
}

func newView() view {
	return view{
		grants:   map[api.EntityID]*grant{},
		barred:   map[api.EntityID]uint64{},
		advanced: make(chan struct{}),
	}
}

// grant is an entity that was given to this lease.
type grant struct {
	api.Grant
	// revoked says why nothing may act on the grant any more; "" while something may.
	revoked api.Reason
	// gone says that the cluster has ended the grant, and releasing that a handover is being confirmed.
	gone, releasing bool
	// listed is Changed of the last renewal that listed it.
	listed uint64
	// toldListeners holds the listeners that were told of the grant and not yet of
	// its end, each with a channel that is closed when it has been.
	toldListeners map[*listener]chan struct{}
}

// inJeopardy reads the clock, because a process that was frozen may run before its timers do.
func (v *view) inJeopardy() bool { return !time.Now().Before(v.validUntil) }

// held returns the entity's grant, unless there is none or it has been revoked.
func (v *view) held(id api.EntityID) *grant {
	if g := v.grants[id]; g != nil && g.revoked == "" {
		return g
	}
	return nil
}

// count acts on a renewal's lists, and only then lets it extend the lease.
func (h *Holder) count(a attempt) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.live.Err() != nil {
		return nil
	}
	hasLists := a.reply.Owned != nil || a.reply.Releasing != nil || a.reply.Changes != nil
	switch changed := a.reply.Changed; {
	case hasLists && changed >= h.listed && changed > h.seen:
		h.adopt(a)
	case changed > h.listed:
		return errors.New("the reply leaves out changes that this holder has not seen")
	}
	for id, from := range h.barred {
		if from <= a.number { // older attempts' lists are now known to be old
			delete(h.barred, id)
		}
	}
	h.extend(a.sent.Add(time.Duration(a.reply.ValidForMS)*time.Millisecond - h.grace))
	if !closed(h.ready) {
		close(h.ready)
	}
	return nil
}

// adopt makes the view that of a renewal's lists. Its changes do as well, for they
// begin at a revision that the view had seen, and say how each entity stands now.
func (h *Holder) adopt(a attempt) {
	h.listed = a.reply.Changed
	lists := cmp.Or(a.reply.Changes, &api.GrantChanges{Owned: a.reply.Owned, Releasing: a.reply.Releasing})
	whole := true
	for _, owned := range lists.Owned {
		if g := h.grants[owned.EntityID]; h.barred[owned.EntityID] > a.number && (g == nil || g.Grant != owned) {
			whole = false
			h.unlist(g)
			continue
		}
		h.list(owned)
	}
	for _, releasing := range lists.Releasing {
		h.handOver(h.list(releasing), api.ReasonRevoked)
	}
	for _, id := range lists.Lost {
		h.unlist(h.grants[id])
	}
	if a.reply.Changes == nil {
		for _, g := range h.grants {
			if g.listed != h.listed {
				h.unlist(g)
			}
		}
	}
	if whole {
		h.seen = h.listed
		close(h.advanced)
		h.advanced = make(chan struct{})
	}
}

// list returns the grant that a renewal lists, which it adds if it is new.
func (h *Holder) list(listed api.Grant) *grant {
	g := h.grants[listed.EntityID]
	if g == nil || g.Grant != listed {
		if g != nil {
			h.lose(g, api.ReasonRevoked)
		}
		g = &grant{Grant: listed}
		h.grants[g.EntityID] = g
		h.announce(g)
	}
	g.listed = h.listed
	return g
}

// unlist forgets a grant, if there is one, that a renewal no longer lists.
func (h *Holder) unlist(g *grant) {
	if g != nil {
		h.lose(g, api.ReasonRevoked)
		delete(h.grants, g.EntityID)
	}
}

// observe acts on what a watch says of this holder's name.
func (h *Holder) observe(events []api.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range events {
		if c := h.candidacies[e.Entity()]; c != nil && c.withdrawn == nil && e.Type == api.EventCandidateRemoved {
			h.suspect(&c.place)
		}
		if p := h.pools[e.EntityType]; p != nil && e.Type == api.EventPoolLeft {
			h.suspect(&p.place)
		}
		if e.Type != api.EventOwnerChanged && e.Type != api.EventOwnerReleasing {
			continue
		}
		if e.Revision > h.seen {
			h.prompts.raise()
		}
		switch g := h.grants[e.Entity()]; {
		case g == nil:
		case e.Type == api.EventOwnerReleasing && e.FencingToken == g.FencingToken:
			h.handOver(g, e.Reason)
		case e.Type == api.EventOwnerChanged && e.Revision > g.FencingToken:
			h.lose(g, e.Reason)
		}
	}
}

// lose revokes a grant that the cluster has already ended.
func (h *Holder) lose(g *grant, reason api.Reason) {
	g.gone = true
	h.revoke(g, reason)
}

// revoke stops whatever acts on a grant.
func (h *Holder) revoke(g *grant, reason api.Reason) {
	if g.revoked == "" {
		g.revoked = cmp.Or(reason, api.ReasonRevoked)
		h.announce(g)
	}
}

// extend makes the lease valid until then, unless it already is.
func (h *Holder) extend(until time.Time) {
	if !until.After(h.validUntil) {
		return
	}
	h.checkClock() // whoever has read the clock since it ran out must hear that it runs again
	h.validUntil = until
	h.checkClock()
	if h.expiry != nil {
		h.expiry.Stop()
	}
	h.expiry = time.AfterFunc(time.Until(until), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.checkClock()
	})
}

// checkClock announces the start and the end of jeopardy.
func (h *Holder) checkClock() {
	if h.lapsed == h.inJeopardy() {
		return
	}
	h.lapsed = !h.lapsed
	for _, g := range h.grants {
		h.announce(g)
	}
	switch {
	case !closed(h.ready):
	case h.lapsed:
		h.log.Warn("in jeopardy: the lease was not renewed in time, so owned work stops", "grants", len(h.grants))
	default:
		h.log.Info("out of jeopardy: the lease was renewed", "grants", len(h.grants))
	}
}

// announce has a grant's task and listeners look at the view again. It never waits for them.
func (h *Holder) announce(g *grant) {
	if t := h.tasks[g.EntityID]; t != nil {
		t.review(h.held(g.EntityID), h.inJeopardy())
	}
	h.startPoolTask(g.EntityID)
	for l := range g.toldListeners {
		l.touched[g.EntityID] = struct{}{}
		l.wake.raise()
	}
}
