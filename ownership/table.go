package ownership

import (
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/tree"
)

// Table is the replicated state of ownership and membership.
//
// One goroutine may call Apply and Clone. Any number may read a table to which
// nothing is applied. Clones share whatever the trees point to, so nothing in
// a tree is ever changed in place: it is replaced.
type Table struct {
	members  tree.Map[string, member]     // by name
	workers  tree.Map[string, worker]     // by name
	leases   tree.Map[string, lease]      // by id
	policies tree.Map[string, api.Policy] // by type
	retired  tree.Map[string, struct{}]   // by Raft id
	entities entityIndex[none, *entity]

	declines    entityIndex[none, declines]
	moratorium  moratorium
	entityBytes int64 // the sum of their sizes

	poolEntries    tree.Set[poolEntry]
	pools          tree.Map[string, pool]      // by type
	drains         tree.Map[string, migration] // by name
	rebalances     tree.Map[string, migration] // by type: the latest
	autoRebalances tree.Map[string, uint64]    // by type: see scheduleRebalance
	backlog        backlog

	// These two are given to the table, and are not in its records.
	custom     []Strategy
	stepLimits stepLimits

	// The rest follows from the entities, and only replace writes it. It lets a
	// step find the entities that it changes without looking at any others.
	lasting      idIndex[string] // by the name of each lasting candidate
	ephemeral    idIndex[string] // by the name of each ephemeral candidate
	vacancies    idIndex[string] // the vacant, by the name of each candidate
	unowned      idIndex[none]   // the vacant
	delayed      idIndex[none]   // the gathering, in one order whatever their delays
	held         idIndex[string] // the owned and the releasing, by the owner's name
	handovers    idIndex[handover]
	delays       idIndex[delay]
	loads        tree.Set[load]
	entityCounts tree.Map[string, entityCounts] // by type
}

func newTree[T any](compare func(a, b T) int) tree.Set[T] {
	return tree.NewSet(func(a, b T) bool { return compare(a, b) < 0 })
}

// New returns an empty table, which has these strategies beside the built-in ones.
func New(custom ...Strategy) *Table {
	return &Table{
		custom:         custom,
		stepLimits:     standardLimits,
		members:        tree.NewMap[string, member](),
		workers:        tree.NewMap[string, worker](),
		leases:         tree.NewMap[string, lease](),
		policies:       tree.NewMap[string, api.Policy](),
		retired:        tree.NewMap[string, struct{}](),
		entities:       newEntityIndex[none, *entity](none.compare),
		declines:       newEntityIndex[none, declines](none.compare),
		poolEntries:    newTree(poolEntry.compare),
		pools:          tree.NewMap[string, pool](),
		drains:         tree.NewMap[string, migration](),
		rebalances:     tree.NewMap[string, migration](),
		autoRebalances: tree.NewMap[string, uint64](),
		backlog:        backlog{tasks: newTree(task.compare)},
		lasting:        newIDIndex(strings.Compare),
		ephemeral:      newIDIndex(strings.Compare),
		vacancies:      newIDIndex(strings.Compare),
		unowned:        newIDIndex(none.compare),
		delayed:        newIDIndex(none.compare),
		held:           newIDIndex(strings.Compare),
		handovers:      newIDIndex(handover.compare),
		delays:         newIDIndex(delay.compare),
		loads:          newTree(load.compare),
		entityCounts:   tree.NewMap[string, entityCounts](),
	}
}

// Clone returns, in constant time, a copy that later changes to t do not reach.
// It counts as a write to t: only the goroutine that applies may call it.
func (t *Table) Clone() *Table {
	return &Table{
		custom:         t.custom,
		stepLimits:     t.stepLimits,
		members:        t.members.Copy(),
		workers:        t.workers.Copy(),
		leases:         t.leases.Copy(),
		policies:       t.policies.Copy(),
		retired:        t.retired.Copy(),
		entities:       t.entities.clone(),
		declines:       t.declines.clone(),
		poolEntries:    t.poolEntries.Copy(),
		pools:          t.pools.Copy(),
		drains:         t.drains.Copy(),
		rebalances:     t.rebalances.Copy(),
		autoRebalances: t.autoRebalances.Copy(),
		backlog:        backlog{t.backlog.tasks.Copy(), t.backlog.since},
		lasting:        t.lasting.clone(),
		ephemeral:      t.ephemeral.clone(),
		vacancies:      t.vacancies.clone(),
		unowned:        t.unowned.clone(),
		delayed:        t.delayed.clone(),
		held:           t.held.clone(),
		handovers:      t.handovers.clone(),
		delays:         t.delays.clone(),
		loads:          t.loads.Copy(),
		entityCounts:   t.entityCounts.Copy(),

		moratorium:  t.moratorium,
		entityBytes: t.entityBytes,
	}
}
