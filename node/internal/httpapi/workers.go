package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	defaultTTL         = api.Duration(10 * time.Second)
	defaultRemoveAfter = api.Duration(24 * time.Hour)

	noLease = `the body has no "lease"; give the one that POST /v1/workers returned`
)

// workerRequest is an api.WorkerRequest in which a TTL of 0 is an error, and not the default.
type workerRequest struct {
	api.WorkerRequest
	TTL *api.Duration `json:"ttl"`
}

func openWorker(ctx context.Context, c *call) error {
	request := decode[workerRequest](c)
	if request.TTL == nil {
		view, err := c.read(ctx, service.WorkerDefaults)
		if err != nil {
			return err
		}
		request.TTL = new(min(defaultTTL, view.Settings().MaxWorkerTTL))
	}
	ttl, removeAfter := *request.TTL, *cmp.Or(request.RemoveAfter, new(defaultRemoveAfter))
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_OpenWorker{
		OpenWorker: &pb.OpenWorker{Name: request.Name, Lease: rand.Text(), Ttl: int64(ttl), RemoveAfter: int64(removeAfter)},
	}}
	// A repeated request gets the lease of its first attempt.
	return change(ctx, c, cmd.Command(), func(r *pb.Result) api.Lease { return api.Lease{Name: request.Name, ID: r.Lease, TTL: ttl} })
}

func renew(ctx context.Context, c *call) error {
	request := decode[api.RenewRequest](c)
	if c.require(request.Lease != "", noLease); c.err != nil {
		return c.err
	}
	renewal, err := c.request.Renew(ctx, c.path.name, request)
	if err != nil {
		return err
	}
	return reply(c, renewal)
}

func stopLease(ctx context.Context, c *call) error {
	request := decode[api.Stop](c)
	c.require(request.Lease != "", noLease)
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopLease{StopLease: &pb.LeaseRef{Name: c.path.name, Lease: request.Lease}}}
	return c.commit(ctx, cmd.Command())
}

func removeWorker(ctx context.Context, c *call) error {
	cmd := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveWorker{RemoveWorker: &pb.RemoveWorker{Name: c.path.name, Lease: c.lease()}}}
	return c.commit(ctx, cmd.Command())
}

func getWorker(ctx context.Context, c *call) error {
	return show(ctx, c, service.Entity(""), func(view *fsm.View) (api.Worker, error) {
		worker, found := view.Ownership().Worker(c.path.name)
		if !found {
			return worker, api.ErrNotFound.Errorf("no worker is named %.100q", c.path.name)
		}
		return worker, nil
	})
}

func listWorkers(ctx context.Context, c *call) error {
	limit := c.limit()
	return show(ctx, c, service.Entities(""), func(view *fsm.View) (api.WorkerList, error) {
		first, more, err := service.Page(ctx, c.request, view.Ownership().Workers(c.query.Get("after")), limit, func(w api.Worker) int { return len(w.Name) })
		return api.WorkerList{Revision: view.Revision(), Workers: first, More: more}, err
	})
}
