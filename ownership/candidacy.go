package ownership

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// parseCandidacy returns the entity that the command is about, which may be absent.
func (t *Table) parseCandidacy(cmd *pb.Candidacy) (*entity, error) {
	id, err := parseEntity(cmd.GetEntity())
	if err := cmp.Or(err, CheckName(cmd.GetName())); err != nil {
		return nil, err
	}
	if cmd.GetLease() != "" {
		if _, err := t.currentLease(cmd.GetName(), cmd.GetLease()); err != nil {
			return nil, err
		}
	}
	return t.entity(id), nil
}

func (s *step) register(cmd *pb.Candidacy) error {
	e, err := s.parseCandidacy(cmd)
	if err != nil {
		return err
	}
	name, ok := s.lookup(cmd.GetName())
	place := e.place(name)
	switch {
	case !ok:
		return api.ErrNotFound.Errorf("%q is neither a member nor a worker; check the name, or open a worker under it first", cmd.GetName())
	case cmd.GetEphemeral() && cmd.GetLease() == "":
		return api.ErrInvalid.Errorf("an ephemeral candidacy ends with a lease; give that of %q", name)
	case place >= 0:
		if !cmd.GetEphemeral() {
			s.makeLasting(e, place)
		}
		return nil
	case len(e.queue) >= maxCandidates:
		return api.ErrTooLarge.Errorf("%v has %d candidates, which is the limit; withdraw one first", e.id, len(e.queue))
	}

	next := *e
	if e.phase() == absent {
		next.id = s.shareType(*e.id)
		d := s.selectionDelay(e.id.Type)
		next.since, next.until = d.since, d.until
	}
	next.queue = slices.Concat(e.queue, []candidate{{name, cmd.GetEphemeral()}})
	e = s.replace(e, next)
	s.emit(e.candidateEvent(api.EventCandidateAdded, name))
	if e.phase() == vacant || e.phase() == gathering && s.allMembersStand(e) {
		s.elect(e, api.ReasonRegistered)
	}
	return nil
}

// makeLasting lets a candidacy outlive its incarnation. Nothing makes one ephemeral again.
func (s *step) makeLasting(e *entity, place int) {
	if !e.queue[place].ephemeral {
		return
	}
	next := *e
	next.queue = slices.Clone(e.queue)
	next.queue[place].ephemeral = false
	s.replace(e, next)
	s.touch()
}

func (s *step) withdraw(cmd *pb.Candidacy) error {
	e, err := s.parseCandidacy(cmd)
	if err != nil {
		return err
	}
	e = s.dequeue(e, cmd.GetName())
	if e.heldBy(cmd.GetLease()) {
		s.elect(e, api.ReasonWithdrawn)
	} else if e.owner() == cmd.GetName() {
		s.beginHandover(e, api.ReasonWithdrawn)
	}
	return nil
}

func (s *step) deleteEntity(cmd *pb.EntityRef) error {
	id, err := parseEntity(cmd)
	if err != nil {
		return err
	}
	e := s.entity(id)
	if e.phase() == absent {
		return api.ErrNotFound.Errorf("there is no entity %v; list the entities to see their ids", id)
	}
	for _, c := range e.queue {
		s.emit(e.candidateEvent(api.EventCandidateRemoved, c.name))
	}
	next := *e
	next.queue = nil
	s.beginHandover(s.replace(e, next), api.ReasonDeleted)
	return nil
}

// dequeue takes the name out of the queue, if it is there. If the name owns the
// entity, the caller must take that from it too.
func (s *step) dequeue(e *entity, name string) *entity {
	place := e.place(name)
	if place < 0 {
		return e
	}
	s.emit(e.candidateEvent(api.EventCandidateRemoved, name))
	next := *e
	next.queue = slices.Concat(e.queue[:place], e.queue[place+1:])
	return s.replace(e, next)
}

// dropCandidacies takes the name out of every queue that one index lists for it.
func (s *step) dropCandidacies(kind index[string], name string) {
	for _, id := range kind.list(name) {
		s.dequeue(s.entity(id), name)
	}
}
