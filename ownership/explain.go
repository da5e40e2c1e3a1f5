package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// Explain is [Table.Entity] with the pool behind the entity's own candidates,
// and with the reasons for its state in words.
func (t *Table) Explain(id api.EntityID) (api.Entity, bool) {
	e := t.entity(id)
	if e.phase() == absent {
		return api.Entity{}, false
	}
	out, f := t.describe(e), t.newCandidateSet(id.Type)
	if p, _ := t.pools.Get(id.Type); e.wanted() {
		for _, name := range p.names {
			if e.place(name) < 0 {
				out.Candidates = append(out.Candidates, api.Candidate{Name: name, Status: t.status(name), Pool: true})
			}
		}
	}
	for i, c := range out.Candidates {
		if c.Status == api.Alive && c.Name != e.countsFor() {
			out.Candidates[i].Obstacle = f.candidate(c.Name).obstacle()
		}
	}
	switch e.phase() {
	case gathering:
		until := time.Unix(0, e.until).UTC().Format(time.RFC3339)
		out.Why = fmt.Sprintf("Nobody owns it yet: candidates may gather until %s.", until)
		if e.paused() {
			out.Why = fmt.Sprintf("Nobody owns it: the candidates that could take it have passed it on. It is offered again at %s.", until)
		}
	case vacant:
		out.Why = whyVacant(f, out.Candidates)
	case releasing:
		out.Why = whyReleasing(e)
	default:
		out.Why = t.whyOwned(e)
	}
	return out, true
}

// occasions completes a sentence that says when an entity changed hands.
var reasonPhrases = map[api.Reason]string{
	api.ReasonRegistered:  "when it had no owner and gained a candidate",
	api.ReasonDeclared:    "when it was declared",
	api.ReasonReturned:    "when it had no owner and a candidate came back",
	api.ReasonRoom:        "when it had no owner and a candidate gained room",
	api.ReasonWithdrawn:   "after a withdrawal",
	api.ReasonDeclined:    "after its owner declined it",
	api.ReasonUnreachable: "after its owner's lease ran out",
	api.ReasonStopped:     "after its owner stopped",
	api.ReasonRestarted:   "after its owner restarted",
	api.ReasonRemoved:     "after its owner was removed",
	api.ReasonDeleted:     "after it was deleted",
	api.ReasonTransferred: "in a transfer",
	api.ReasonDrained:     "in a drain",
	api.ReasonRebalanced:  "in a rebalance",
}

func (t *Table) whyOwned(e *entity) string {
	why := fmt.Sprintf("It went to %s at revision %d, %s", e.owner(), e.token, reasonPhrases[e.reason])
	if e.chosenBy != "" {
		why += fmt.Sprintf(", by the strategy %s", e.chosenBy)
	}
	switch {
	case !t.keeps(e.holder.lease, e):
		return why + ". That owner has gone, and its entities are being reassigned."
	case t.drained(e.owner()):
		return why + ". That owner is being drained, and keeps it until another candidate can take it."
	}
	return why + "."
}

func whyReleasing(e *entity) string {
	to := ""
	if e.successor != "" {
		to = " to " + e.successor
	}
	return fmt.Sprintf("%s is handing it over%s %s. It moves once %[1]s confirms that it has stopped, or after %[4]v.",
		e.owner(), to, reasonPhrases[e.reason], e.holder.ttl)
}

func whyVacant(f *candidateSet, candidates []api.Candidate) string {
	if len(candidates) == 0 {
		return fmt.Sprintf("Nobody owns it: it has no candidates, and the pool of %s is empty.", f.typ)
	}
	if f.table.moratorium.wait > 0 {
		return "Nobody owns it yet: after a restore, nothing is granted until the old cluster's leases must have run out."
	}
	if obstacles, all := f.obstacles(candidates); all {
		return "Nobody owns it: " + obstacles + "."
	}
	return "Nobody owns it yet: many entities are being placed, and its turn is coming."
}

// whyStuck says why a drain cannot move an entity away from its owner.
func (t *Table) whyStuck(id api.EntityID) string {
	e, _ := t.Explain(id)
	others := slices.DeleteFunc(e.Candidates, func(c api.Candidate) bool { return c.Name == e.Owner })
	if len(others) == 0 {
		return fmt.Sprintf("%v has no other candidate.", id)
	}
	if obstacles, all := t.newCandidateSet(id.Type).obstacles(others); all {
		return fmt.Sprintf("No other candidate can take %v: %s.", id, obstacles)
	}
	return fmt.Sprintf("The other candidates for %v will be at capacity once they have taken the entities before it.", id)
}

// obstacles says in words what keeps the candidates from taking an entity, if something keeps them all.
func (f *candidateSet) obstacles(candidates []api.Candidate) (_ string, all bool) {
	hindered := map[string][]string{}
	for _, c := range candidates {
		obstacle := f.candidate(c.Name).obstacle()
		if obstacle == "" {
			return "", false
		}
		hindered[obstacle] = append(hindered[obstacle], c.Name)
	}
	var clauses []string
	for _, obstacle := range slices.Sorted(maps.Keys(hindered)) {
		clauses = append(clauses, subject(hindered[obstacle])+" "+obstacle)
	}
	return strings.Join(clauses, "; "), true
}

// subject returns a few names, or their number, with the verb.
func subject(names []string) string {
	switch {
	case len(names) == 1:
		return names[0] + " is"
	case len(names) <= 5:
		return strings.Join(names, ", ") + " are"
	}
	return fmt.Sprintf("%d candidates are", len(names))
}
