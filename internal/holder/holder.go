// Package holder is the holder's side of a lease, the same for an embedded
// member and a remote worker. It renews the lease, keeps a view of the grants
// made to it, and runs and stops the code that acts on them.
//
// One rule keeps two owners apart: code acts on an entity only while a renewal
// has listed the grant and the lease is valid on this process's clock. Watches
// name a holder but not its lease, so they may end a grant and never begin one.
//
// It imports only api and internal/backoff.
package holder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
)

// Backend is the cluster, as a holder needs it. Every call returns once its
// context ends, and a write honours the [PendingWrite] that is attached to that.
type Backend interface {
	Watch(ctx context.Context, watch api.Watch) iter.Seq2[[]api.Event, error]
	Entity(ctx context.Context, id api.EntityID) (api.Entity, error)
	Pool(ctx context.Context, entityType string) (api.Pool, error)
	// AddCandidate need not return the entity.
	AddCandidate(ctx context.Context, c api.Candidacy) (api.Entity, error)
	RemoveCandidate(ctx context.Context, c api.Candidacy) (api.Entity, error)
	JoinPool(ctx context.Context, c api.PoolCandidacy) error
	LeavePool(ctx context.Context, c api.PoolCandidacy) error
	Release(ctx context.Context, id api.EntityID, release api.Release) error
	Decline(ctx context.Context, id api.EntityID, grant api.Release) error
	RenewLease(ctx context.Context, name string, request api.RenewRequest) (api.Renewal, error)
	StopLease(ctx context.Context, name, lease string) error
}

// Config configures a Holder.
type Config struct {
	Backend Backend
	// Name is that of the member or worker.
	Name string
	// Open obtains the lease. It is called once, in the background, and may
	// block until its context ends.
	Open func(ctx context.Context) (api.Lease, error)
	// Grace is how much earlier than it must the holder goes into jeopardy, so that its work has time to stop.
	Grace time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Holder holds one lease. Its methods are safe for concurrent use.
type Holder struct {
	backend Backend
	name    string
	grace   time.Duration
	log     *slog.Logger

	// live ends when the holder stops acting for good; its cause says why.
	live context.Context
	kill context.CancelCauseFunc
	// halt ends the renewals. They outlast live in a clean stop, so that the
	// lease covers work that is still winding down.
	halt       context.CancelFunc
	goroutines sync.WaitGroup

	ready      chan struct{} // closed by the first renewal
	prompts    signal        // asks for a renewal ahead of time
	suspicions signal        // wakes checkPlaces
	slots      chan struct{} // bounds the background writes in flight

	mu    sync.Mutex
	lease api.Lease // constant once ready is closed
	err   error
	view
	candidacies map[api.EntityID]*candidacy
	tasks       map[api.EntityID]*task
	pools       map[string]*pool // by type
}

// maxBackgroundWrites is enough for the cluster to commit them in groups.
const maxBackgroundWrites = 256

// Start returns a holder that opens its lease and then keeps it. Call Stop to end it.
func Start(cfg Config) *Holder {
	h := &Holder{
		backend:     cfg.Backend,
		name:        cfg.Name,
		grace:       cfg.Grace,
		log:         cmp.Or(cfg.Logger, slog.Default()),
		ready:       make(chan struct{}),
		prompts:     newSignal(),
		suspicions:  newSignal(),
		slots:       make(chan struct{}, maxBackgroundWrites),
		view:        newView(),
		candidacies: map[api.EntityID]*candidacy{},
		tasks:       map[api.EntityID]*task{},
		pools:       map[string]*pool{},
	}
	h.live, h.kill = context.WithCancelCause(context.Background())
	ctx, halt := context.WithCancel(context.Background())
	h.halt = halt
	h.goroutines.Go(func() { h.hold(ctx, cfg.Open) })
	return h
}

func (h *Holder) hold(ctx context.Context, open func(context.Context) (api.Lease, error)) {
	lease, err := open(ctx)
	if err != nil {
		h.end(err)
		return
	}
	h.mu.Lock()
	h.lease = lease
	h.mu.Unlock()

	h.goroutines.Go(h.watchGrants)
	h.goroutines.Go(h.checkPlaces)
	if err := h.keepRenewing(ctx); err != nil {
		h.end(err)
		// The cluster keeps a lost lease's entities back until it hears that they are free.
		if h.awaitIdle(ctx) == nil {
			if err := h.stopLease(ctx); err != nil && ctx.Err() == nil {
				h.log.Warn("could not confirm the end of the lease", "error", err)
			}
		}
	}
}

// Ready is closed once the first renewal has been counted.
func (h *Holder) Ready() <-chan struct{} { return h.ready }

// Done is closed once the holder has stopped acting for good: by Stop, or for the reason that Err gives.
func (h *Holder) Done() <-chan struct{} { return h.live.Done() }

// Err returns the error of Open, or an [api.ErrLeaseLost]. It is nil while the
// holder runs, and after a Stop that came first.
func (h *Holder) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// Stop ends the owned work, waits for it, and then ends the lease, which moves
// its entities at once. If ctx ends first, they move when the lease lapses.
// Either way the holder's goroutines end, but for a listener that never returns.
func (h *Holder) Stop(ctx context.Context) error {
	h.end(nil)
	err := h.awaitIdle(ctx)
	h.halt()
	h.goroutines.Wait()
	if err == nil {
		err = h.stopLease(ctx)
	}
	if err != nil {
		return fmt.Errorf("the entities of %s will move only when its lease lapses: %w", h.name, err)
	}
	return nil
}

// end revokes every grant, for good. A nil err is a clean stop. Only the first call counts.
func (h *Holder) end(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.live.Err() != nil {
		return
	}
	h.err = err
	reason := api.ReasonRevoked
	if err == nil {
		reason, err = api.ReasonStopped, api.ErrLeaseLost.Errorf("%s has been closed", h.name)
	}
	h.kill(err)
	for _, g := range h.grants {
		h.revoke(g, reason)
	}
	if h.expiry != nil {
		h.expiry.Stop()
	}
}

// stopLease ends the lease, and so confirms that nothing acts under it. It
// tries for one TTL: by then a cluster that works has let the lease lapse.
func (h *Holder) stopLease(ctx context.Context) error {
	h.mu.Lock()
	lease := h.lease
	h.mu.Unlock()
	if lease.ID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(lease.TTL))
	defer cancel()
	err := retry(ctx, func() error { return h.backend.StopLease(ctx, h.name, lease.ID) })
	if errors.Is(err, api.ErrLeaseLost) || errors.Is(err, api.ErrNotFound) {
		return nil
	}
	return err
}

// spawn runs f in the background, unless the holder has ended. The caller
// holds h.mu, which orders it before the wait in Stop.
func (h *Holder) spawn(f func()) {
	if h.live.Err() == nil {
		h.goroutines.Go(f)
	}
}

// bind returns a context that also ends with the holder, and with its cause.
func (h *Holder) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if h.live.Err() != nil {
		cancel(context.Cause(h.live))
	}
	unbind := context.AfterFunc(h.live, func() { cancel(context.Cause(h.live)) })
	return ctx, func() {
		unbind()
		cancel(nil)
	}
}

func (h *Holder) ttl() time.Duration { return time.Duration(h.lease.TTL) }
