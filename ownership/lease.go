package ownership

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// An incarnation is one life of a member or a worker: the part of a lease that
// never changes. The lease and the entities that it holds share one copy.
type incarnation struct {
	name  string
	lease string // a secret: it appears in no event, error or listing
	ttl   time.Duration
}

func (i *incarnation) check() error {
	return cmp.Or(names.Check(i.name), names.CheckLease(i.lease), checkTTL(i.ttl))
}

// The states of a lease. One that was stopped is not kept.
const (
	running = pb.LeaseRecord_RUNNING
	// A lapsed lease can be revived, once it has been swept and holds nothing.
	lapsed = pb.LeaseRecord_LAPSED
	// A superseded lease is no longer its name's, and cannot be renewed. Its
	// entities are taken from it, and it goes with the last of them.
	superseded = pb.LeaseRecord_SUPERSEDED
)

type lease struct {
	*incarnation
	state   pb.LeaseRecord_State
	since   uint64 // the revision at which it was opened, or last revived
	changed uint64
	grants  int  // how many entities it holds
	revoked bool // it is superseded, and its holder is known to have stopped acting
	// lostKeys means that its lapse deleted keys. Reviving it would hide that from its holder.
	lostKeys bool
}

// stopped reports whether what the lease holds can move without a handover.
func (l lease) stopped() bool { return l.revoked || l.state == lapsed }

// Lease is what the leader needs in order to answer a renewal.
type Lease struct {
	Name string
	TTL  time.Duration
	// Lapsed means that the lease must be revived, through the log, before a renewal counts.
	Lapsed bool
	// Changed is the revision of the lease's last grant, loss or handover, or else
	// of its opening. That revision has at least one event.
	Changed uint64
	// Grants counts the entities that it holds.
	Grants int

	since uint64
}

// Lease returns the lease with that id, if it can be renewed.
func (t *Table) Lease(id string) (Lease, bool) {
	l, ok := t.leases.Get(id)
	if !ok || l.state == superseded {
		return Lease{}, false
	}
	return Lease{Name: l.name, TTL: l.ttl, Lapsed: l.state == lapsed, Changed: l.changed, Grants: l.grants, since: l.since}, true
}

// MarkKeysLost records that keys were deleted because the lease ended, so that a lapsed one is never revived.
func (t *Table) MarkKeysLost(id string) {
	if l, ok := t.leases.Get(id); ok && l.state == lapsed {
		l.lostKeys = true
		t.leases.Set(id, l)
	}
}

func (t *Table) runs(id string) bool {
	l, ok := t.leases.Get(id)
	return ok && l.state == running
}

// ownLease returns the lease with that id, in any state, if it is the name's.
func (t *Table) ownLease(name, id string) (lease, error) {
	if err := cmp.Or(names.Check(name), names.CheckLease(id)); err != nil {
		return lease{}, err
	}
	l, ok := t.leases.Get(id)
	if !ok || l.name != name {
		return lease{}, leaseLost(name)
	}
	return l, nil
}

// currentLease is ownLease for what only the name's present incarnation may do.
func (t *Table) currentLease(name, id string) (lease, error) {
	l, err := t.ownLease(name, id)
	if err == nil && l.state == superseded {
		return lease{}, leaseLost(name)
	}
	if l.lostKeys {
		return lease{}, api.ErrLeaseLost.Errorf("the lease of %q lapsed, and its keys were deleted; open a new one, and write them again", name)
	}
	return l, err
}

func leaseLost(name string) error {
	return api.ErrLeaseLost.Errorf("that is not the lease of %q: it was stopped, superseded or removed; open a new one", name)
}

func (t *Table) checkUnused(id string) error {
	if _, ok := t.leases.Get(id); ok {
		return api.ErrConflict.Errorf("that lease id has been used; make a new one")
	}
	return nil
}

// startIncarnation gives a name a new lease in the place of previous, which may be "".
// The member or worker must already name the new one.
func (s *step) startIncarnation(next *incarnation, previous string) {
	s.leases.Set(next.lease, lease{incarnation: next, state: running, since: s.at.Revision, changed: s.at.Revision})
	s.announce(next.name)
	s.dropEphemeral(next.name)
	s.supersede(previous, api.ReasonRestarted)
	s.offer(next.name, api.ReasonReturned)
}

