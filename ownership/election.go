package ownership

import (
	"cmp"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// elect gives the entity to its successor, to the candidate that its strategy
// chooses, or to nobody. The caller knows that the holder, if there is one, has
// stopped acting. A handover that ends here keeps its own reason.
func (s *step) elect(e *entity, reason api.Reason) {
	if e.phase() == releasing {
		reason = e.reason
	}
	holder, chosenBy, pause := s.chooseNext(e)
	if e.holder == nil && holder == nil {
		if e.phase() == gathering {
			s.replace(e, &entity{id: e.id, queue: e.queue, declared: e.declared, reason: e.reason})
			s.markChanged()
		}
		return
	}

	next := &entity{id: e.id, queue: e.queue, declared: e.declared, reason: reason, holder: holder, chosenBy: chosenBy}
	next.since, next.until = pause.since, pause.until
	revision := s.grant(next, e.owner())
	s.replace(e, next)
	if e.holder != nil {
		s.notify(e.holder, revision)
		s.deleteIfUnused(e.holder.lease)
	}
}

// replaceAndElect is replace and then, if next is vacant, elect. It spares the indexes the vacancy in between.
func (s *step) replaceAndElect(old, next *entity, reason api.Reason) *entity {
	if next.phase() == vacant {
		if holder, chosenBy := s.candidateSets.of(next.id.Type).winner(next); holder != nil {
			next.holder, next.chosenBy, next.reason = holder, chosenBy, reason
			s.grant(next, "")
		}
	}
	return s.replace(old, next)
}

// grant announces the holder, or the lack of one, of an entity that is not yet
// in the table, and returns the revision of that. Every token comes from here.
func (s *step) grant(next *entity, previous string) uint64 {
	revision := s.nextRevision()
	if next.holder != nil {
		next.token = revision
		s.notify(next.holder, revision)
	}
	return s.emit(next.ownerEvent(previous))
}

// A handover names the entities that one holder was asked to give up in one
// step. None joins them later, so one wait of a TTL is long enough for them all.
// The name stands for one lease: no step asks two leases of one name.
type handover struct {
	name  string
	since uint64
}

func (a handover) compare(b handover) int {
	return cmp.Or(cmp.Compare(a.since, b.since), strings.Compare(a.name, b.name))
}

// beginHandover asks the entity's owner to stop, unless there is none or it
// has been asked. The successor may be "", which leaves the choice to the strategy.
func (s *step) beginHandover(e *entity, reason api.Reason, successor string) *entity {
	if e.phase() != owned {
		return e
	}
	next := *e
	next.since, next.reason, next.successor = s.at.Revision, reason, successor
	s.notify(e.holder, s.emit(next.releasingEvent()))
	return s.replace(e, &next)
}

// heldEntity returns the entity that the command is about, if its lease holds that under its token.
func (t *Table) heldEntity(cmd *pb.Release) (*entity, error) {
	id, err := parseEntity(cmd.GetEntity())
	if err := cmp.Or(err, names.CheckLease(cmd.GetLease())); err != nil {
		return nil, err
	}
	if _, ok := t.leases.Get(cmd.GetLease()); !ok {
		return nil, api.ErrLeaseLost.Errorf("that lease was stopped, superseded or removed, and has nothing left to release")
	}
	e := t.entity(id)
	if !e.heldBy(cmd.GetLease()) {
		return nil, api.ErrPreconditionFailed.Errorf("that lease does not hold %v; renew it to learn what it holds", id)
	}
	if e.token != cmd.GetToken() {
		return nil, api.ErrPreconditionFailed.Errorf("%v is not held under the fencing token %d; renew the lease to learn the present one", id, cmd.GetToken())
	}
	return e, nil
}

func (s *step) release(cmd *pb.Release) error {
	e, err := s.heldEntity(cmd)
	if err != nil {
		return err
	}
	if e.phase() != releasing {
		return api.ErrConflict.Errorf("%v is not being handed over; to give it up, withdraw the candidacy", e.id)
	}
	s.elect(e, e.reason)
	return nil
}

func (s *step) expireHandover(cmd *pb.ExpireHandover) {
	for _, id := range s.handovers.list(handover{cmd.GetName(), cmd.GetSince()}) {
		e := s.entity(id)
		s.elect(e, e.reason)
	}
}
