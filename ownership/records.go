package ownership

import (
	"iter"
	"maps"
	"slices"

	"github.com/tenure/tenure/internal/pb"
)

// Records yields the table for a snapshot, as [Load] reads it. Equal tables give equal records.
func (t *Table) Records() iter.Seq[*pb.OwnershipRecord] {
	return func(yield func(*pb.OwnershipRecord) bool) {
		if t.moratorium.wait > 0 && !yield(t.moratorium.record()) {
			return
		}
		for id := range t.retired.Scan {
			if !yield(&pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Retired{Retired: id}}) {
				return
			}
		}
		for _, p := range t.policies.Scan {
			policy := &pb.SetPolicy{Type: p.Type, Strategy: string(p.Strategy), Delay: int64(p.Delay), RebalanceAfter: int64(p.RebalanceAfter)}
			if !yield(&pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Policy{Policy: policy}}) {
				return
			}
		}
		for _, l := range t.leases.Scan {
			if !yield(l.record()) {
				return
			}
		}
		for _, m := range t.members.Scan {
			if !yield(m.record()) {
				return
			}
		}
		for _, w := range t.workers.Scan {
			if !yield(w.record()) {
				return
			}
		}
		for _, r := range t.placementRecords() {
			if !yield(r) {
				return
			}
		}
		t.allEntities(func(e *entity) bool { return yield(e.record(t.declinesOf(e))) })
	}
}

func (t *Table) placementRecords() (records []*pb.OwnershipRecord) {
	for s := range t.allPoolEntries() {
		records = append(records, &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_PoolEntry{PoolEntry: &pb.PoolEntry{
			Type: s.typ, Name: s.name, Weight: int64(s.Weight), Capacity: int64(s.Capacity), Ephemeral: s.ephemeral,
		}}})
	}
	for _, c := range t.drains.Scan {
		records = append(records, &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Drain{Drain: c.record()}})
	}
	for _, c := range t.rebalances.Scan {
		records = append(records, &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Rebalance{Rebalance: c.record()}})
	}
	for typ, since := range t.autoRebalances.Scan {
		records = append(records, &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_AutoRebalance{AutoRebalance: &pb.Resume{Subject: typ, Since: since}}})
	}
	if t.backlog.since != 0 {
		records = append(records, &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Backlog{Backlog: t.backlog.record()}})
	}
	return records
}

func (c migration) record() *pb.MigrationRecord {
	r := &pb.MigrationRecord{Subject: c.subject, MaxMoves: int64(c.maxMoves), Moved: int64(c.moved), Wave: c.wave, Running: c.running, Again: c.again, Began: c.began}
	for _, name := range slices.Sorted(maps.Keys(c.cursors)) {
		r.Cursors = append(r.Cursors, &pb.MigrationRecord_Cursor{Name: name, Type: c.cursors[name].Type, Id: c.cursors[name].ID})
	}
	return r
}

func (b backlog) record() *pb.BacklogRecord {
	r := &pb.BacklogRecord{Since: b.since}
	for c := range b.tasks.Scan {
		r.Tasks = append(r.Tasks, &pb.BacklogRecord_Task{
			Kind: c.kind, Name: c.name, Lease: c.lease, Type: c.typ, Reason: string(c.reason), NextType: c.next.Type, NextId: c.next.ID,
		})
	}
	return r
}

func (l lease) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Lease{Lease: &pb.LeaseRecord{
		Id: l.lease, Name: l.name, Ttl: int64(l.ttl), State: l.state, Since: l.since, Changed: l.changed, Revoked: l.revoked, LostKeys: l.lostKeys,
	}}}
}

func (m member) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Member{Member: &pb.MemberRecord{
		Name: m.name, Id: m.id, Lease: m.lease, Version: m.version, Format: m.format, Endpoint: m.endpoint,
		Voter: m.voter, Reachable: m.reachable, Removed: m.removed, Strategies: m.strategies.names(),
	}}}
}

func (w worker) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Worker{Worker: &pb.WorkerRecord{
		Name: w.name, Lease: w.lease, Ttl: int64(w.ttl), RemoveAfter: int64(w.removeAfter),
		DownSince: w.downSince, DownAt: w.downAt, Opener: w.opener,
	}}}
}

func (e *entity) record(d declines) *pb.OwnershipRecord {
	r := &pb.EntityRecord{
		Type: e.id.Type, Id: e.id.ID, Token: e.token, Reason: string(e.reason), Since: e.since, Until: e.until,
		Declared: e.declared, Successor: e.successor, ChosenBy: string(e.chosenBy),
		DeclinedBy: d.names, DeclinedRevision: d.revision, DeclinedTime: d.time,
		Queue: make([]*pb.EntityRecord_Candidate, len(e.queue)),
	}
	for i, c := range e.queue {
		r.Queue[i] = &pb.EntityRecord_Candidate{Name: c.name, Ephemeral: c.ephemeral}
	}
	if e.holder != nil {
		r.Lease = e.holder.lease
	}
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Entity{Entity: r}}
}
