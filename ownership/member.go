package ownership

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

type member struct {
	name       string
	id         string
	lease      string // "" once stopped or removed
	version    string
	endpoint   string
	format     uint32
	strategies strategySet
	voter      bool
	reachable  bool
	removed    uint64 // the revision of its removal, or 0
}

func (m member) check() error {
	return cmp.Or(names.Check(m.name), checkRaftID(m.id), checkOptionalText("version", m.version), checkOptionalText("endpoint", m.endpoint))
}

// Member is a node of the cluster, with what the leader needs to know of it.
type Member struct {
	api.Member
	// ID is its Raft id.
	ID string
	// Format is the newest format of log entries that it reads.
	Format uint32
	// Reachable is what gossip reports. The member is alive while that holds and its lease runs.
	Reachable    bool
	LeaseRunning bool
}

// Members returns the members in the order of their names. The most recently
// removed are among them, until their names are used again.
func (t *Table) Members() []Member {
	members := make([]Member, 0, t.members.Len())
	for name, m := range t.members.Scan {
		members = append(members, Member{
			Member: api.Member{Name: name, Status: t.status(name), Voter: m.voter, Version: m.version, Endpoint: m.endpoint},
			ID:     m.id, Format: m.format, Reachable: m.reachable, LeaseRunning: t.runs(m.lease),
		})
	}
	return members
}

// Retired reports whether the Raft id was removed. Such an id never joins again.
func (t *Table) Retired(id string) bool {
	_, ok := t.retired.Get(id)
	return ok
}

func (t *Table) memberByID(id string) (member, bool) {
	for _, m := range t.members.Scan {
		if m.id == id {
			return m, true
		}
	}
	return member{}, false
}

func (s *step) joinMember(cmd *pb.JoinMember) error {
	m := member{
		name: cmd.GetName(), id: cmd.GetId(), lease: cmd.GetLease(),
		version: cmd.GetVersion(), endpoint: cmd.GetEndpoint(), format: cmd.GetFormat(),
		voter: cmd.GetVoter(), reachable: true, strategies: newStrategySet(cmd.GetStrategies()),
	}
	next := &incarnation{name: m.name, lease: m.lease, ttl: time.Duration(cmd.GetTtl())}
	if err := cmp.Or(m.check(), next.check(), s.checkIdentity(m), checkStrategyNames(cmd.GetStrategies()), s.checkHasStrategies(m)); err != nil {
		return err
	}
	previous, _ := s.members.Get(m.name)
	if previous.lease == m.lease {
		return nil
	}
	if err := s.checkUnused(m.lease); err != nil {
		return err
	}
	// A request can outlive its process, which cannot have seen its successor's admission.
	if l, ok := s.leases.Get(previous.lease); ok && cmd.Seen != nil && l.since > cmd.GetSeen() {
		return api.ErrConflict.Errorf("the lease of %q is newer than this request; ask again", m.name)
	}
	s.members.Set(m.name, m)
	s.startIncarnation(next, previous.lease)
	return nil
}

// checkIdentity refuses a member whose name or Raft id is somebody else's.
func (t *Table) checkIdentity(m member) error {
	if t.Retired(m.id) {
		return api.ErrForbidden.Errorf("the node %q was removed from the cluster; empty its data directory to join as a new member", m.name)
	}
	if other, ok := t.memberByID(m.id); ok && other.name != m.name {
		return api.ErrConflict.Errorf("this node is the member %q; start it under that name, not %q", other.name, m.name)
	}
	if other, ok := t.members.Get(m.name); ok && other.removed == 0 && other.id != m.id {
		return api.ErrConflict.Errorf("another member is named %q; choose another name, or remove that member", m.name)
	}
	if _, ok := t.workers.Get(m.name); ok {
		return api.ErrConflict.Errorf("a worker is named %q; choose another name, or remove that worker", m.name)
	}
	return nil
}

func (s *step) observeMember(cmd *pb.ObserveMember) error {
	m, ok := s.memberByID(cmd.GetId())
	if !ok || m.removed != 0 {
		return api.ErrNotFound.Errorf("no member has the Raft id %.40q", cmd.GetId())
	}
	seen := m
	seen.reachable, seen.voter = cmd.GetReachable(), cmd.GetVoter()
	if seen == m {
		return nil
	}
	was := s.status(m.name)
	s.members.Set(m.name, seen)
	s.markChanged()
	if seen.voter != m.voter && s.status(m.name) == was {
		s.announce(m.name)
	}
	s.applyStatus(m.name, was)
	return nil
}

// removeMember goes by the Raft id if there is one, so that a late removal
// cannot hit a namesake, and so that a node that never joined can be retired.
func (s *step) removeMember(cmd *pb.RemoveMember) error {
	name, id := cmd.GetName(), cmd.GetId()
	if id == "" {
		if err := names.Check(name); err != nil {
			return err
		}
		m, ok := s.members.Get(name)
		if !ok {
			return api.ErrNotFound.Errorf("no member is named %q; list the members to see their names", name)
		}
		id = m.id
	}
	if err := checkRaftID(id); err != nil {
		return err
	}
	m, joined := s.memberByID(id)
	if joined && name != "" && name != m.name {
		return api.ErrConflict.Errorf("the Raft id %q belongs to %q, not to %.40q", id, m.name, name)
	}
	if s.Retired(id) {
		return nil
	}
	s.retired.Set(id, struct{}{})
	s.markChanged()
	if joined {
		previous := m.lease
		m.lease, m.voter, m.reachable, m.removed = "", false, false, s.at.Revision
		s.members.Set(m.name, m)
		s.dropName(m.name)
		s.supersede(previous, api.ReasonRemoved)
		s.forgetOldestRemoved()
	}
	return nil
}

func (s *step) forgetOldestRemoved() {
	removed := slices.DeleteFunc(s.members.Values(), func(m member) bool { return m.removed == 0 })
	if len(removed) > maxRemovedMembers {
		oldest := slices.MinFunc(removed, func(a, b member) int { return cmp.Compare(a.removed, b.removed) })
		s.members.Delete(oldest.name)
	}
}
