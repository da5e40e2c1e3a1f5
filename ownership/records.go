package ownership

import (
	"iter"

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
			policy := &pb.SetPolicy{Type: p.Type, Strategy: string(p.Strategy), Delay: int64(p.Delay)}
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
		t.entities.Scan(func(e *entity) bool { return yield(e.record()) })
	}
}

func (l lease) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Lease{Lease: &pb.LeaseRecord{
		Id: l.lease, Name: l.name, Ttl: int64(l.ttl), State: l.state, Since: l.since, Changed: l.changed,
	}}}
}

func (m member) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Member{Member: &pb.MemberRecord{
		Name: m.name, Id: m.id, Lease: m.lease, Version: m.version, Format: m.format, Endpoint: m.endpoint,
		Voter: m.voter, Reachable: m.reachable, Removed: m.removed,
	}}}
}

func (w worker) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Worker{Worker: &pb.WorkerRecord{
		Name: w.name, Lease: w.lease, Ttl: int64(w.ttl), RemoveAfter: int64(w.removeAfter),
		DownSince: w.downSince, DownAt: w.downAt, Opener: w.opener,
	}}}
}

func (e *entity) record() *pb.OwnershipRecord {
	r := &pb.EntityRecord{
		Type: e.id.Type, Id: e.id.ID, Token: e.token, Reason: string(e.reason), Since: e.since, Until: e.until,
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
