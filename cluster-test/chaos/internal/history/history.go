// Package history is the record of a chaos run: what clients asked and saw, what
// was done to the cluster, and what it held in the end. It judges nothing.
//
// Every time is an offset from the start of the run, on one monotonic clock.
//
// Of the product the package imports only api.
package history

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
)

// History is one run.
type History struct {
	Seed     uint64
	Nodes    int
	Duration time.Duration
	// Bound is how long any recovery may take.
	Bound time.Duration
	// LeftOut says, for each kind of fault that was not tried, why not.
	LeftOut map[string]string
	// StandIn is set if the broker was not Apache Kafka.
	StandIn bool
	// Released is set if the nodes were those of the last release throughout.
	Released bool
	Brokers  int
	// Start is the wall clock's time at 0, by which an event's time is placed.
	Start time.Time
	// Stalls is when the machine itself kept processes waiting. No time limit counts them.
	Stalls Spans
	// Led is when a leader is known to have been committing entries.
	Led Spans

	Faults     []Fault
	Recoveries []Recovery
	Outages    []Outage
	Ops        []Op
	Intents    []Intent
	Acts       []Act
	Watches    []Watch
	Mirrors    []Mirror
	Hashes     []Hash
	Lapses     []Lapse
	StaleReads []StaleRead
	// Silent gives the TTL of each worker that opens leases and never renews one.
	Silent map[string]time.Duration

	Etcd Etcd
	Feed Feed
	End  End
}

// A Span is a stretch of time.
type Span struct{ From, To time.Duration }

// Spans do not overlap.
type Spans []Span

// Within returns how much of the spans lies between two times.
func (ss Spans) Within(from, to time.Duration) (sum time.Duration) {
	for _, s := range ss {
		sum += max(0, min(s.To, to)-max(s.From, from))
	}
	return sum
}

// A Fault is one that is known to have struck.
type Fault struct {
	Kind, Detail string
	At           time.Duration
}

// A Recovery is a wait for the cluster to do what it should, once nothing prevents it.
type Recovery struct {
	What     string
	At, Took time.Duration
	// Limit, if set, is how long it may take, in place of the run's Bound.
	Limit time.Duration `json:",omitempty"`
	// Amiss is what was still wrong when the wait was given up, or "".
	Amiss string
	// Final marks the wait that follows the last fault.
	Final bool
	// Move, if set, is the reason of a handover that the wait was for, and that came after the revision After.
	Move  api.Reason `json:",omitempty"`
	After uint64     `json:",omitempty"`
}

// An Outage is a wait for a write, while the nodes were a majority that was healthy and connected. Most are very short.
type Outage struct {
	Nodes    []string
	At, Took time.Duration
	// Noticing is how long the product says that it takes to notice the fault, if that is not at once.
	Noticing time.Duration `json:",omitempty"`
	// GivenUp is set if no write was acknowledged.
	GivenUp bool `json:",omitempty"`
}

// A Lapse is the answer to a renewal that was sent after the lease's key had been read as gone.
type Lapse struct {
	Worker, Key string
	// Renewed is false if the answer was that the lease is lost.
	Renewed bool
}

// A StaleRead is a node's answer about a key, just after it was restarted without a majority.
type StaleRead struct {
	Node, Key string
	// Before is the key's revision that the node had served a while before it stopped.
	Before uint64
	// After is the revision that it serves now, or 0 if it says that there is no such key.
	After uint64
	// Refused is set if it says that it cannot tell.
	Refused bool
}

// An Op is a call on the store. Each kind is recorded as the transaction that it amounts to.
type Op struct {
	Client, Kind string
	// Group is a prefix that holds all of the op's keys, and is shared by every op
	// on them. It is "" for keys that no client reads.
	Group        string `json:",omitempty"`
	Call, Return time.Duration

	If    []Cell     `json:",omitempty"`
	Fence *api.Grant `json:",omitempty"`
	// Then and Else are writes. No value is ever written by two ops.
	Then []Cell `json:",omitempty"`
	Else []Cell `json:",omitempty"`
	// Leased is set if what it writes is deleted when a lease ends.
	Leased bool `json:",omitempty"`

	Outcome Outcome
	// Read is what the op found, before its own writes.
	Read []Cell `json:",omitempty"`
	// Revision is the store's after the op, or 0 if the reply does not say.
	Revision uint64 `json:",omitempty"`
	Error    string `json:",omitempty"`
}

