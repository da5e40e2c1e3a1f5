package ownership

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// What the table's parts count for against the store's quota: roughly their size
// in memory, with their indexes. Replicas refuse by these, so they must agree on them.
const (
	entityBytes    = 256
	candidacyBytes = 64
	namedBytes     = 512 // a worker with its lease, a policy, or a pool entry
)

func (e *entity) size() int64 {
	if e.phase() == absent {
		return 0
	}
	return int64(entityBytes + len(e.id.ID) + candidacyBytes*len(e.queue))
}

// Len returns the number of entities.
func (t *Table) Len() (entities int) {
	for _, c := range t.entityCounts.Scan {
		entities += c.held + c.unowned
	}
	return entities
}

// Unowned returns the number of entities that nobody holds.
func (t *Table) Unowned() (unowned int) {
	for _, c := range t.entityCounts.Scan {
		unowned += c.unowned
	}
	return unowned
}

// Bytes returns what the table counts for against the store's quota.
func (t *Table) Bytes() int64 {
	return t.entityBytes + namedBytes*int64(t.workers.Len()+t.policies.Len()+t.poolEntries.Len())
}

// Growth returns the bytes of the entities, workers and policies that a command
// would create. Standing for an entity that exists is not growth, and nor is a
// known worker's new lease: a full store must not cost an entity its failover.
func (t *Table) Growth(cmd *pb.OwnershipCommand) int64 {
	switch op := cmd.GetOp().(type) {
	case *pb.OwnershipCommand_Register:
		if id := op.Register.GetEntity().API(); !t.exists(id) {
			return int64(entityBytes + len(id.ID) + candidacyBytes)
		}
	case *pb.OwnershipCommand_Declare:
		var growth int64
		for _, id := range op.Declare.GetIds() {
			if !t.exists(api.EntityID{Type: op.Declare.GetType(), ID: id}) {
				growth += int64(entityBytes + len(id))
			}
		}
		return growth
	case *pb.OwnershipCommand_JoinPool:
		_, inPool := t.poolEntry(op.JoinPool.GetName(), op.JoinPool.GetType())
		if _, hasEntities := t.entityCounts.Get(op.JoinPool.GetType()); !inPool && !hasEntities {
			return namedBytes
		}
	case *pb.OwnershipCommand_OpenWorker:
		if _, known := t.workers.Get(op.OpenWorker.GetName()); !known {
			return namedBytes
		}
	case *pb.OwnershipCommand_SetPolicy:
		if _, known := t.policies.Get(op.SetPolicy.GetType()); !known {
			return namedBytes
		}
	}
	return 0
}
