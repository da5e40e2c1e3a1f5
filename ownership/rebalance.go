package ownership

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// A balancer evens out the load of one type. It always moves from the heaviest
// candidate to the lightest, and only if that leaves the one that takes lighter than
// the one that gave was. In a pool no candidate then both gives and takes, so no
// shorter list of moves ends as evenly.
type balancer struct {
	*candidateSet
	candidates []*candidate // the available that stand for anything of the type
	planned    map[*entity]bool
	// began is the revision of the rebalance's start. What a name declines from
	// then on is not moved to it again, or the rebalance would never end.
	began uint64
}

func (t *Table) newBalancer(typ string, began uint64) *balancer {
	b := &balancer{candidateSet: t.newCandidateSet(typ), planned: map[*entity]bool{}, began: began}
	if b.strategy == api.StrategyFirst {
		b.chooser = leastLoaded
	}
	for _, name := range slices.Concat(t.members.Keys(), t.workers.Keys()) {
		_, inPool := t.poolEntry(name, typ)
		isCandidate := inPool || t.lasting.has(name, typ) || t.ephemeral.has(name, typ)
		if isCandidate && b.candidate(name).available() {
			b.candidates = append(b.candidates, b.candidate(name))
		}
	}
	return b
}

func (r *candidate) overfull() bool { return r.capacity != 0 && r.Load > r.capacity }

// compareLoads puts those above their capacity above all others.
func compareLoads(a, b *candidate) int {
	switch {
	case a.overfull() == b.overfull():
		return cmp.Compare(a.Load*b.Weight, b.Load*a.Weight)
	case a.overfull():
		return 1
	}
	return -1
}

// relieves reports whether moving an entity from the donor to r makes the load more even.
func (r *candidate) relieves(donor *candidate) bool {
	return r.hasRoom() && (donor.overfull() || (r.Load+1)*donor.Weight < donor.Load*r.Weight)
}

func (b *balancer) pass(at cursors) pass {
	return func(yield func(*entity, *candidate) bool) {
		for donors := slices.Clone(b.candidates); len(donors) > 0; {
			donor := slices.MaxFunc(donors, compareLoads)
			if !slices.ContainsFunc(b.candidates, func(r *candidate) bool { return r.relieves(donor) }) {
				return
			}
			id, ok := b.table.held.first(donor.Name, at[donor.Name], b.typ)
			if !ok {
				donors = slices.DeleteFunc(donors, func(r *candidate) bool { return r == donor })
				continue
			}
			at[donor.Name] = following(id)
			if e := b.table.entity(id); !yield(e, b.move(e, donor)) {
				return
			}
		}
	}
}

// move returns the candidate that should take the entity from the donor, or nil.
func (b *balancer) move(e *entity, donor *candidate) *candidate {
	if b.planned[e] || !b.table.keeps(donor.incarnation.lease, e) {
		return nil
	}
	takers := b.relievers(e, donor)
	if d := b.table.declinesOf(e); d.revision > b.began {
		takers = d.without(takers)
	}
	to := b.chooser(e.id, takers)
	if to != nil {
		b.planned[e] = true
		donor.Load--
		to.Load++
	}
	return to
}

func (b *balancer) relievers(e *entity, donor *candidate) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		for r := range b.contenders(e) {
			if r.relieves(donor) && !yield(r) {
				return
			}
		}
	}
}

// checkKnownType refuses a type that nothing in the table names.
func (t *Table) checkKnownType(typ string) error {
	_, hasEntities := t.entityCounts.Get(typ)
	_, hasPool := t.pools.Get(typ)
	_, hasPolicy := t.policies.Get(typ)
	if hasEntities || hasPool || hasPolicy {
		return nil
	}
	return cmp.Or[error](names.CheckType(typ), api.ErrNotFound.Errorf("the type %q has no entities, pool or policy; check its spelling", typ))
}