// A Cell is a key with its value, which is "" if the key is absent or deleted.
type Cell struct {
	Key, Value string
	// Revision, in a read, is the one that wrote the value.
	Revision uint64 `json:",omitempty"`
}

// Outcome is what the caller of an Op was told.
type Outcome string

// The outcomes.
const (
	// Done means that the conditions held, and Then was written.
	Done Outcome = "done"
	// Refused means that a condition failed, and Else was written.
	Refused Outcome = "refused"
	// Failed means that nothing was written, or ever will be.
	Failed Outcome = "failed"
	// Unknown means that the op may take effect at any time, or never.
	Unknown Outcome = "unknown"
)

// Acknowledged returns the writes that the caller was told of.
func (o Op) Acknowledged() []Cell {
	switch o.Outcome {
	case Done:
		return o.Then
	case Refused:
		return o.Else
	}
	return nil
}

func (o Op) String() string {
	return fmt.Sprintf("%s's %s from %v to %v (if %v then %v else %v: %s at revision %d, read %v)",
		o.Client, o.Kind, o.Call, o.Return, o.If, o.Then, o.Else, o.Outcome, o.Revision, o.Read)
}

// An Intent is something that the run set out to do, which excuses a change that
// the cluster must not make by itself. It is recorded first, as it may take effect
// whatever the reply.
type Intent struct {
	// Reason is the one that the cluster gives if an owner loses an entity by it, or Resynced.
	Reason api.Reason
	// Name and Entity say whom and what it is for. One that is not set stands for any.
	Name   string       `json:",omitempty"`
	Entity api.EntityID `json:",omitzero"`
	// After is a revision from before the intent.
	After uint64
	// Until, if set, is a revision by which all that it led to had begun.
	Until uint64 `json:",omitempty"`
}

// Resynced is the reason of an Intent that may cost the feed a resync.
const Resynced api.Reason = "resynced"

// An Act is a stretch of time throughout which a worker was told that it may act as an owner.
type Act struct {
	api.Grant
	Worker   string
	From, To time.Duration
}

// A Watch is all that one watch delivered.
type Watch struct {
	Name string
	api.Watch
	// Batches each hold one revision's events, or one progress event.
	Batches [][]api.Event
	// Compacted is set if it was then told that the change log no longer reached back to it.
	Compacted bool `json:",omitempty"`
}

// A Mirror is the views that one mirror was seen to show, in order.
type Mirror struct {
	Name      string
	Prefix    string
	Ownership bool
	Views     []View
}

// A View is a mirror's content at one time.
type View struct {
	Revision uint64
	Digest   Digest
	// Fresh is when the mirror claims that Revision was still the newest, or 0.
	Fresh time.Duration
}

// A Digest stands for a set of items and owners. That of a union is the sum.
type Digest uint64

// ItemDigest returns the digest of one item.
func ItemDigest(item api.Item) Digest { return digest("%q %q %d", item.Key, item.Value, item.Revision) }

// OwnerDigest returns the digest of one owned entity.
func OwnerDigest(grant api.Grant, owner string, releasing bool) Digest {
	return digest("%q %d %q %t", grant.EntityID, grant.FencingToken, owner, releasing)
}

func digest(format string, args ...any) Digest {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return Digest(binary.BigEndian.Uint64(sum[:]))
}

// A Hash is what one node said of its own state.
type Hash struct {
	Node string
	api.StateHash
}

// Feed is all that a read_committed consumer finds in Kafka after the run.
type Feed struct {
	Topic       string
	Checkpoints []api.Checkpoint
	// Records are in order within each partition.
	Records []Record
	// Losses are in the order in which they happened.
	Losses []Loss
}

// A Loss is the end of a partition, cut off every replica from Offset on.
type Loss struct {
	Topic     string
	Partition int
	Offset    int64
	// Checkpoints is how many had been written by then.
	Checkpoints int
}

// A Record is an event in Kafka.
type Record struct {
	Topic     string
	Partition int
	Offset    int64
	Key       string
	Event     api.Event
}

// End is the cluster's own account, taken after everything else. The checkers
// hold it against what clients were told, and then hold the rest against it.
type End struct {
	// Settled is the revision that the feed was waited for.
	Settled  uint64
	Members  []string
	Store    api.List
	Entities api.EntityList
	// Changes is the whole change log, in order, up to Revision. The part up to
	// Trimmed was read earlier, before the cluster was made to drop it.
	Changes           []api.Event
	Revision, Trimmed uint64
}
