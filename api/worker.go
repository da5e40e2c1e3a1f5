package api

// WorkerRequest asks for a lease for a process outside the cluster.
type WorkerRequest struct {
	Name string `json:"name"`
	// TTL is how long the lease runs without a renewal. The default is 10s.
	TTL Duration `json:"ttl,omitempty"`
	// RemoveAfter is how long the worker may stay unreachable before it is
	// removed. The default is 24h, and 0 is never.
	RemoveAfter *Duration `json:"remove_after,omitempty"`
}

// Lease answers a WorkerRequest. Whoever knows its id can act as the worker.
type Lease struct {
	Name string   `json:"name"`
	ID   string   `json:"lease"`
	TTL  Duration `json:"ttl"`
}

// RenewRequest renews a lease.
type RenewRequest struct {
	Lease string `json:"lease"`
	// Seen is Changed of the last Renewal that the holder acted on.
	Seen uint64 `json:"seen"`
	// Incremental allows a reply that has Changes in place of the whole lists.
	Incremental bool `json:"incremental,omitempty"`
}

// Renewal answers a RenewRequest. Its times count from when the request was sent.
type Renewal struct {
	// Changed is the revision of the holder's last grant, loss or handover. It is never 0.
	Changed    uint64 `json:"changed"`
	RenewInMS  int64  `json:"renew_in_ms"`
	ValidForMS int64  `json:"valid_for_ms"`
	// Owned and Releasing are whole lists. They are nil only if Seen has reached
	// Changed, or Changes is set. The holder stops whatever is not in Owned, and
	// then confirms what is in Releasing.
	Owned     []Grant `json:"owned,omitzero"`
	Releasing []Grant `json:"releasing,omitzero"`
	// Changes, in some replies to an incremental request, turns the lists as they were at Seen into the present ones.
	Changes *GrantChanges `json:"changes,omitempty"`
}

// GrantChanges says how each entity stands whose grant has changed. Those that it leaves out stand as they did.
type GrantChanges struct {
	Owned     []Grant `json:"owned,omitempty"`
	Releasing []Grant `json:"releasing,omitempty"`
	// Lost is what the lease does not hold. It may name an entity of which the holder never heard.
	Lost []EntityID `json:"lost,omitempty"`
}

// Grant is an entity that a holder was given, with the token of that grant.
type Grant struct {
	EntityID
	FencingToken uint64 `json:"fencing_token"`
}

// Release confirms that the holder of a lease has stopped acting on one entity.
// It also names the grant in a request to decline an entity.
type Release struct {
	Lease        string `json:"lease"`
	FencingToken uint64 `json:"fencing_token"`
}

// Stop ends a lease, and confirms that its holder has stopped acting on all its entities.
type Stop struct {
	Lease string `json:"lease"`
}

// Worker is an outside process that can stand as a candidate.
type Worker struct {
	Name        string   `json:"name"`
	Status      Liveness `json:"status"`
	TTL         Duration `json:"ttl"`
	RemoveAfter Duration `json:"remove_after"`
	// Owned counts the entities that it owns.
	Owned int `json:"owned"`
}

// WorkerList is a page of workers, in the order of their names.
type WorkerList struct {
	Revision uint64   `json:"revision"`
	Workers  []Worker `json:"workers"`
	More     bool     `json:"more"`
}
