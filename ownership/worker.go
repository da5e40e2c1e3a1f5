package ownership

import (
	"cmp"
	"iter"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

type worker struct {
	name        string
	lease       string // "" once stopped
	opener      string
	ttl         time.Duration
	removeAfter time.Duration
	downSince   uint64 // the revision at which it became unreachable, or 0
	downAt      int64  // the time of that revision, in Unix nanoseconds
}

func (w worker) check() error {
	if w.removeAfter < 0 {
		return api.ErrInvalid.Errorf("remove_after is %v; give a positive duration, or 0 for never", w.removeAfter)
	}
	return cmp.Or(names.Check(w.name), checkTTL(w.ttl))
}

// Worker returns the worker with that name.
func (t *Table) Worker(name string) (api.Worker, bool) {
	w, ok := t.workers.Get(name)
	if !ok {
		return api.Worker{}, false
	}
	return t.describeWorker(w), true
}

// Opener returns the name of the API token to which a worker belongs, or "" if it is the admin's.
func (t *Table) Opener(name string) (token string, isWorker bool) {
	w, ok := t.workers.Get(name)
	return w.opener, ok
}

// Workers yields the workers whose names sort after the given one, in order.
func (t *Table) Workers(after string) iter.Seq[api.Worker] {
	return func(yield func(api.Worker) bool) {
		t.workers.Ascend(after, func(name string, w worker) bool { return name == after || yield(t.describeWorker(w)) })
	}
}

func (t *Table) describeWorker(w worker) api.Worker {
	return api.Worker{
		Name: w.name, Status: t.status(w.name), Owned: t.totalLoad(w.name),
		TTL: api.Duration(w.ttl), RemoveAfter: api.Duration(w.removeAfter),
	}
}

func (s *step) openWorker(cmd *pb.OpenWorker) error {
	w := worker{name: cmd.GetName(), lease: cmd.GetLease(), ttl: time.Duration(cmd.GetTtl()), removeAfter: time.Duration(cmd.GetRemoveAfter())}
	w.opener = cmd.GetOpener()
	if err := cmp.Or(w.check(), names.CheckLease(w.lease)); err != nil {
		return err
	}
	if m, ok := s.members.Get(w.name); ok && m.removed == 0 {
		return api.ErrConflict.Errorf("a member is named %q; choose another name", w.name)
	}
	previous, _ := s.workers.Get(w.name)
	w.opener = cmp.Or(w.opener, previous.opener)
	if previous.lease == w.lease {
		return nil
	}
	if s.runs(previous.lease) {
		err := api.ErrConflict.Errorf("the worker %q still has a lease; stop it, wait %v for it to lapse, or choose another name", w.name, previous.ttl)
		err.RetryAfter = api.Duration(previous.ttl)
		return err
	}
	if err := s.checkUnused(w.lease); err != nil {
		return err
	}
	s.members.Delete(w.name) // a removed namesake
	s.workers.Set(w.name, w)
	s.startIncarnation(&incarnation{name: w.name, lease: w.lease, ttl: w.ttl}, previous.lease)
	return nil
}

func (s *step) removeWorker(cmd *pb.RemoveWorker) error {
	if err := names.Check(cmd.GetName()); err != nil {
		return err
	}
	w, ok := s.workers.Get(cmd.GetName())
	if !ok {
		return api.ErrNotFound.Errorf("no worker is named %q; list the workers to see their names", cmd.GetName())
	}
	if cmd.GetLease() == "" {
		s.evict(w)
		return nil
	}
	l, err := s.currentLease(w.name, cmd.GetLease())
	if err != nil {
		return err
	}
	s.workers.Delete(w.name)
	s.dropName(w.name)
	s.revoke(l, api.ReasonRemoved)
	return nil
}

func (s *step) expireWorker(cmd *pb.ExpireWorker) {
	if w, _ := s.workers.Get(cmd.GetName()); w.expiring() && w.downSince == cmd.GetSince() {
		s.evict(w)
	}
}

func (w worker) expiring() bool { return w.downSince != 0 && w.removeAfter != 0 }

// evict removes a worker without its say.
func (s *step) evict(w worker) {
	s.workers.Delete(w.name)
	s.dropName(w.name)
	s.supersede(w.lease, api.ReasonRemoved)
}
