package ownership

import (
	"strings"

	"github.com/tidwall/btree"

	"github.com/tenure/tenure/api"
)

// Table is the replicated state of ownership and membership.
//
// One goroutine may call Apply and Clone. Any number may read a table to which
// nothing is applied. Clones share whatever the trees point to, so nothing in
// a tree is ever changed in place: it is replaced.
type Table struct {
	members  *btree.Map[string, member]     // by name
	workers  *btree.Map[string, worker]     // by name
	leases   *btree.Map[string, lease]      // by id
	policies *btree.Map[string, api.Policy] // by type
	retired  *btree.Map[string, struct{}]   // by Raft id
	entities entityIndex[none, *entity]

	declines    entityIndex[none, declines]
	moratorium  moratorium
	entityBytes int64 // the sum of their sizes

	poolEntries    *btree.BTreeG[poolEntry]
	pools          *btree.Map[string, pool]      // by type
	drains         *btree.Map[string, migration] // by name
	rebalances     *btree.Map[string, migration] // by type: the latest
	autoRebalances *btree.Map[string, uint64]    // by type: see scheduleRebalance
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
	loads        *btree.BTreeG[load]
	entityCounts *btree.Map[string, entityCounts] // by type
}

// degree keeps the nodes of the trees small, since the first write after a Clone copies a path of them.
const degree = 16

func newTree[T any](compare func(a, b T) int) *btree.BTreeG[T] {
	less := func(a, b T) bool { return compare(a, b) < 0 }
	return btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})
}

// New returns an empty table, which has these strategies beside the built-in ones.
func New(custom ...Strategy) *Table {
	return &Table{
		custom:         custom,
		stepLimits:     standardLimits,
		members:        btree.NewMap[string, member](degree),
		workers:        btree.NewMap[string, worker](degree),
		leases:         btree.NewMap[string, lease](degree),
		policies:       btree.NewMap[string, api.Policy](degree),
		retired:        btree.NewMap[string, struct{}](degree),
		entities:       newEntityIndex[none, *entity](none.compare),
		declines:       newEntityIndex[none, declines](none.compare),
		poolEntries:    newTree(poolEntry.compare),
		pools:          btree.NewMap[string, pool](degree),
		drains:         btree.NewMap[string, migration](degree),
		rebalances:     btree.NewMap[string, migration](degree),
		autoRebalances: btree.NewMap[string, uint64](degree),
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
		entityCounts:   btree.NewMap[string, entityCounts](degree),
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
