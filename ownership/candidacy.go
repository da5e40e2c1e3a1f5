package ownership

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// parseCandidacy returns the entity that the command is about, which may be absent.
func (t *Table) parseCandidacy(cmd *pb.Candidacy) (*entity, error) {
	id, err := parseEntity(cmd.GetEntity())
	if err := cmp.Or(err, t.checkCandidacyRequest(cmd)); err != nil {
		return nil, err
	}
	return t.entity(id), nil
}

// candidacyRequest is who a command is about, whether for one entity or for a pool.
type candidacyRequest interface {
	GetName() string
	GetLease() string
	GetEphemeral() bool
}

func (t *Table) checkCandidacyRequest(a candidacyRequest) error {
	if a.GetLease() == "" {
		return names.Check(a.GetName())
	}
	_, err := t.currentLease(a.GetName(), a.GetLease())
	return err
}

// admit returns the table's own copy of the applicant's name, if it may become a candidate.
func (t *Table) admit(a candidacyRequest) (string, error) {
	name, err := t.known(a.GetName())
	if err == nil && a.GetEphemeral() && a.GetLease() == "" {
		err = api.ErrInvalid.Errorf("an ephemeral candidacy ends with a lease; give that of %q", name)
	}
	return name, err
}

func (s *step) register(cmd *pb.Candidacy) error {
	e, err := s.parseCandidacy(cmd)
	if err != nil {
		return err
	}
	name, err := s.admit(cmd)
	switch place := e.place(name); {
	case err != nil:
		return err
	case place >= 0:
		if !cmd.GetEphemeral() {
			s.makeLasting(e, place)
		}
		return nil
	case len(e.queue) >= maxCandidates:
		return api.ErrTooLarge.Errorf("%v has %d candidates, which is the limit; withdraw one first", e.id, len(e.queue))
	}

	old, next := s.revise(e)
	next.queue = slices.Concat(e.queue, []queueEntry{{name, cmd.GetEphemeral()}})
	if next.holder == nil {
		s.expected = 2
	}
	s.emit(next.candidateEvent(api.EventCandidateAdded, name))
	if e = s.replaceAndElect(old, next, api.ReasonRegistered); e.phase() == gathering && !e.paused() && s.allMembersRegistered(e) {
		s.elect(e, api.ReasonRegistered)
	}
	s.wakeDrain(e.owner())
	return nil
}

// revise returns the entity as the table has it, and a version to change. If it
// is absent, nothing else holds e, so that is the version, and begins its selection delay.
func (s *step) revise(e *entity) (old, next *entity) {
	if e.phase() != absent {
		return e, new(*e)
	}
	d := s.selectionDelay(e.id.Type)
	e.since, e.until = d.since, d.until
	return &s.nothing, e
}

func (s *step) declare(cmd *pb.Declare) error {
	if err := CheckDeclaration(cmd.GetType(), cmd.GetIds()); err != nil {
		return err
	}
	s.expected = 2 * len(cmd.GetIds())
	for _, id := range cmd.GetIds() {
		e := s.entity(api.EntityID{Type: cmd.GetType(), ID: id})
		if e.declared {
			continue
		}
		old, next := s.revise(e)
		next.declared = true
		s.emit(next.entityEvent(api.EventEntityDeclared))
		s.replaceAndElect(old, next, api.ReasonDeclared)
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
	s.replace(e, &next)
	s.markChanged()
}

func (s *step) withdraw(cmd *pb.Candidacy) error {
	e, err := s.parseCandidacy(cmd)
	if err != nil {
		return err
	}
	if s.status(cmd.GetName()) == api.Removed {
		return api.ErrNotFound.Errorf("%q is neither a member nor a worker, so it is in no queue; check the name", cmd.GetName())
	}
	name, byOthers := cmd.GetName(), cmd.GetLease() == "" && s.at.Format >= 2
	if byOthers && e.place(name) < 0 && e.owner() != name && s.isCandidate(e, name) {
		return api.ErrConflict.Errorf("%q does not own %v, and is a candidate only through the pool of %q; take it out of the pool, or drain it", name, e.id, e.id.Type)
	}
	switch e = s.dequeue(e, name); {
	case e.heldBy(cmd.GetLease()):
		s.elect(e, api.ReasonWithdrawn)
	case e.owner() != name:
	case !s.isCandidate(e, name):
		s.beginHandover(e, api.ReasonWithdrawn, "")
	case byOthers: // It stays in the pool, and would otherwise be chosen again.
		s.passOn(e, api.ReasonWithdrawn)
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
		return noEntity(id)
	}
	for _, c := range e.queue {
		s.emit(e.candidateEvent(api.EventCandidateRemoved, c.name))
	}
	if e.declared {
		s.emit(e.entityEvent(api.EventEntityDeleted))
	}
	next := *e
	next.queue, next.declared = nil, false
	s.beginHandover(s.replace(e, &next), api.ReasonDeleted, "")
	return nil
}

func noEntity(id api.EntityID) error {
	return api.ErrNotFound.Errorf("there is no entity %v; list the entities to see their ids", id)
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
	// An owner from the pool loses an entity that only its queue kept in being.
	// One whose lease has ended is left to its sweep.
	if e = s.replace(e, &next); !e.wanted() && e.phase() == owned && e.owner() != name && s.runs(e.holder.lease) {
		return s.beginHandover(e, api.ReasonWithdrawn, "")
	}
	return e
}

// dropEphemeral ends the candidacies that belong to the name's last incarnation.
func (s *step) dropEphemeral(name string) {
	s.dropCandidacies(s.ephemeral, name)
	for _, poolEntry := range s.poolEntriesOf(name) {
		if poolEntry.ephemeral {
			s.removePoolEntry(poolEntry)
		}
	}
}

// dropCandidacies takes the name out of every queue that one index lists for it.
func (s *step) dropCandidacies(kind idIndex[string], name string) {
	for _, id := range kind.list(name) {
		s.dequeue(s.entity(id), name)
	}
}
