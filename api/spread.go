package api

// Census counts the entities of one type.
type Census struct {
	Type string `json:"type"`
	// Entities counts them all, and Unowned those that nobody holds.
	Entities int `json:"entities"`
	Unowned  int `json:"unowned"`
}

// TypeList is a page of the types that have entities, in order.
type TypeList struct {
	Revision uint64   `json:"revision"`
	Types    []Census `json:"types"`
	More     bool     `json:"more"`
}

// Load is how much of one type a member or a worker owns.
type Load struct {
	Name   string   `json:"name"`
	Status Liveness `json:"status"`
	// Owned leaves out what it is handing over.
	Owned int `json:"owned"`
	// Share is zero unless it is in the type's pool.
	Share
	Drained bool `json:"drained,omitempty"`
}

// Spread is a page of those who own or stand for a type's entities, in the order of their names.
type Spread struct {
	Revision uint64 `json:"revision"`
	Census
	Owners []Load `json:"owners"`
	More   bool   `json:"more"`
}
