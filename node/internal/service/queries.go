package service

import "github.com/tenure/tenure/api"

// A Query names what a read looks at, and so the right that it needs and what it costs.
type Query struct {
	needs right
	cost  cost
}

type cost int

const (
	lookup cost = iota
	scan        // walks much of the state, and replies with a page
	dump        // streams all of the state, from a view that it keeps meanwhile
	free        // is answered even when the node is overloaded
)

// Key reads one key.
func Key(key string) Query { return Query{readKeys(key), lookup} }

// Keys reads the keys under a prefix, or the past of those or of one key.
func Keys(prefix string) Query { return Query{readKeys(prefix), scan} }

// Snapshot streams the keys under a prefix, the ownership table, or both.
func Snapshot(prefix string, items, ownership bool) Query {
	switch {
	case !ownership:
		return Query{readKeys(prefix), dump}
	case !items:
		return Query{readType(api.AllTypes), dump}
	}
	return Query{allOf(readType(api.AllTypes), readKeys(prefix)), dump}
}

// Entity reads one thing about an entity type. With "" it reads a worker, or what [Visible] lets through.
func Entity(typ string) Query { return Query{readTypeOrAny(typ), lookup} }

// Entities is [Entity] for a listing.
func Entities(typ string) Query { return Query{readTypeOrAny(typ), scan} }

// Moves plans a transfer or a rebalance.
func Moves(typ string) Query { return Query{writeType(typ), scan} }

// The queries that name nothing.
var (
	AllEntities    = Query{readTypeOrAny(""), dump}
	WorkerDefaults = Query{haveWorkers, lookup}
	Members        = Query{anyToken, lookup}
	// Rules is those that [Request.VisibleRules] lets through.
	Rules = Query{anyToken, lookup}
	// Search is the keys that [Request.VisibleItems] lets through.
	Search = Query{anyToken, scan}
	// Health is the node's status and metrics.
	Health = Query{anyToken, free}
	// Configuration is the settings, the routes, the tokens and the audit log.
	Configuration = Query{adminOnly, lookup}
	Drains        = Query{adminOnly, scan}
	// Everything is a backup, a hash of the state or a profile.
	Everything = Query{adminOnly, dump}
)
