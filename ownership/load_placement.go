package ownership

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/tree"
)

func (l *loader) addPoolEntry(r *pb.PoolEntry) error {
	name, nameErr := l.known(r.GetName())
	s, err := parsePoolEntry(name, r)
	if err := cmp.Or(nameErr, err); err != nil {
		return err
	}
	if _, twice := l.poolEntry(name, s.typ); twice {
		return fmt.Errorf("%q is twice in the pool of %q", name, s.typ)
	}
	l.setPoolEntry(s)
	return nil
}

func addMigration(to tree.Map[string, migration], r *pb.MigrationRecord) error {
	maxMoves, err := parseMaxMoves(r.GetMaxMoves())
	c := migration{
		subject: r.GetSubject(), maxMoves: maxMoves, moved: int(r.GetMoved()),
		running: r.GetRunning(), wave: r.GetWave(), again: r.GetAgain(), began: r.GetBegan(), cursors: cursors{},
	}
	for _, at := range r.GetCursors() {
		c.cursors[at.GetName()] = api.EntityID{Type: at.GetType(), ID: at.GetId()}
	}
	if _, twice := to.Set(c.subject, c); twice {
		return fmt.Errorf("%q is drained or rebalanced twice", c.subject)
	}
	return err
}

func (l *loader) addAutoRebalance(r *pb.Resume) error {
	if l.Policy(r.GetSubject()).RebalanceAfter == 0 {
		return fmt.Errorf("%.40q waits for a rebalance that its policy does not ask for", r.GetSubject())
	}
	l.autoRebalances.Set(r.GetSubject(), r.GetSince())
	return nil
}

func (l *loader) addBacklog(r *pb.BacklogRecord) error {
	if l.backlog.since != 0 || r.GetSince() == 0 || len(r.GetTasks()) == 0 {
		return errors.New("the backlog appears twice, or lacks its revision or its chores")
	}
	l.backlog.since = r.GetSince()
	for _, c := range r.GetTasks() {
		if _, known := pb.BacklogRecord_Kind_name[int32(c.GetKind())]; !known || c.GetKind() == fillPool && c.GetType() == "" {
			return errors.New("a chore is of an unknown kind, or lacks its type")
		}
		l.backlog.tasks.Set(task{
			kind: c.GetKind(), name: c.GetName(), lease: c.GetLease(), typ: c.GetType(),
			reason: api.Reason(c.GetReason()), next: api.EntityID{Type: c.GetNextType(), ID: c.GetNextId()},
		})
	}
	return nil
}

// checkVacancies looks for an entity that could have an owner, and that nothing would ever give one.
func (l *loader) checkVacancies() error {
	fs := candidateSets{table: l.Table}
	forgotten := func(c task) (api.EntityID, bool) {
		if _, waits := l.backlog.tasks.Get(c); waits {
			return api.EntityID{}, false
		}
		return fs.vacancy(c, api.EntityID{})
	}
	for typ := range l.pools.Scan {
		if id, ok := forgotten(task{kind: fillPool, typ: typ}); ok {
			return fmt.Errorf("%v has no owner, though its pool has room", id)
		}
	}
	for name := range l.vacancies.groups() {
		if id, ok := forgotten(task{kind: fillQueues, name: name}); ok {
			if _, pooled := l.poolEntry(name, id.Type); !pooled { // Then the pool's task is waiting.
				return fmt.Errorf("%v has no owner, though %q is eligible", id, name)
			}
		}
	}
	return nil
}
