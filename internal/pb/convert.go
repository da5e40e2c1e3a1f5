package pb

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// AsError returns an error as the API reports it. One without a code leaves the outcome open.
func AsError(err error) *api.Error {
	if e, ok := errors.AsType[*api.Error](err); ok {
		return e
	}
	return api.ErrOutcomeUnknown.Errorf("%v", err)
}

// NewRefusal converts an error.
func NewRefusal(err error) *Refusal {
	e := AsError(err)
	return &Refusal{
		Code: string(e.Code), Message: strings.ToValidUTF8(e.Message, "?"),
		OldestRevision: e.OldestRevision, RetryAfter: int64(e.RetryAfter),
	}
}

// Err returns the refusal as an *api.Error, or nil if there is none.
func (r *Refusal) Err() error {
	if r == nil {
		return nil
	}
	return &api.Error{Code: api.Code(r.Code), Message: r.Message, OldestRevision: r.OldestRevision, RetryAfter: api.Duration(r.RetryAfter)}
}

// Deletion converts the result of a transaction that deletes one key.
func (r *Result) Deletion() api.DeleteResult {
	if len(r.Ops) == 1 && r.Ops[0].Found {
		return api.DeleteResult{Revision: r.Revision, Deleted: 1}
	}
	return api.DeleteResult{Revision: r.Revision}
}

// NewEntityRef converts an entity's name.
func NewEntityRef(id api.EntityID) *EntityRef { return &EntityRef{Type: id.Type, Id: id.ID} }

// API converts the entity's name back.
func (e *EntityRef) API() api.EntityID { return api.EntityID{Type: e.GetType(), ID: e.GetId()} }

// NewEntityResult converts an entity.
func NewEntityResult(e api.Entity) *EntityResult {
	return &EntityResult{
		Entity: NewEntityRef(e.EntityID), State: string(e.State), Owner: e.Owner, Token: e.FencingToken, Reason: string(e.Reason),
		Successor: e.Successor, Declared: e.Declared,
		Candidates: each(e.Candidates, func(c api.Candidate) *EntityResult_Candidate {
			return &EntityResult_Candidate{Name: c.Name, Status: string(c.Status)}
		}),
	}
}

// API converts the entity back.
func (e *EntityResult) API() api.Entity {
	return api.Entity{
		EntityID: e.GetEntity().API(), State: api.EntityState(e.GetState()), Owner: e.GetOwner(),
		FencingToken: e.GetToken(), Reason: api.Reason(e.GetReason()), Successor: e.GetSuccessor(), Declared: e.GetDeclared(),
		Candidates: each(e.GetCandidates(), func(c *EntityResult_Candidate) api.Candidate {
			return api.Candidate{Name: c.Name, Status: api.Liveness(c.Status)}
		}),
	}
}

// NewRoutes converts a route table.
func NewRoutes(routes api.Routes) []*Route {
	return each(routes, func(r api.Route) *Route { return &Route{Prefix: r.Prefix, Topic: r.Topic, Compact: r.Compact} })
}

// APIRoutes converts a route table back.
func APIRoutes(routes []*Route) api.Routes {
	return each(routes, func(r *Route) api.Route { return api.Route{Prefix: r.Prefix, Topic: r.Topic, Compact: r.Compact} })
}

// NewSettings converts the settings, or a change to them.
func NewSettings(s api.Settings) *Settings {
	return &Settings{
		ChangeLogBytes: s.ChangeLogBytes, ChangeLogMaxBytes: s.ChangeLogMaxBytes,
		HistoryBytes: s.HistoryBytes, QuotaBytes: s.QuotaBytes, MaxWorkerTtl: int64(s.MaxWorkerTTL),
	}
}

// API converts the settings back.
func (s *Settings) API() api.Settings {
	return api.Settings{
		ChangeLogBytes: s.GetChangeLogBytes(), ChangeLogMaxBytes: s.GetChangeLogMaxBytes(),
		HistoryBytes: s.GetHistoryBytes(), QuotaBytes: s.GetQuotaBytes(), MaxWorkerTTL: api.Duration(s.GetMaxWorkerTtl()),
	}
}

