package client

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/holder"
)

// WorkerConfig describes a worker.
type WorkerConfig struct {
	// Name must not be that of a member, or of a worker whose lease still runs.
	Name string
	// TTL is how long the worker's entities wait for it after it falls silent.
	// The default is 10s. Below 3s, an election in the cluster may interrupt its work.
	TTL time.Duration
	// RemoveAfter is how long the worker may stay unreachable before it is
	// removed. The default is 24h, and a negative duration is never.
	RemoveAfter time.Duration
	// Grace is added to the time that work has to stop, when the lease cannot be
	// renewed: a tenth of the TTL. It comes out of the time for which the worker
	// rides out an outage, and is at most half of the TTL.
	Grace time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Worker is a process outside the cluster that can own entities. It keeps one
// lease, however many it owns. It is safe for concurrent use.
type Worker struct {
	lease  api.Lease
	holder *holder.Holder
}

// OpenWorker starts a worker, which renews its lease until it is closed. ctx
// bounds only the start. A name that is in use is [api.ErrConflict]; after a
// crash, the error's RetryAfter says when the old lease will have run out.
func (c *Client) OpenWorker(ctx context.Context, cfg WorkerConfig) (*Worker, error) {
	if cfg.Grace < 0 || cfg.Grace > cmp.Or(cfg.TTL, 10*time.Second)/2 {
		return nil, api.ErrInvalid.Errorf("the grace %v is out of range; choose up to half of the TTL", cfg.Grace)
	}
	request := api.WorkerRequest{Name: cfg.Name, TTL: api.Duration(cfg.TTL)}
	if cfg.RemoveAfter != 0 {
		request.RemoveAfter = new(api.Duration(max(cfg.RemoveAfter, 0)))
	}
	lease, err := c.OpenLease(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Worker{lease: lease, holder: holder.Start(holder.Config{
		Backend: workerBackend{c},
		Name:    lease.Name,
		Open:    func(context.Context) (api.Lease, error) { return lease, nil },
		Grace:   cfg.Grace,
		Logger:  cfg.Logger,
	})}, nil
}

// workerBackend is the client, as a holder needs it.
type workerBackend struct{ *Client }

func (b workerBackend) Pool(ctx context.Context, entityType string) (api.Pool, error) {
	return b.Client.Pool(ctx, entityType)
}

// Lease returns the worker's lease. Its id ties a key to the worker: see [WithLease].
func (w *Worker) Lease() api.Lease { return w.lease }

// RegisterCandidate puts the worker at the end of the entity's queue, until it
// withdraws or its process ends. It returns after the commit, and waits while
// the cluster has no leader. A second registration is [api.ErrAlreadyRegistered].
func (w *Worker) RegisterCandidate(ctx context.Context, entity api.EntityID) (api.CandidateRegistration, error) {
	return w.holder.RegisterCandidate(ctx, entity)
}

// RegisterListener calls hear with the present state of each entity of the
// type, and then with every change in order, one call at a time. The worker
// need not be a candidate. ctx bounds only the wait for the present state.
//
// A listener that is slow or panics harms no other. A handover waits up to a
// second for it to return from hearing of the loss.
func (w *Worker) RegisterListener(ctx context.Context, entityType string, hear func(api.OwnershipChange)) (api.ListenerRegistration, error) {
	return w.holder.RegisterListener(ctx, entityType, hear)
}

// OwnershipState returns who owns the entity, or [api.ErrNotFound] if it has no
// candidates. An owner in jeopardy gets its answer without asking the cluster.
func (w *Worker) OwnershipState(ctx context.Context, entity api.EntityID) (api.Ownership, error) {
	return w.holder.OwnershipState(ctx, entity)
}

// IsCandidateRegistered reports whether the worker is in the entity's queue.
func (w *Worker) IsCandidateRegistered(ctx context.Context, entity api.EntityID) (bool, error) {
	return w.holder.IsCandidateRegistered(ctx, entity)
}

// RunWhileOwner calls work each time that the worker becomes the entity's
// owner, and ends work's context when the entity is lost, asked for or in
// jeopardy. Calls never overlap, and a handover waits for the call to return.
// Unless the process has called RegisterCandidate, it registers, and withdraws at
// the end. That also ends a candidacy that was made for the worker in another way.
//
// It returns what work does if that returns while its context is live, and
// otherwise runs until ctx or the worker ends. If somebody else withdraws the
// candidacy or deletes the entity, it ends the call and returns [api.ErrNotFound].
func (w *Worker) RunWhileOwner(ctx context.Context, entity api.EntityID, work api.OwnerFunc) error {
	return w.holder.RunWhileOwner(ctx, entity, work)
}

// RunPool puts the worker in the type's pool, and calls work for each entity of the
// type that it owns, each on a goroutine of its own. A call's context ends as in
// RunWhileOwner. A call that fails is repeated after a pause, and one that returns
// nil is not, until the entity is granted anew. [api.ErrDecline] passes the entity on.
//
// It runs until ctx ends or the worker does. Then it ends the calls, leaves the
// pool, and returns the cause once the calls have returned. If somebody else takes
// it out of the pool, the cause is [api.ErrNotFound].
func (w *Worker) RunPool(ctx context.Context, entityType string, share api.Share, work api.PoolFunc) error {
	return w.holder.RunPool(ctx, entityType, share, work)
}

// Done is closed once the worker can own nothing more: it was closed, or its
// lease was taken away. Being cut off from the cluster does not end it, unless
// the lease lapses with keys on it.
func (w *Worker) Done() <-chan struct{} { return w.holder.Done() }

// Err returns an [api.ErrLeaseLost] if the lease was taken away, and otherwise
// nil. To go on after that, open a new worker.
func (w *Worker) Err() error { return w.holder.Err() }

// Close ends the owned work, waits for it, and ends the lease, so that the
// worker's entities move at once. If it fails, they move when the lease lapses.
func (w *Worker) Close(ctx context.Context) error { return w.holder.Stop(ctx) }
