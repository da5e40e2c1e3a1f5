package api

import "encoding/json"

// Item is a key, its value, and the revision that wrote it.
type Item struct {
	Key      string
	Value    []byte
	Revision uint64
	// KeyInfo is set in lists, snapshots and mirrors.
	KeyInfo
	// Leased, in a list, says that the key is deleted when its lease or its TTL ends.
	Leased bool
}

type wireItem struct {
	Key string `json:"key"`
	wireValue
	Revision uint64 `json:"revision"`
	KeyInfo
	Leased bool `json:"leased,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (i Item) MarshalJSON() ([]byte, error) {
	return marshal(wireItem{i.Key, encodeValue(i.Value), i.Revision, i.KeyInfo, i.Leased})
}

// UnmarshalJSON implements [json.Unmarshaler]. Value is nil only if the JSON has no value.
func (i *Item) UnmarshalJSON(data []byte) error {
	var w wireItem
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	value, err := w.decode()
	*i = Item{w.Key, value, w.Revision, w.KeyInfo, w.Leased}
	return err
}

// List is a page of items, in the order of their keys' bytes.
type List struct {
	Revision uint64 `json:"revision"`
	Items    []Item `json:"items"`
	// More says that further items follow the last one.
	More bool `json:"more"`
}

// WriteResult answers a write that has nothing else to report.
type WriteResult struct {
	Revision uint64 `json:"revision"`
}

// DeleteResult answers the deletion of a key or a prefix.
type DeleteResult struct {
	Revision uint64 `json:"revision"`
	Deleted  int    `json:"deleted"`
}

// Snapshot is every item under a prefix at one revision, with the place in
// Kafka from which to follow them.
type Snapshot struct {
	Revision uint64 `json:"revision"`
	Cluster  string `json:"cluster"`
	// Topic is the feed's main topic, or "" if the feed is off.
	Topic string `json:"topic"`
	// Routes is the route table at Revision. It says which of the items the feed keeps current.
	Routes Routes `json:"routes,omitempty"`
	// Epoch is the feed epoch to which Offsets belong, or "" before the first checkpoint.
	Epoch string `json:"epoch"`
	// Offsets lie at or before Revision: skip the records up to it. A topic that
	// is not listed is read from its start.
	Offsets Offsets `json:"offsets"`
	Items   []Item  `json:"items"`
	// Ownership is the ownership table as the events that would build it, if it was asked for.
	Ownership []Event `json:"ownership,omitempty"`
}

// History is the changes of a key or a prefix that are still kept, newest first.
// Those of one revision are in the order of their keys.
type History struct {
	Events []Event `json:"events"`
	// More says that older events follow the last one.
	More bool `json:"more"`
	// Partial says that some of those are of the last one's revision, which is too large for a page.
	Partial bool `json:"partial,omitempty"`
	// OldestRevision is the oldest revision from which that key or prefix can be read.
	OldestRevision uint64 `json:"oldest_revision"`
}

// Change is how one key differs between two revisions. A side is nil where the key is absent.
type Change struct {
	Key    string `json:"key"`
	Before *Item  `json:"before"`
	After  *Item  `json:"after"`
}

// Diff is a page of the keys whose values differ between two revisions, in order.
type Diff struct {
	From    uint64   `json:"from"`
	To      uint64   `json:"to"`
	Changes []Change `json:"changes"`
	More    bool     `json:"more"`
}

// Rollback asks for one key, or for every key under a prefix, to be as it was
// at a past revision.
type Rollback struct {
	Key      string `json:"key,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
	Revision uint64 `json:"revision"`
}

// RollbackResult answers a Rollback.
type RollbackResult struct {
	Revision uint64 `json:"revision"`
	// Changed counts the keys that were, or in a dry run would be, written or deleted.
	Changed int `json:"changed"`
	// Changes lists those keys in a dry run: the first page of them, if there are many.
	Changes []Change `json:"changes,omitempty"`
}
