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
	entities shelves[none, *entity]

	moratorium  moratorium
	entityBytes int64 // the sum of their sizes

	seats      *btree.BTreeG[seat]
	pools      *btree.Map[string, pool]     // by type
	drains     *btree.Map[string, campaign] // by name
	rebalances *btree.Map[string, campaign] // by type: the latest
	unrest     *btree.Map[string, uint64]   // by type: see disturb
	backlog    backlog

	// These two are given to the table, and are not in its records.
	custom []Strategy
	pace   pace

	// The rest follows from the entities, and only replace writes it. It lets a
	// step find the entities that it changes without looking at any others.
	lasting   index[string] // by the name of each lasting candidate
	ephemeral index[string] // by the name of each ephemeral candidate
	vacancies index[string] // the vacant, by the name of each candidate
	unowned   index[none]   // the vacant
	held      index[string] // the owned and the releasing, by the owner's name
	handovers index[handover]
	delays    index[delay]
	loads     *btree.BTreeG[load]
	census    *btree.Map[string, census] // by type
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
		custom:     custom,
		pace:       standardPace,
		members:    btree.NewMap[string, member](degree),
		workers:    btree.NewMap[string, worker](degree),
		leases:     btree.NewMap[string, lease](degree),
		policies:   btree.NewMap[string, api.Policy](degree),
		retired:    btree.NewMap[string, struct{}](degree),
		entities:   newShelves[none, *entity](none.compare),
		seats:      newTree(seat.compare),
		pools:      btree.NewMap[string, pool](degree),
		drains:     btree.NewMap[string, campaign](degree),
		rebalances: btree.NewMap[string, campaign](degree),
		unrest:     btree.NewMap[string, uint64](degree),
		backlog:    backlog{chores: newTree(chore.compare)},
		lasting:    newIndex(strings.Compare),
		ephemeral:  newIndex(strings.Compare),
		vacancies:  newIndex(strings.Compare),
		unowned:    newIndex(none.compare),
		held:       newIndex(strings.Compare),
		handovers:  newIndex(handover.compare),
		delays:     newIndex(delay.compare),
		loads:      newTree(load.compare),
		census:     btree.NewMap[string, census](degree),
	}
}

// Clone returns, in constant time, a copy that later changes to t do not reach.
// It counts as a write to t: only the goroutine that applies may call it.
func (t *Table) Clone() *Table {
	return &Table{
		custom:     t.custom,
		pace:       t.pace,
		members:    t.members.Copy(),
		workers:    t.workers.Copy(),
		leases:     t.leases.Copy(),
		policies:   t.policies.Copy(),
		retired:    t.retired.Copy(),
		entities:   t.entities.clone(),
		seats:      t.seats.Copy(),
		pools:      t.pools.Copy(),
		drains:     t.drains.Copy(),
		rebalances: t.rebalances.Copy(),
		unrest:     t.unrest.Copy(),
		backlog:    backlog{t.backlog.chores.Copy(), t.backlog.since},
		lasting:    t.lasting.clone(),
		ephemeral:  t.ephemeral.clone(),
		vacancies:  t.vacancies.clone(),
		unowned:    t.unowned.clone(),
		held:       t.held.clone(),
		handovers:  t.handovers.clone(),
		delays:     t.delays.clone(),
		loads:      t.loads.Copy(),
		census:     t.census.Copy(),

		moratorium:  t.moratorium,
		entityBytes: t.entityBytes,
	}
}
