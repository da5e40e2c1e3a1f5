// Package httpapi serves Tenure's HTTP API, as api/openapi.yaml describes it.
// It checks each request, turns it into a command or a read of one view, and
// leaves the rest to its [Backend].
//
// It imports api, fsm, ownership, metrics and internal/{jsoncheck,names,pb}, and
// knows nothing of Raft.
package httpapi

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/metrics"
)

// Backend is the node behind the API. Its errors are *api.Error.
type Backend interface {
	// WriteAll commits each command once, and returns a result or a refusal for each.
	WriteAll(context.Context, []*pb.Command) []*pb.Result
	// Read returns a view that holds every write acknowledged before the call.
	Read(context.Context) (*fsm.View, error)
	// View returns this node's newest view, however stale.
	View() *fsm.View
	Renew(ctx context.Context, name string, request api.RenewRequest) (api.Renewal, error)
	// Leave has a member hand over, leave the cluster and stop.
	Leave(ctx context.Context, name string) (revision uint64, err error)
	HasLeader() bool
	Status(context.Context) api.Status
	// Ready returns nil if the node is a member, has a leader and has caught up.
	Ready(context.Context) error
}

const (
	defaultTimeout = 5 * time.Second
	maxTimeout     = time.Minute

	// requestBudget bounds the memory of the requests in progress. Each counts
	// for its body and for requestOverhead.
	requestBudget   = 256 << 20
	requestOverhead = 32 << 10
	// These bound the requests that scan the state, and those that send all of it.
	maxScans = 32
	maxDumps = 16
)

// API is the handler of every route. It trusts its callers, unless it is [API.Guarded].
type API struct {
	backend Backend
	metrics *metrics.Metrics
	routes  []route
	isAdmin func(fsm.TokenDigest) bool // nil unless guarded

	budget, scans, dumps, strangers *semaphore.Weighted
	watches                         *atomic.Int64
	maxWatches                      int
	// streams ends when the node begins to stop, and every stream with it.
	streams context.Context
}

// New returns the API of a node. Watches and snapshots end when streams does.
func New(streams context.Context, backend Backend, metrics *metrics.Metrics, maxWatches int) *API {
	a := &API{
		backend: backend, streams: streams, metrics: metrics, watches: new(atomic.Int64), maxWatches: maxWatches,
		budget: semaphore.NewWeighted(requestBudget), scans: semaphore.NewWeighted(maxScans),
		dumps: semaphore.NewWeighted(maxDumps), strangers: semaphore.NewWeighted(maxStrangers),
	}
	a.routes = a.table()
	return a
}

// Watches returns the number of open watches.
func (a *API) Watches() int { return int(a.watches.Load()) }

// NewServer returns a server for a handler, with bounds against slow clients.
func NewServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    32 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      maxTimeout + 30*time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(&serverLog{log: logger}, "", 0),
	}
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	c := &call{w: w, r: r, backend: a.backend}
	c.setRevision(a.backend.View().Revision())
	if err := a.serve(c); err != nil {
		a.metrics.Refused(asError(err).Code)
		c.fail(err)
	}
}

func (a *API) serve(c *call) error {
	route, err := a.match(c)
	if err != nil {
		return err
	}
	timeout, err := parseTimeout(c.r.Header.Get(api.HeaderTimeout))
	if err != nil {
		return err
	}
	if a.isAdmin != nil && !route.needs.public {
		if c.caller, err = a.identify(c.r, timeout); err != nil {
			return err
		}
	}
	if err := c.parseQuery(route.query); err != nil {
		return err
	}
	if err := c.authorize(route.needs); err != nil {
		return err
	}
	if c.r.ContentLength > route.maxBody {
		return bodyTooLarge(route.maxBody)
	}
	if !route.vital {
		weight := requestOverhead + c.r.ContentLength
		if c.r.ContentLength < 0 {
			weight = requestOverhead + route.maxBody
		}
		if !a.budget.TryAcquire(weight) {
			return overloaded("this node has too many requests in progress")
		}
		defer a.budget.Release(weight)
	}
	if err := c.readBody(route.maxBody); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), timeout)
	defer cancel()
	began := time.Now()
	if err = route.handle(ctx, c); route.path != watchPath {
		a.metrics.Served(route.method, route.path, time.Since(began))
	}
	return err
}

type handler func(context.Context, *call) error

// inTurn has a handler wait for one of a few slots.
func inTurn(slots *semaphore.Weighted, handle handler) handler {
	return func(ctx context.Context, c *call) error {
		if slots.Acquire(ctx, 1) != nil {
			return overloaded("this node is busy with other large reads")
		}
		defer slots.Release(1)
		return handle(ctx, c)
	}
}

func overloaded(cause string) error {
	err := api.ErrOverloaded.Errorf("%s; try again shortly, or try another node", cause)
	err.RetryAfter = api.Duration(time.Second)
	return err
}

func parseTimeout(header string) (time.Duration, error) {
	if header == "" {
		return defaultTimeout, nil
	}
	timeout, err := time.ParseDuration(header)
	if err != nil || timeout <= 0 {
		return 0, api.ErrInvalid.Errorf("%s is %q; give a positive duration such as \"2s\"", api.HeaderTimeout, header)
	}
	return min(timeout, maxTimeout), nil
}

func formatRevision(revision uint64) string { return strconv.FormatUint(revision, 10) }
