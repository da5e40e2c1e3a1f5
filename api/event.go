package api

import (
	"encoding/json"
	"time"
)

// EventType says what an Event reports. Readers skip the types that they do not know.
type EventType string

// Changes to keys.
const (
	EventPut    EventType = "PUT"
	EventDelete EventType = "DELETE"
)

// Changes to ownership and membership.
const (
	// EventOwnerChanged reports a grant or, with Owner "", that nobody owns the entity.
	EventOwnerChanged EventType = "OWNER_CHANGED"
	// EventOwnerReleasing reports that Owner has been asked to hand the entity over.
	EventOwnerReleasing   EventType = "OWNER_RELEASING"
	EventCandidateAdded   EventType = "CANDIDATE_ADDED"
	EventCandidateRemoved EventType = "CANDIDATE_REMOVED"
	EventMemberChanged    EventType = "MEMBER_CHANGED"
	EventWorkerChanged    EventType = "WORKER_CHANGED"
	// EventEntityDeclared reports that the entity exists, with or without
	// candidates of its own, until an EventEntityDeleted.
	EventEntityDeclared EventType = "ENTITY_DECLARED"
	EventEntityDeleted  EventType = "ENTITY_DELETED"
	// EventPoolJoined reports that Candidate is at the end of the pool of
	// EntityType or, if it was in the pool already, that its Share has changed.
	EventPoolJoined   EventType = "POOL_JOINED"
	EventPoolLeft     EventType = "POOL_LEFT"
	EventDrainStarted EventType = "DRAIN_STARTED"
	EventDrainEnded   EventType = "DRAIN_ENDED"
)

// Marks in a stream.
const (
	// EventResyncBegin and EventResyncEnd enclose the whole state of a Kafka
	// partition. A consumer drops what it did not see between them.
	EventResyncBegin EventType = "RESYNC_BEGIN"
	EventResyncEnd   EventType = "RESYNC_END"
	// EventProgress tells a watcher that it has seen everything up to Revision.
	EventProgress EventType = "PROGRESS"
)

// Event is one change: a record on Kafka, or a line of a watch.
type Event struct {
	Type EventType `json:"type"`

	Key   string `json:"key,omitempty"`
	Value []byte `json:"-"`
	// KeyInfo is set on a PUT.
	KeyInfo
	// KeyRevision, on a PUT in a resync, is the revision that wrote the value.
	KeyRevision uint64 `json:"key_revision,omitempty"`
	// Author, in a key's history, is the name of the API token that made the change.
	Author string `json:"author,omitempty"`
	// Message, in a key's history, is what the writer said of the change.
	Message string `json:"message,omitempty"`
	// Created, in a key's history, marks a PUT that is known to have created the key.
	Created bool `json:"created,omitempty"`
	// MovedTo, on a DELETE in a resync, is the topic that now carries the key.
	MovedTo string `json:"moved_to,omitempty"`
	// Feed, in a resync on Kafka, is the main topic of the feed that wrote the record.
	Feed string `json:"feed,omitempty"`

	EntityType    string `json:"entity_type,omitempty"`
	EntityID      string `json:"entity_id,omitempty"`
	Owner         string `json:"-"`
	PreviousOwner string `json:"-"`
	// FencingToken is that of Owner's grant, or 0 if there is no owner.
	FencingToken uint64 `json:"-"`
	Reason       Reason `json:"reason,omitempty"`
	// Candidate is the name that joined or left the entity's queue or the
	// type's pool, or that a handover is meant for.
	Candidate string `json:"candidate,omitempty"`
	Share

	// Name is the member or worker that changed.
	Name   string   `json:"name,omitempty"`
	Status Liveness `json:"status,omitempty"`
	Voter  bool     `json:"-"`

	Revision uint64 `json:"revision"`
	// Index numbers the events of one revision, from 0.
	Index int       `json:"index"`
	Time  time.Time `json:"time,omitzero"`

	// Resync marks an event that restates the state at Revision: in a resync on
	// Kafka, or at the start of a watch.
	Resync bool `json:"resync,omitempty"`
	// Last marks, in a watch, the final event of its revision.
	Last bool `json:"last,omitempty"`
}

// Entity returns the entity that the event is about.
func (e Event) Entity() EntityID { return EntityID{Type: e.EntityType, ID: e.EntityID} }

// RecordKey returns the key of the event's Kafka record. The marks of a resync have none of their own.
func (e Event) RecordKey() string {
	switch {
	case e.Key != "":
		return e.Key
	case e.EntityType != "":
		return e.Entity().String()
	}
	return e.Name
}

type (
	plainEvent Event
	// wireEvent adds the fields that some types of event spell out even when they are empty.
	wireEvent struct {
		plainEvent
		wireValue
		Owner         *string `json:"owner,omitempty"`
		PreviousOwner *string `json:"previous_owner,omitempty"`
		FencingToken  *uint64 `json:"fencing_token,omitempty"`
		Voter         *bool   `json:"voter,omitempty"`
	}
)

// MarshalJSON implements [json.Marshaler]. Call it directly for a Kafka record:
// json.Marshal adds escapes that MaxRecordBytes does not allow for.
func (e Event) MarshalJSON() ([]byte, error) {
	w := wireEvent{plainEvent: plainEvent(e)}
	switch e.Type {
	case EventPut:
		w.wireValue = encodeValue(e.Value)
	case EventOwnerChanged:
		w.Owner, w.PreviousOwner, w.FencingToken = &e.Owner, &e.PreviousOwner, &e.FencingToken
	case EventOwnerReleasing:
		w.Owner, w.FencingToken = &e.Owner, &e.FencingToken
	case EventMemberChanged:
		w.Voter = &e.Voter
	}
	return marshal(w)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Event) UnmarshalJSON(data []byte) (err error) {
	var w wireEvent
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	*e = Event(w.plainEvent)
	e.Owner, e.PreviousOwner = orZero(w.Owner), orZero(w.PreviousOwner)
	e.FencingToken, e.Voter = orZero(w.FencingToken), orZero(w.Voter)
	e.Value, err = w.decode()
	return err
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Watch selects the events of a watch. It follows the keys under Prefix, unless
// one of Key, Ownership, EntityType and Owner is set.
type Watch struct {
	Prefix string
	// Key follows one key, and none that merely starts with it.
	Key string
	// Ownership follows every entity, member and worker.
	Ownership bool
	// EntityType follows the entities of one type.
	EntityType string
	// Owner follows the grants, handovers and losses of one member or worker, and the ends of its candidacies.
	Owner string
	// OwnersOnly narrows a watch of ownership to EventOwnerChanged and EventOwnerReleasing.
	OwnersOnly bool

	// AfterRevision resumes after that revision. Without it the watch starts now.
	AfterRevision *uint64
	// Cluster is the id of the cluster that AfterRevision comes from, and any other
	// is ErrCompacted. The default is the one that last answered the client.
	Cluster string
	// Initial first restates what is there now, in events marked Resync.
	Initial bool
}

// FollowsOwnership says whether the watch follows ownership, and not keys.
func (w Watch) FollowsOwnership() bool { return w.Ownership || w.EntityType != "" || w.Owner != "" }
