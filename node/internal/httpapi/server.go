// Package httpapi serves Tenure's HTTP API, as api/openapi.yaml describes it. It
// decodes each request, calls package service, and encodes the reply. Who may do
// what, and what a request may cost, is the service's to say.
package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/metrics"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	defaultTimeout = 5 * time.Second
	maxTimeout     = time.Minute
)

// API is the handler of every route.
type API struct {
	service *service.Service
	metrics *metrics.Metrics
	routes  []route
	events  service.Encodings[eventKey]
	// streams ends when the node begins to stop, and every stream with it.
	streams context.Context
}

// New returns the API of a node. Watches and snapshots end when streams does.
func New(streams context.Context, service *service.Service, metrics *metrics.Metrics) *API {
	return &API{service: service, streams: streams, metrics: metrics, routes: table()}
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, func(ctx context.Context) (service.Caller, error) {
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			secret = ""
		}
		return a.service.Authenticate(ctx, strings.TrimSpace(secret))
	})
}

type authenticator func(context.Context) (service.Caller, error)

func (a *API) serve(w http.ResponseWriter, r *http.Request, authenticate authenticator) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	c := &call{API: a, w: w, r: r, request: a.service.Begin(service.Caller{})}
	defer func() { c.request.Release() }()
	c.setPosition(a.service.Position())
	if err := c.handle(authenticate); err != nil {
		a.metrics.Refused(pb.AsError(err).Code)
		c.sendError(pb.AsError(err))
	}
}

func (c *call) handle(authenticate authenticator) error {
	route, err := c.match()
	if err != nil {
		return err
	}
	timeout := c.timeout()
	if !route.anonymous {
		ctx, cancel := context.WithTimeout(c.r.Context(), timeout)
		caller, err := authenticate(ctx)
		if cancel(); err != nil {
			return err
		}
		c.request = c.service.Begin(caller)
	}
	c.request.Cluster = c.r.Header.Get(api.HeaderCluster)
	if c.parseQuery(route.query); c.err != nil {
		return c.err
	}
	if err := c.readBody(route.maxBody); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), timeout)
	defer cancel()
	began := time.Now()
	if err = route.handle(ctx, c); route.path != watchPath {
		c.metrics.Served(route.method, route.path, time.Since(began))
	}
	return err
}

func (c *call) timeout() time.Duration {
	header := c.r.Header.Get(api.HeaderTimeout)
	timeout, err := time.ParseDuration(header)
	if err != nil || timeout <= 0 {
		c.require(header == "", "%s is %.100q; give a positive duration such as \"2s\"", api.HeaderTimeout, header)
		return defaultTimeout
	}
	return min(timeout, maxTimeout)
}
