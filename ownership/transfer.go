package ownership

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// checkTransfer returns the entity and the candidate that is to take it, which is nil if it has it or is about to.
func (t *Table) checkTransfer(id api.EntityID, name string) (*entity, *candidate, error) {
	if err := names.CheckEntity(id); err != nil {
		return nil, nil, err
	}
	e := t.entity(id)
	name, err := t.known(name)
	switch {
	case e.phase() == absent:
		return nil, nil, noEntity(id)
	case err != nil || e.countsFor() == name:
		return nil, nil, err
	case !t.isCandidate(e, name):
		return nil, nil, api.ErrConflict.Errorf("%q is not a candidate for %v; register it, or have it join the pool", name, id)
	case e.phase() == releasing:
		return nil, nil, api.ErrConflict.Errorf("%v is already being handed over; ask again once it has moved", id)
	}
	to := t.newCandidateSet(id.Type).candidate(name)
	if !to.canTake() {
		return nil, nil, api.ErrConflict.Errorf("%q cannot take %v, because it is %s; choose another candidate", name, id, to.obstacle())
	}
	return e, to, nil
}

// PlanTransfer returns what a transfer would do. The plan has no revision.
func (t *Table) PlanTransfer(id api.EntityID, request api.Transfer) (api.Plan, error) {
	plan := api.Plan{Moves: []api.Move{}}
	e, to, err := t.checkTransfer(id, request.To)
	if to != nil {
		addMove(&plan, e, to)
	}
	return plan, err
}

func (s *step) transfer(cmd *pb.Transfer) error {
	e, to, err := s.checkTransfer(api.EntityID{Type: cmd.GetType(), ID: cmd.GetId()}, cmd.GetTo())
	switch {
	case to == nil:
	case e.phase() == owned:
		s.beginHandover(e, api.ReasonTransferred, to.Name)
	default:
		next := *e
		next.successor = to.Name
		s.elect(s.replace(e, &next), api.ReasonTransferred)
	}
	return err
}
