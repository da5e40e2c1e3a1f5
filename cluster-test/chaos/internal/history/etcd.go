package history

import "time"

// The clients of the etcd API keep to these folders, and no others write there.
const (
	EtcdFolder  = "etcd/"
	MutexFolder = "mutex/"
)

// Etcd is what the clients of the etcd API asked and saw.
type Etcd struct {
	Ops     []EtcdOp
	Watches []EtcdWatch
	// Holds is when each client could trust that it held the one Mutex.
	Holds []Hold
}

// An EtcdOp is a read of Key or, if that is "", of all the folder. With a Value it is a put.
type EtcdOp struct {
	Call, Return time.Duration
	Key, Value   string `json:",omitempty"`
	// At is the past revision of a read, or 0.
	At int64 `json:",omitempty"`
	// Deletes makes the put a transaction, which also deletes that key if Key was last written at Expected, and else reads Key.
	Deletes  string `json:",omitempty"`
	Expected int64  `json:",omitempty"`

	Error    string `json:",omitempty"`
	Revision int64
	Refused  bool      `json:",omitempty"`
	Deleted  int64     `json:",omitempty"`
	Read     []EtcdKey `json:",omitempty"`
}

// An EtcdKey is one version of a key. A deletion has the Version 0.
type EtcdKey struct {
	Key, Value        string
	Revision, Version int64
}

// An EtcdWatch is all that one watch of the folder delivered.
type EtcdWatch struct {
	From    int64
	Replies []EtcdReply
}

// An EtcdReply without events tells of progress.
type EtcdReply struct {
	At       time.Duration
	Revision int64
	Events   []EtcdEvent `json:",omitempty"`
}

// An EtcdEvent is a put or a deletion.
type EtcdEvent struct {
	EtcdKey
	Previous *EtcdKey `json:",omitempty"`
}

// A Hold is a stretch of time for which a client had a lock, and a lease that it knew to be running.
type Hold struct {
	Client string
	Span
}
