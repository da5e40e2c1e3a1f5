package ownership

import (
	"cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func (t *Table) drained(name string) bool {
	_, ok := t.drains.Get(name)
	return ok
}

// drainPass is a pass over what the name holds. It yields a nil candidate for an
// entity that has nowhere to go, and for one that is leaving anyway.
func (t *Table) drainPass(name string, at cursors) pass {
	return func(yield func(*entity, *candidate) bool) {
		fs, lease := candidateSets{table: t}, t.presentLease(name)
		for id := range t.held.from(name, at[name]) {
			at[name] = following(id)
			var to *candidate
			e, f := t.entity(id), fs.of(id.Type)
			if t.keeps(lease, e) {
				f.candidate(name).drained = true // as it will be, if this is only a plan
				to = f.chooser(id, f.contenders(e))
			}
			if to != nil {
				to.Load++
			}
			if !yield(e, to) {
				return
			}
		}
	}
}

// keeps reports whether the entity stays with the lease unless it is asked for.
func (t *Table) keeps(lease string, e *entity) bool {
	return e.phase() == owned && e.heldBy(lease) && t.runs(lease) && t.isCandidate(e, e.owner())
}

// PlanDrain returns what a drain of the name would do. The plan has no revision.
func (t *Table) PlanDrain(name string, request api.DrainRequest) (api.Plan, error) {
	_, nameErr := t.known(name)
	_, err := parseMaxMoves(int64(request.MaxMoves))
	if err := cmp.Or(nameErr, err); err != nil {
		return api.Plan{}, err
	}
	plan, lease := api.Plan{Moves: []api.Move{}}, t.presentLease(name)
	for e, to := range t.drainPass(name, cursors{}) {
		if to != nil {
			addMove(&plan, e, to)
		} else if t.keeps(lease, e) {
			addStuck(&plan.Stranded, e)
		}
	}
	return plan, nil
}

// Drain returns the progress of the name's drain, if it has one. It looks at all that the name holds.
func (t *Table) Drain(name string) (api.Drain, bool) {
	c, ok := t.drains.Get(name)
	if !ok {
		return api.Drain{}, false
	}
	d, lease := api.Drain{Name: name, State: api.Draining, Moved: c.moved}, t.presentLease(name)
	for e, to := range t.drainPass(name, cursors{}) {
		if e.since == c.wave && e.reason == api.ReasonDrained { // It is on its way, and counts as remaining.
			d.Moved--
		}
		if d.Remaining++; to == nil && t.keeps(lease, e) {
			addStuck(&d.Stranded, e)
		}
	}
	if d.StuckCount > 0 {
		d.Why = t.whyStuck(d.Stuck[0])
	}
	switch d.Remaining {
	case 0:
		d.State = api.Drained
	case d.StuckCount:
		d.State = api.DrainStuck
	}
	return d, true
}

// Drains returns the drains in force, in the order of their names. It is never nil.
func (t *Table) Drains() []api.Drain {
	drains := make([]api.Drain, t.drains.Len())
	for i, name := range t.drains.Keys() {
		drains[i], _ = t.Drain(name)
	}
	return drains
}

func (s *step) drain(cmd *pb.Migration) error {
	name, nameErr := s.known(cmd.GetSubject())
	maxMoves, err := parseMaxMoves(cmd.GetMaxMoves())
	if err := cmp.Or(nameErr, err); err != nil {
		return err
	}
	if c, ok := s.drains.Get(name); ok {
		if c.maxMoves != maxMoves {
			c.maxMoves = maxMoves
			s.drains.Set(name, c)
			s.markChanged()
		}
		return nil
	}
	s.emit(api.Event{Type: api.EventDrainStarted, Name: name})
	s.scheduleRebalancesOf(name)
	s.advanceDrain(migration{subject: name, maxMoves: maxMoves})
	return nil
}

func (s *step) advanceDrain(c migration) {
	s.drains.Set(c.subject, s.advance(c, api.ReasonDrained, func(at cursors) pass { return s.drainPass(c.subject, at) }))
}

func (s *step) resumeDrain(cmd *pb.Resume) {
	if c, _ := s.drains.Get(cmd.GetSubject()); s.resumes(cmd, c) {
		s.advanceDrain(c)
	}
}

// wakeDrain has the name's drain, if it has one, look again at what had nowhere to go.
func (s *step) wakeDrain(name string) {
	c, ok := s.drains.Get(name)
	switch {
	case !ok || c.again || s.totalLoad(name) == 0:
		return
	case !c.running:
		c.running, c.wave = true, s.at.Revision
	case len(c.cursors) > 0:
		c.again = true
	default:
		return // Its next pass has yet to begin.
	}
	s.drains.Set(name, c)
	s.markChanged()
}

// undrain calls off no handover, and brings nothing back.
func (s *step) undrain(cmd *pb.Migration) error {
	name, err := s.known(cmd.GetSubject())
	if err == nil && s.endDrain(name) {
		s.offer(name, api.ReasonReturned)
	}
	return err
}

func (s *step) endDrain(name string) bool {
	_, ok := s.drains.Delete(name)
	if ok {
		s.emit(api.Event{Type: api.EventDrainEnded, Name: name})
	}
	return ok
}
