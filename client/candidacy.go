package client

import (
	"cmp"
	"context"
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/holder"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// AddCandidate puts a member or a worker at the end of an entity's queue, unless it is in it.
func (c *Client) AddCandidate(ctx context.Context, candidacy api.Candidacy) (api.Entity, error) {
	request := &pb.Batch_Request{Register: newCandidacy(candidacy)}
	request.Register.Terse = holder.PendingWriteOf(ctx) != nil // A holder learns of grants from its renewals alone.
	return c.changeEntity(ctx, request, checkCandidacy(candidacy), func(before earlier) (api.Entity, error) {
		return call[api.Entity](ctx, c, candidacyRequest(http.MethodPut, candidacy).flag("ephemeral", candidacy.Ephemeral).after(before))
	})
}

// RemoveCandidate takes a member or a worker out of an entity's queue. If it
// owns the entity, that is handed over, even if it stays a candidate through the
// type's pool. One that is only in the pool, and does not own it, is [api.ErrConflict].
func (c *Client) RemoveCandidate(ctx context.Context, candidacy api.Candidacy) (api.Entity, error) {
	request := &pb.Batch_Request{Withdraw: newCandidacy(candidacy)}
	return c.changeEntity(ctx, request, checkCandidacy(candidacy), func(before earlier) (api.Entity, error) {
		return call[api.Entity](ctx, c, candidacyRequest(http.MethodDelete, candidacy).after(before))
	})
}

// Release confirms a handover: the holder has stopped acting on the entity.
func (c *Client) Release(ctx context.Context, entity api.EntityID, release api.Release) error {
	request := &pb.Batch_Request{Release: &pb.Release{Entity: pb.NewEntityRef(entity), Lease: release.Lease, Token: release.FencingToken}}
	_, err := c.changeEntity(ctx, request, cmp.Or(names.CheckEntity(entity), names.CheckLease(release.Lease)), func(before earlier) (api.Entity, error) {
		r := newWrite(http.MethodPost, entityRoute+"/release", entity.Type, entity.ID)
		return api.Entity{}, c.command(ctx, withJSON(r, release).after(before))
	})
	return err
}

// Decline passes an entity that the lease holds on to another candidate, by a handover: see [api.ErrDecline].
func (c *Client) Decline(ctx context.Context, entity api.EntityID, grant api.Release) error {
	return c.command(ctx, withJSON(newWrite(http.MethodPost, entityRoute+"/decline", entity.Type, entity.ID), grant))
}

func checkCandidacy(c api.Candidacy) error {
	err := cmp.Or(names.CheckEntity(c.Entity), names.Check(c.Name))
	if err == nil && c.Lease != "" {
		return names.CheckLease(c.Lease)
	}
	return err
}

func newCandidacy(c api.Candidacy) *pb.Candidacy {
	return &pb.Candidacy{Entity: pb.NewEntityRef(c.Entity), Name: c.Name, Lease: c.Lease, Ephemeral: c.Ephemeral}
}

func candidacyRequest(method string, c api.Candidacy) *request {
	return newWrite(method, entityRoute+"/candidates/{}", c.Entity.Type, c.Entity.ID, c.Name).param("lease", c.Lease)
}

// changeEntity makes a request in a batch, or else alone. One with a flaw would spoil the batch,
// and the repeat of a holder's write that is in doubt has an id already, so those go alone.
func (c *Client) changeEntity(ctx context.Context, request *pb.Batch_Request, flaw error, alone func(earlier) (api.Entity, error)) (api.Entity, error) {
	if doubt := holder.PendingWriteOf(ctx); flaw != nil || doubt != nil && doubt.RequestID != "" {
		return alone(earlier{})
	}
	return shareRequest(ctx, &c.candidacies, request, proto.Size(request), func(result *pb.Result) (api.Entity, error) { return result.Entity.API(), nil }, alone)
}
