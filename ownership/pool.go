package ownership

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// A poolEntry makes a name a candidate for every entity of a type. No entity knows of it.
type poolEntry struct {
	name, typ string
	api.Share
	ephemeral bool
}

func (a poolEntry) compare(b poolEntry) int {
	return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.typ, b.typ))
}

func (a poolEntry) joinedEvent() api.Event {
	return api.Event{Type: api.EventPoolJoined, EntityType: a.typ, Candidate: a.name, Share: a.Share}
}

// A pool is the order of a type's pool entries.
type pool struct {
	names  []string
	capped int // how many have a capacity
}

func (t *Table) poolEntry(name, typ string) (poolEntry, bool) {
	return t.poolEntries.Get(poolEntry{name: name, typ: typ})
}

func (t *Table) poolEntriesOf(name string) (poolEntries []poolEntry) {
	t.poolEntries.Ascend(poolEntry{name: name}, func(s poolEntry) bool {
		if s.name == name {
			poolEntries = append(poolEntries, s)
		}
		return s.name == name
	})
	return poolEntries
}

// allPoolEntries yields the entries of each pool in turn, in its order.
func (t *Table) allPoolEntries() iter.Seq[poolEntry] {
	return func(yield func(poolEntry) bool) {
		for typ, p := range t.pools.Scan {
			for _, name := range p.names {
				if s, _ := t.poolEntry(name, typ); !yield(s) {
					return
				}
			}
		}
	}
}

// isCandidate reports whether the name is a candidate for the entity, in its queue or through the pool.
func (t *Table) isCandidate(e *entity, name string) bool {
	_, inPool := t.poolEntry(name, e.id.Type)
	return inPool && e.wanted() || e.place(name) >= 0
}

// Pool returns the pool of a type, which may be empty. It has no revision.
// A type that has no entities, pool or policy is [api.ErrNotFound].
func (t *Table) Pool(typ string) (api.Pool, error) {
	if err := t.checkKnownType(typ); err != nil {
		return api.Pool{}, err
	}
	p, _ := t.pools.Get(typ)
	c, _ := t.entityCounts.Get(typ)
	out := api.Pool{Type: typ, Entities: c.held + c.unowned, Unowned: c.unowned, Candidates: make([]api.PoolCandidate, len(p.names))}
	for i, name := range p.names {
		s, _ := t.poolEntry(name, typ)
		out.Candidates[i] = api.PoolCandidate{Name: name, Status: t.status(name), Share: s.Share, Owned: t.load(name, typ).owned, Drained: t.drained(name)}
	}
	return out, nil
}

func parsePoolEntry(name string, cmd *pb.PoolEntry) (poolEntry, error) {
	weight, capacity := cmd.GetWeight(), cmd.GetCapacity()
	if weight < 1 || weight > maxWeight {
		return poolEntry{}, api.ErrInvalid.Errorf("the weight %d is out of range; choose one from 1 to %d", weight, maxWeight)
	}
	if capacity < 0 || capacity > maxCapacity {
		return poolEntry{}, api.ErrInvalid.Errorf("the capacity %d is out of range; choose one from 1 to %d, or leave it out for no limit", capacity, maxCapacity)
	}
	return poolEntry{name, cmd.GetType(), api.Share{Weight: int(weight), Capacity: int(capacity)}, cmd.GetEphemeral()}, names.CheckType(cmd.GetType())
}

// setPoolEntry puts a new entry at the end of its pool, and leaves a changed one in its place.
func (t *Table) setPoolEntry(s poolEntry) {
	p, _ := t.pools.Get(s.typ)
	old, inPool := t.poolEntries.Set(s)
	if !inPool {
		p.names = slices.Concat(p.names, []string{s.name})
	}
	p.capped += min(s.Capacity, 1) - min(old.Capacity, 1)
	t.pools.Set(s.typ, p)
}

// joinPool takes nothing from the name, even if it lowers its capacity. That is for a rebalance.
func (s *step) joinPool(cmd *pb.PoolEntry) error {
	name, admitErr := s.admit(cmd)
	next, err := parsePoolEntry(name, cmd)
	if err := cmp.Or(err, s.checkCandidacyRequest(cmd), admitErr); err != nil {
		return err
	}
	old, inPool := s.poolEntry(name, next.typ)
	if p, _ := s.pools.Get(next.typ); !inPool && len(p.names) >= maxPoolSize {
		return api.ErrTooLarge.Errorf("the pool of %q has %d candidates, which is the limit; take one out first", next.typ, len(p.names))
	}
	if next.ephemeral = next.ephemeral && (!inPool || old.ephemeral); next == old {
		return nil
	}
	s.setPoolEntry(next)
	s.markChanged()
	if next.Share != old.Share {
		s.emit(next.joinedEvent())
		s.offerPool(next.typ, api.ReasonRegistered)
		s.scheduleRebalance(next.typ)
	}
	return nil
}

func (s *step) leavePool(cmd *pb.PoolEntry) error {
	if err := cmp.Or(names.CheckType(cmd.GetType()), s.checkCandidacyRequest(cmd)); err != nil {
		return err
	}
	old, inPool := s.poolEntry(cmd.GetName(), cmd.GetType())
	if !inPool {
		_, nameErr := s.known(cmd.GetName())
		return cmp.Or(s.checkKnownType(cmd.GetType()), nameErr)
	}
	s.removePoolEntry(old)
	if l, ok := s.leases.Get(s.presentLease(old.name)); ok && l.state == running {
		s.scheduleSweep(l.incarnation, old.typ, api.ReasonWithdrawn)
	}
	if old.Capacity != 0 { // It no longer limits the name's places in queues.
		s.offerQueues(old.name, api.ReasonRoom)
	}
	return nil
}

// removePoolEntry takes an entry out of its pool. The caller must see to what the name owns through it.
func (s *step) removePoolEntry(old poolEntry) {
	s.poolEntries.Delete(old)
	p, _ := s.pools.Get(old.typ)
	p.names = slices.DeleteFunc(slices.Clone(p.names), func(name string) bool { return name == old.name })
	p.capped -= min(old.Capacity, 1)
	if len(p.names) == 0 {
		s.pools.Delete(old.typ)
	} else {
		s.pools.Set(old.typ, p)
	}
	s.emit(api.Event{Type: api.EventPoolLeft, EntityType: old.typ, Candidate: old.name})
	s.scheduleRebalance(old.typ)
}
