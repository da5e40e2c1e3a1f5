package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	defaultTTL         = api.Duration(10 * time.Second)
	defaultRemoveAfter = api.Duration(24 * time.Hour)
)

var errNoLease = api.ErrInvalid.Errorf(`the body has no "lease"; give the one that POST /v1/workers returned`)

// workerRequest is an api.WorkerRequest in which a TTL of 0 is an error, and not the default.
type workerRequest struct {
	api.WorkerRequest
	TTL *api.Duration `json:"ttl"`
}

func openWorker(ctx context.Context, c *call) error {
	request, err := decode[workerRequest](c.body)
	if err != nil {
		return err
	}
	if request.TTL == nil {
		view, err := c.backend.Read(ctx)
		if err != nil {
			return err
		}
		request.TTL = new(min(defaultTTL, view.Settings().MaxWorkerTTL))
	}
	ttl, removeAfter := *request.TTL, *cmp.Or(request.RemoveAfter, new(defaultRemoveAfter))
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_OpenWorker{
		OpenWorker: &pb.OpenWorker{Name: request.Name, Lease: rand.Text(), Ttl: int64(ttl), RemoveAfter: int64(removeAfter)},
	}}
	if c.token != nil {
		cmd.GetOpenWorker().Opener, c.actsFor = c.token.Name, request.Name
	}
	result, err := c.write(ctx, cmd.Command())
	if err != nil {
		return err
	}
	// A repeated request gets the lease of its first attempt.
	return reply(c, api.Lease{Name: request.Name, ID: result.Lease, TTL: ttl})
}

func renew(ctx context.Context, c *call) error {
	request, err := decode[api.RenewRequest](c.body)
	if err != nil {
		return err
	}
	if request.Lease == "" {
		return errNoLease
	}
	renewal, err := c.backend.Renew(ctx, c.path.name, request)
	if err != nil {
		return err
	}
	return reply(c, renewal)
}

func stopLease(ctx context.Context, c *call) error {
	request, err := decode[api.Stop](c.body)
	if err != nil {
		return err
	}
	if request.Lease == "" {
		return errNoLease
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopLease{StopLease: &pb.LeaseRef{Name: c.path.name, Lease: request.Lease}}}
	return c.commit(ctx, cmd.Command())
}

func removeWorker(ctx context.Context, c *call) error {
	lease, err := c.lease()
	if err != nil {
		return err
	}
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveWorker{RemoveWorker: &pb.RemoveWorker{Name: c.path.name, Lease: lease}}}
	return c.commit(ctx, cmd.Command())
}

func getWorker(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	worker, found := view.Ownership().Worker(c.path.name)
	if !found {
		return api.ErrNotFound.Errorf("no worker is named %.100q", c.path.name)
	}
	return reply(c, worker)
}

func listWorkers(ctx context.Context, c *call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	first, more := page(view.Ownership().Workers(c.query.Get("after")), limit, func(w api.Worker) int { return len(w.Name) })
	return reply(c, api.WorkerList{Revision: view.Revision(), Workers: first, More: more})
}
