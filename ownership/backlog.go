package ownership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/tree"
)

// stepLimits bounds how many entities one step looks at, and so how long it holds up the log.
type stepLimits struct {
	command int // for the tasks that a command causes; many commands may share an entry
	timer   int // for a step that a timer asks for
}

// standardLimits decides what Apply does, so replicas must agree on it.
var standardLimits = stepLimits{command: 256, timer: 2048}

// The kinds of task, the most urgent first.
const (
	// A sweep takes from a lease what it should no longer hold, of one type or of all.
	sweep = pb.BacklogRecord_SWEEP
	// fillQueues elects owners for the vacant entities in whose queues a name stands.
	fillQueues = pb.BacklogRecord_FILL_QUEUES
	// fillPool elects owners for the vacant entities of a type, while its pool has room.
	fillPool = pb.BacklogRecord_FILL_POOL
)

// A task says where to look for entities to move. Whether one may move is
// decided from the table when its turn comes, so a task that is late does no harm.
type task struct {
	kind             pb.BacklogRecord_Kind
	name, lease, typ string

	reason api.Reason
	next   api.EntityID // where a sweep goes on
}

func (a task) compare(b task) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.name, b.name), strings.Compare(a.lease, b.lease), strings.Compare(a.typ, b.typ))
}

// The backlog is the tasks that were too large for the commands that caused
// them. It has one timer, so that other writes get in between any two of its steps.
type backlog struct {
	tasks tree.Set[task]
	since uint64 // the revision at which it began or was last worked on; 0 while it is empty
}

func (s *step) schedule(c task) {
	if i, found := slices.BinarySearchFunc(s.due, c, task.compare); !found {
		s.due = slices.Insert(s.due, i, c)
	}
}

func (s *step) scheduleSweep(holder *incarnation, typ string, reason api.Reason) {
	s.schedule(task{kind: sweep, name: holder.name, lease: holder.lease, typ: typ, reason: reason})
}

// offer holds the elections that waited for the name to be available.
func (s *step) offer(name string, reason api.Reason) {
	s.offerQueues(name, reason)
	for _, poolEntry := range s.poolEntriesOf(name) {
		s.offerPool(poolEntry.typ, reason)
		s.scheduleRebalance(poolEntry.typ)
	}
}

func (s *step) offerQueues(name string, reason api.Reason) {
	s.opening = true
	s.schedule(task{kind: fillQueues, name: name, reason: reason})
}

func (s *step) offerPool(typ string, reason api.Reason) {
	s.opening = true
	s.schedule(task{kind: fillPool, typ: typ, reason: reason})
}

// runTasks ends every step. What its budget does not cover goes into the backlog.
func (s *step) runTasks() {
	for len(s.due) > 0 {
		c := s.due[0]
		s.due = s.due[1:]
		if s.do(&c) {
			if _, waited := s.backlog.tasks.Delete(c); waited {
				s.markChanged()
			}
		} else if old, _ := s.backlog.tasks.Set(c); old != c {
			s.markChanged()
		}
	}
	if s.backlog.tasks.Len() == 0 {
		s.backlog.since = 0
	} else if s.backlog.since == 0 {
		s.backlog.since = s.at.Revision
	}
	if s.opening {
		for _, name := range s.drains.Keys() {
			s.wakeDrain(name)
		}
	}
}

func (s *step) resumeBacklog(cmd *pb.Resume) {
	if c, ok := s.backlog.tasks.Min(); ok && s.backlog.since == cmd.GetSince() {
		s.backlog.since, s.budget = s.at.Revision, s.stepLimits.timer
		s.markChanged()
		s.schedule(c)
	}
}

// do reports whether it finished the task.
func (s *step) do(c *task) bool {
	if c.kind == sweep {
		return s.sweep(c)
	}
	for id, ok := s.candidateSets.vacancy(*c, api.EntityID{}); ok; id, ok = s.candidateSets.vacancy(*c, id) {
		if s.budget == 0 {
			return false
		}
		s.budget--
		s.elect(s.entity(id), c.reason)
	}
	return true
}

// vacancy returns the first entity from start on that the task can give an owner.
func (fs *candidateSets) vacancy(c task, start api.EntityID) (api.EntityID, bool) {
	if c.kind == fillPool {
		id, ok := fs.table.unowned.first(none{}, start, c.typ)
		return id, ok && slices.ContainsFunc(fs.of(c.typ).pool(), (*candidate).hasRoom)
	}
	for {
		id, ok := fs.table.vacancies.first(c.name, start, "")
		if !ok {
			return id, false
		}
		if r := fs.of(id.Type).candidate(c.name); !r.available() || r.hasRoom() {
			return id, r.available()
		}
		start = api.EntityID{Type: id.Type + "\x00"} // the next type
	}
}

func (s *step) sweep(c *task) bool {
	l, ok := s.leases.Get(c.lease)
	if !ok || l.grants == 0 {
		return true
	}
	batch := make([]api.EntityID, 0, min(l.grants, s.budget))
	finished := true
	for id := range s.held.from(c.name, cmp.Or(c.next, api.EntityID{Type: c.typ})) {
		if c.typ != "" && id.Type != c.typ {
			break
		}
		if len(batch) == s.budget {
			c.next, finished = id, false
			break
		}
		batch = append(batch, id)
	}
	s.budget -= len(batch)
	s.expected = len(batch)
	for _, id := range batch {
		switch e := s.entity(id); {
		case !e.heldBy(c.lease):
		case l.stopped():
			s.elect(e, c.reason)
		case l.state != running || !s.isCandidate(e, c.name):
			s.beginHandover(e, c.reason, "")
		}
	}
	return finished
}

// awaitsSweep reports whether the backlog will come to an entity that the lease holds.
func (t *Table) awaitsSweep(e *entity, l lease) bool {
	c := task{kind: sweep, name: l.name, lease: l.lease}
	if l.state == running {
		c.typ = e.id.Type
	}
	c, ok := t.backlog.tasks.Get(c)
	return ok && compareIDs(c.next, e.id) <= 0
}