// NewCheckpoint converts a checkpoint.
func NewCheckpoint(c api.Checkpoint) *Checkpoint {
	return &Checkpoint{
		Cluster: c.Cluster, Epoch: c.Epoch, Revision: c.Revision, Time: c.Time.UnixNano(), Routes: NewRoutes(c.Routes),
		Topics: each(slices.Sorted(maps.Keys(c.Offsets)), func(name string) *Checkpoint_Topic {
			return &Checkpoint_Topic{Name: name, Offsets: slices.Clone(c.Offsets[name])}
		}),
		TopicIds: each(slices.Sorted(maps.Keys(c.TopicIDs)), func(name string) *Checkpoint_TopicID {
			return &Checkpoint_TopicID{Name: name, Id: c.TopicIDs[name]}
		}),
	}
}

// API converts the checkpoint back.
func (c *Checkpoint) API() api.Checkpoint {
	out := api.Checkpoint{
		Type: api.EventCheckpoint, Cluster: c.GetCluster(), Epoch: c.GetEpoch(), Revision: c.GetRevision(),
		Time: time.Unix(0, c.GetTime()).UTC(), Routes: APIRoutes(c.GetRoutes()),
		Offsets: api.Offsets{}, TopicIDs: map[string]string{},
	}
	for _, topic := range c.GetTopics() {
		out.Offsets[topic.Name] = slices.Clone(topic.Offsets)
	}
	for _, topic := range c.GetTopicIds() {
		out.TopicIDs[topic.Name] = topic.Id
	}
	return out
}

// NewLoggedEvent converts an ownership event, less its place in the change log.
func NewLoggedEvent(e api.Event) *LoggedEvent {
	return &LoggedEvent{
		Type: string(e.Type), EntityType: e.EntityType, EntityId: e.EntityID,
		Owner: e.Owner, PreviousOwner: e.PreviousOwner, Token: e.FencingToken, Reason: string(e.Reason),
		Candidate: e.Candidate, Name: e.Name, Status: string(e.Status), Voter: e.Voter,
		Weight: int64(e.Weight), Capacity: int64(e.Capacity),
	}
}

// API converts the event back.
func (e *LoggedEvent) API() api.Event {
	return api.Event{
		Type: api.EventType(e.Type), EntityType: e.EntityType, EntityID: e.EntityId,
		Owner: e.Owner, PreviousOwner: e.PreviousOwner, FencingToken: e.Token, Reason: api.Reason(e.Reason),
		Candidate: e.Candidate, Name: e.Name, Status: api.Liveness(e.Status), Voter: e.Voter,
		Share: api.Share{Weight: int(e.Weight), Capacity: int(e.Capacity)},
	}
}

// NewRenewal converts a renewal.
func NewRenewal(r api.Renewal) *Renewal {
	fence := func(g api.Grant) *Fence { return &Fence{Entity: NewEntityRef(g.EntityID), Token: g.FencingToken} }
	out := &Renewal{
		Changed: r.Changed, RenewInMs: r.RenewInMS, ValidForMs: r.ValidForMS,
		Listed: r.Owned != nil, Owned: each(r.Owned, fence), Releasing: each(r.Releasing, fence),
	}
	if c := r.Changes; c != nil {
		out.Changes = &Renewal_Changes{Owned: each(c.Owned, fence), Releasing: each(c.Releasing, fence), Lost: each(c.Lost, NewEntityRef)}
	}
	return out
}

// API converts the renewal back.
func (r *Renewal) API() api.Renewal {
	grant := func(f *Fence) api.Grant { return api.Grant{EntityID: f.Entity.API(), FencingToken: f.Token} }
	out := api.Renewal{Changed: r.GetChanged(), RenewInMS: r.GetRenewInMs(), ValidForMS: r.GetValidForMs()}
	if r.GetListed() {
		out.Owned, out.Releasing = each(r.Owned, grant), each(r.Releasing, grant)
	}
	if c := r.GetChanges(); c != nil {
		out.Changes = &api.GrantChanges{Owned: each(c.Owned, grant), Releasing: each(c.Releasing, grant), Lost: each(c.Lost, (*EntityRef).API)}
	}
	return out
}

// Command wraps an ownership command.
func (c *OwnershipCommand) Command() *Command {
	return &Command{Op: &Command_Ownership{Ownership: c}}
}

// each converts a slice. It never returns nil, which JSON would spell as null.
func each[From, To any](in []From, convert func(From) To) []To {
	out := make([]To, len(in))
	for i, v := range in {
		out[i] = convert(v)
	}
	return out
}