// supersede takes a lease, if there is one, from a holder that may still be acting.
func (s *step) supersede(id string, reason api.Reason) {
	l, ok := s.leases.Get(id)
	if !ok {
		return
	}
	if l.state == lapsed {
		s.revoke(l, api.ReasonUnreachable)
		return
	}
	s.setLeaseState(id, superseded)
	s.scheduleSweep(l.incarnation, "", reason)
	s.deleteIfUnused(id)
}

// revoke ends a lease for good. Its holder is known to have stopped acting.
func (s *step) revoke(l lease, reason api.Reason) {
	if l.revoked {
		return
	}
	s.setLeaseState(l.lease, superseded)
	l, _ = s.leases.Get(l.lease)
	l.revoked = true
	s.leases.Set(l.lease, l)
	s.scheduleSweep(l.incarnation, "", reason)
	s.deleteIfUnused(l.lease)
}

func (s *step) deleteIfUnused(id string) {
	if l, ok := s.leases.Get(id); ok && l.state == superseded && l.grants == 0 {
		s.leases.Delete(id)
	}
}

func (s *step) setLeaseState(id string, state pb.LeaseRecord_State) {
	l, _ := s.leases.Get(id)
	if l.state == running {
		s.out.EndedLeases = append(s.out.EndedLeases, id)
	}
	if l.state = state; state == running {
		l.since = s.at.Revision
	}
	s.leases.Set(id, l)
	s.markChanged()
}

// notify makes the holder's next renewal wait until it has seen the revision.
func (s *step) notify(holder *incarnation, revision uint64) {
	if l, _ := s.leases.Get(holder.lease); l.changed != revision {
		l.changed = revision
		s.leases.Set(l.lease, l)
	}
}

// entitiesOf returns what a lease holds. Its name may hold more, under other leases.
func (t *Table) entitiesOf(l lease) []*entity {
	entities := make([]*entity, 0, l.grants)
	for id := range t.held.from(l.name, api.EntityID{}) {
		if len(entities) == l.grants {
			break
		}
		if e := t.entity(id); e.heldBy(l.lease) {
			entities = append(entities, e)
		}
	}
	return entities
}

func (s *step) stopLease(cmd *pb.LeaseRef) error {
	l, err := s.ownLease(cmd.GetName(), cmd.GetLease())
	if err != nil {
		return err
	}
	if l.state != superseded {
		was := s.status(l.name)
		if m, ok := s.members.Get(l.name); ok {
			m.lease = ""
			s.members.Set(m.name, m)
			s.applyStatus(m.name, was)
		} else {
			w, _ := s.workers.Get(l.name)
			w.lease = ""
			s.workers.Set(w.name, w)
			s.applyStatus(w.name, was)
			s.dropEphemeral(w.name)
		}
	}
	s.revoke(l, api.ReasonStopped)
	return nil
}

func (s *step) reviveLease(cmd *pb.LeaseRef) error {
	l, err := s.currentLease(cmd.GetName(), cmd.GetLease())
	if err != nil || l.state == running {
		return err
	}
	if l.grants > 0 {
		return api.ErrOverloaded.Errorf("the lease of %q has lapsed, and its entities are still being reassigned; renew it again shortly", l.name)
	}
	s.setLeaseState(l.lease, running)
	s.applyStatus(l.name, api.Unreachable)
	return nil
}

func (s *step) lapseLease(cmd *pb.LapseLease) {
	l, ok := s.leases.Get(cmd.GetLease())
	if !ok || l.since != cmd.GetSince() {
		return
	}
	switch l.state {
	case running:
		was := s.status(l.name)
		s.setLeaseState(l.lease, lapsed)
		s.applyStatus(l.name, was)
		s.scheduleSweep(l.incarnation, "", api.ReasonUnreachable)
	case superseded:
		// It had run out before it was superseded, and nothing has renewed it
		// since, so its handovers have nobody to wait for.
		s.revoke(l, api.ReasonUnreachable)
	}
}
