package ownership

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"time"
	"unique"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// Load builds the table that gave these [Table.Records]. It refuses records
// that contradict each other or the rules, since Apply takes both for granted.
//
// It needs no strategies, so that any program can read a backup. A replica must
// call [Table.CheckPolicies] before it applies anything.
func Load(records iter.Seq[*pb.OwnershipRecord], custom ...Strategy) (*Table, error) {
	l := loader{Table: New(custom...), handoverLeases: map[handover]*incarnation{}}
	n := 0
	for r := range records {
		n++
		if err := l.add(r); err != nil {
			return nil, fmt.Errorf("ownership record %d: %w", n, err)
		}
	}
	if err := cmp.Or(l.checkLeases(), l.checkVacancies()); err != nil {
		return nil, fmt.Errorf("ownership records: %w", err)
	}
	return l.Table, nil
}

type loader struct {
	*Table
	handoverLeases map[handover]*incarnation
	pastNames      bool // an entity has been checked against the members and workers
}

func (l *loader) add(r *pb.OwnershipRecord) error {
	if e := r.GetEntity(); e != nil {
		l.pastNames = true
		return l.addEntity(e)
	}
	if l.pastNames {
		return errors.New("it is no entity, but follows one")
	}
	switch kind := r.GetKind().(type) {
	case *pb.OwnershipRecord_Moratorium:
		l.moratorium = moratorium{max(time.Duration(kind.Moratorium.GetWait()), minTTL), kind.Moratorium.GetSince()}
		return nil
	case *pb.OwnershipRecord_Retired:
		if _, ok := l.memberByID(kind.Retired); ok {
			return fmt.Errorf("the Raft id %q is retired after its member", kind.Retired)
		}
		l.retired.Set(kind.Retired, struct{}{})
		return checkRaftID(kind.Retired)
	case *pb.OwnershipRecord_Policy:
		p, err := parsePolicy(kind.Policy)
		if _, twice := l.policies.Set(p.Type, p); twice {
			return fmt.Errorf("the type %q has two policies", p.Type)
		}
		return cmp.Or(err, names.Check(string(p.Strategy)))
	case *pb.OwnershipRecord_Lease:
		return l.addLease(kind.Lease)
	case *pb.OwnershipRecord_Member:
		return l.addMember(kind.Member)
	case *pb.OwnershipRecord_Worker:
		return l.addWorker(kind.Worker)
	case *pb.OwnershipRecord_PoolEntry:
		return l.addPoolEntry(kind.PoolEntry)
	case *pb.OwnershipRecord_Drain:
		_, err := l.known(kind.Drain.GetSubject())
		return cmp.Or(err, addMigration(l.drains, kind.Drain))
	case *pb.OwnershipRecord_Rebalance:
		return cmp.Or(names.CheckType(kind.Rebalance.GetSubject()), addMigration(l.rebalances, kind.Rebalance))
	case *pb.OwnershipRecord_AutoRebalance:
		return l.addAutoRebalance(kind.AutoRebalance)
	case *pb.OwnershipRecord_Backlog:
		return l.addBacklog(kind.Backlog)
	}
	return errors.New("it is empty, or from a newer version of Tenure")
}

func (l *loader) addLease(r *pb.LeaseRecord) error {
	i := &incarnation{name: r.GetName(), lease: r.GetId(), ttl: time.Duration(r.GetTtl())}
	if err := cmp.Or(i.check(), l.checkUnused(i.lease)); err != nil {
		return err
	}
	if _, known := pb.LeaseRecord_State_name[int32(r.GetState())]; !known || r.GetSince() == 0 || r.GetChanged() == 0 {
		return fmt.Errorf("a lease of %q lacks its state or its revisions", i.name)
	}
	if r.GetRevoked() && r.GetState() != superseded {
		return fmt.Errorf("a lease of %q is revoked, but can be renewed", i.name)
	}
	if r.GetLostKeys() && r.GetState() == running {
		return fmt.Errorf("a lease of %q lost its keys, but runs", i.name)
	}
	l.leases.Set(i.lease, lease{incarnation: i, state: r.GetState(), since: r.GetSince(), changed: r.GetChanged(), revoked: r.GetRevoked(), lostKeys: r.GetLostKeys()})
	return nil
}

// checkNewName checks that the name is free, and that the lease, if any, is its present one.
func (l *loader) checkNewName(name, lease string) error {
	_, isMember := l.members.Get(name)
	_, isWorker := l.workers.Get(name)
	if isMember || isWorker {
		return fmt.Errorf("the name %q is taken twice", name)
	}
	if found, _ := l.Lease(lease); lease != "" && found.Name != name {
		return fmt.Errorf("the lease of %q is missing, superseded or another's", name)
	}
	return nil
}

