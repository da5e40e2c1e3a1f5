package ownership

import (
	"cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
)

// lookup returns the table's own copy of a name, if a member or a worker has it.
func (t *Table) lookup(name string) (string, bool) {
	if m, ok := t.members.Get(name); ok {
		return m.name, m.removed == 0
	}
	w, ok := t.workers.Get(name)
	return w.name, ok
}

// known is lookup for a name that a command gives.
func (t *Table) known(name string) (string, error) {
	if own, ok := t.lookup(name); ok {
		return own, nil
	}
	return "", cmp.Or[error](names.Check(name), api.ErrNotFound.Errorf("%q is neither a member nor a worker; check the name, or open a worker under it first", name))
}

// presentLease returns the id of the name's lease, or "" if it has stopped or is unknown.
func (t *Table) presentLease(name string) string {
	m, _ := t.members.Get(name)
	w, _ := t.workers.Get(name)
	return cmp.Or(m.lease, w.lease)
}

// eligible returns the incarnation that a grant to the name would go to, or nil.
func (t *Table) eligible(name string) *incarnation {
	if t.moratorium.wait > 0 {
		return nil
	}
	return t.alive(name)
}

// alive returns the name's incarnation, or nil unless its lease runs and, if it is a member, gossip reaches it.
func (t *Table) alive(name string) *incarnation {
	var id string
	if m, ok := t.members.Get(name); ok && m.reachable {
		id = m.lease
	} else if w, ok := t.workers.Get(name); ok {
		id = w.lease
	}
	if l, ok := t.leases.Get(id); ok && l.state == running {
		return l.incarnation
	}
	return nil
}

func (t *Table) status(name string) api.Liveness {
	if t.alive(name) != nil {
		return api.Alive
	}
	if _, ok := t.lookup(name); ok {
		return api.Unreachable
	}
	return api.Removed
}

func (t *Table) statusEvent(name string) api.Event {
	if m, ok := t.members.Get(name); ok {
		return api.Event{Type: api.EventMemberChanged, Name: m.name, Status: t.status(name), Voter: m.voter}
	}
	return api.Event{Type: api.EventWorkerChanged, Name: name, Status: t.status(name)}
}

func (s *step) announce(name string) { s.emit(s.statusEvent(name)) }

// applyStatus acts if the name's status is no longer what it was.
// Becoming unreachable moves nothing by itself: only the end of a lease does.
func (s *step) applyStatus(name string, was api.Liveness) {
	status := s.status(name)
	if status == was {
		return
	}
	s.announce(name)
	if w, ok := s.workers.Get(name); ok {
		w.downSince, w.downAt = 0, 0
		if status == api.Unreachable {
			w.downSince, w.downAt = s.at.Revision, s.at.Time.UnixNano()
		}
		s.workers.Set(w.name, w)
	}
	if status == api.Alive {
		s.offer(name, api.ReasonReturned)
	} else {
		s.scheduleRebalancesOf(name)
	}
}

// dropName announces that a member or a worker has been removed, and deletes its candidacies and its drain.
func (s *step) dropName(name string) {
	s.announce(name)
	s.dropCandidacies(s.lasting, name)
	s.dropCandidacies(s.ephemeral, name)
	for _, poolEntry := range s.poolEntriesOf(name) {
		s.removePoolEntry(poolEntry)
	}
	s.endDrain(name)
}