// PlanRebalance returns what a rebalance would do. The plan has no revision.
func (t *Table) PlanRebalance(request api.RebalanceRequest) (api.Plan, error) {
	_, err := parseMaxMoves(int64(request.MaxMoves))
	if err := cmp.Or(t.checkKnownType(request.Type), err); err != nil {
		return api.Plan{}, err
	}
	plan, b := api.Plan{Moves: []api.Move{}}, t.newBalancer(request.Type, math.MaxUint64)
	for before := -1; before != plan.MoveCount; {
		before = plan.MoveCount
		for e, to := range b.pass(cursors{}) {
			if to != nil {
				addMove(&plan, e, to)
			}
		}
	}
	return plan, nil
}

// Rebalance returns the progress of the type's latest rebalance, which is none if it has had none.
func (t *Table) Rebalance(typ string) (api.Rebalance, error) {
	c, _ := t.rebalances.Get(typ)
	moving := min(t.moving(c), c.moved) // The wave may be that of a rebalance that was stopped.
	return api.Rebalance{Type: typ, Running: c.running, Moved: c.moved - moving, Moving: moving}, t.checkKnownType(typ)
}

func (s *step) rebalance(cmd *pb.Migration) error {
	maxMoves, err := parseMaxMoves(cmd.GetMaxMoves())
	if err := cmp.Or(s.checkKnownType(cmd.GetSubject()), err); err != nil {
		return err
	}
	s.startRebalance(cmd.GetSubject(), maxMoves)
	return nil
}

// startRebalance joins the rebalance that is running, if one is. A maxMoves of 0 leaves its pace alone.
func (s *step) startRebalance(typ string, maxMoves int) {
	if _, hasEntities := s.entityCounts.Get(typ); !hasEntities {
		return
	}
	c, _ := s.rebalances.Get(typ)
	maxMoves = cmp.Or(maxMoves, c.maxMoves, defaultMaxMoves)
	next := migration{subject: typ, maxMoves: maxMoves}
	if s.at.Format >= 2 {
		next.began = s.at.Revision
	}
	switch {
	case !c.running && s.waveHasEnded(c):
		s.advanceRebalance(next)
	case !c.running: // It was stopped, and its last wave still counts against the bound.
		next.running, next.wave = true, c.wave
		s.rebalances.Set(typ, next)
		s.markChanged()
	case !c.again || c.maxMoves != maxMoves:
		c.again, c.maxMoves = true, maxMoves
		s.rebalances.Set(typ, c)
		s.markChanged()
	}
}

func (s *step) advanceRebalance(c migration) {
	s.rebalances.Set(c.subject, s.advance(c, api.ReasonRebalanced, s.newBalancer(c.subject, c.began).pass))
}

func (s *step) resumeRebalance(cmd *pb.Resume) {
	if c, _ := s.rebalances.Get(cmd.GetSubject()); s.resumes(cmd, c) {
		s.advanceRebalance(c)
	}
}

// stopRebalance calls off no handover.
func (s *step) stopRebalance(cmd *pb.Migration) error {
	if err := s.checkKnownType(cmd.GetSubject()); err != nil {
		return err
	}
	if c, _ := s.rebalances.Get(cmd.GetSubject()); c.running {
		c.running, c.again, c.cursors = false, false, nil
		s.rebalances.Set(c.subject, c)
		s.markChanged()
	}
	return nil
}

// scheduleRebalance begins afresh the wait for the type's pool to be stable, if its policy has one.
func (s *step) scheduleRebalance(typ string) {
	if s.Policy(typ).RebalanceAfter != 0 {
		s.autoRebalances.Set(typ, s.at.Revision)
		s.markChanged()
	}
}

func (s *step) scheduleRebalancesOf(name string) {
	for _, poolEntry := range s.poolEntriesOf(name) {
		s.scheduleRebalance(poolEntry.typ)
	}
}

func (s *step) startAutoRebalance(cmd *pb.Resume) {
	if since, ok := s.autoRebalances.Get(cmd.GetSubject()); ok && since == cmd.GetSince() {
		s.autoRebalances.Delete(cmd.GetSubject())
		s.markChanged()
		s.startRebalance(cmd.GetSubject(), 0)
	}
}