func (l *loader) addMember(r *pb.MemberRecord) error {
	m := member{
		name: r.GetName(), id: r.GetId(), lease: r.GetLease(),
		version: r.GetVersion(), endpoint: r.GetEndpoint(), format: r.GetFormat(),
		voter: r.GetVoter(), reachable: r.GetReachable(), removed: r.GetRemoved(), strategies: newStrategySet(r.GetStrategies()),
	}
	if err := cmp.Or(m.check(), l.checkNewName(m.name, m.lease), checkStrategyNames(r.GetStrategies())); err != nil {
		return err
	}
	if other, ok := l.memberByID(m.id); ok {
		return fmt.Errorf("the members %q and %q share a Raft id", other.name, m.name)
	}
	if removed := m.removed != 0; removed != l.Retired(m.id) || removed && m.lease != "" {
		return fmt.Errorf("the member %q is only partly removed", m.name)
	}
	l.members.Set(m.name, m)
	return nil
}

func (l *loader) addWorker(r *pb.WorkerRecord) error {
	w := worker{
		name: r.GetName(), lease: r.GetLease(), ttl: time.Duration(r.GetTtl()), removeAfter: time.Duration(r.GetRemoveAfter()),
		downSince: r.GetDownSince(), downAt: r.GetDownAt(), opener: r.GetOpener(),
	}
	if err := cmp.Or(w.check(), l.checkNewName(w.name, w.lease)); err != nil {
		return err
	}
	if l.runs(w.lease) != (w.downSince == 0) {
		return fmt.Errorf("the worker %q and its lease disagree on whether it is alive", w.name)
	}
	l.workers.Set(w.name, w)
	return nil
}

func (l *loader) addEntity(r *pb.EntityRecord) error {
	id := api.EntityID{Type: r.GetType(), ID: r.GetId()}
	if err := cmp.Or(names.CheckEntity(id), checkOptionalText("reason", r.GetReason())); err != nil {
		return err
	}
	old := l.entity(id)
	if old.phase() != absent {
		return fmt.Errorf("%v appears twice", id)
	}
	reason := unique.Make(api.Reason(r.GetReason())).Value()
	e := entity{
		id: old.id, token: r.GetToken(), reason: reason, since: r.GetSince(), until: r.GetUntil(),
		declared: r.GetDeclared(), successor: r.GetSuccessor(), chosenBy: unique.Make(api.Strategy(r.GetChosenBy())).Value(),
	}

	e.queue = make([]queueEntry, 0, len(r.GetQueue()))
	for _, c := range r.GetQueue() {
		name, ok := l.lookup(c.GetName())
		if !ok || e.place(name) >= 0 {
			return fmt.Errorf("%v: the candidate %.40q is unknown, or stands twice", id, c.GetName())
		}
		e.queue = append(e.queue, queueEntry{name, c.GetEphemeral()})
	}
	holder, ok := l.leases.Get(r.GetLease())
	if !ok && r.GetLease() != "" {
		return fmt.Errorf("%v: its lease is missing", id)
	}
	e.holder = holder.incarnation
	if err := l.checkPhase(&e, holder); err != nil {
		return fmt.Errorf("%v: %w", id, err)
	}
	if by := r.GetDeclinedBy(); len(by) > 0 {
		if e.holder == nil {
			return fmt.Errorf("%v has been passed on, but has no holder", id)
		}
		l.declines.set(none{}, e.id, declines{by, r.GetDeclinedRevision(), r.GetDeclinedTime()})
	}
	l.replace(old, &e)
	return nil
}

func (l *loader) checkPhase(e *entity, holder lease) error {
	if (e.holder == nil) != (e.token == 0) {
		return errors.New("it has only one of a holder and a token")
	}
	if e.successor != "" && e.phase() != releasing {
		return errors.New("it has a successor, but no handover")
	}
	switch e.phase() {
	case absent:
		return errors.New("it has neither candidates nor a holder")
	case owned:
		if (holder.state != running || !l.isCandidate(e, e.owner())) && !l.awaitsSweep(e, holder) {
			return fmt.Errorf("its owner %q is not a candidate with a running lease", e.owner())
		}
	case releasing:
		h := handover{e.owner(), e.since}
		if other := l.handoverLeases[h]; holder.stopped() && !l.awaitsSweep(e, holder) || other != nil && other != e.holder {
			return errors.New("its handover is from a lapsed lease, or from two leases")
		}
		l.handoverLeases[h] = e.holder
	}
	return nil
}

// checkLeases looks for a lease that nothing would ever end.
func (l *loader) checkLeases() error {
	for id, lease := range l.leases.Scan {
		m, _ := l.members.Get(lease.name)
		w, _ := l.workers.Get(lease.name)
		if m.lease != id && w.lease != id && (lease.state != superseded || lease.grants == 0) {
			return fmt.Errorf("a lease of %q is neither its present one nor handing anything over", lease.name)
		}
	}
	return nil
}
