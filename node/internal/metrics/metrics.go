// Package metrics keeps one node's Prometheus metrics, in a registry of its own.
// Nearly all are read from the node's state when it is scraped, so a write pays
// for one histogram and one counter.
//
// Of Tenure's packages it imports api, fsm, ownership, fleet and internal/pb.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// Metrics serves the metrics, and is safe for concurrent use.
type Metrics struct {
	http.Handler

	writeSeconds   prometheus.Histogram
	writes         *prometheus.CounterVec
	applied        prometheus.Counter
	requestSeconds *prometheus.HistogramVec
	requestErrors  *prometheus.CounterVec
	ownerChanges   *prometheus.CounterVec
}

const maxScrapes = 4

// New returns metrics that call sample at each scrape.
func New(sample func() Sample) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), sampler(sample))
	add := promauto.With(registry)
	counter := func(name, help, label string, expected ...string) *prometheus.CounterVec {
		vec := add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range expected {
			vec.WithLabelValues(value) // A series that appears with its first count shows no increase.
		}
		return vec
	}
	buckets := prometheus.ExponentialBuckets(0.0005, 2, 15)
	m := &Metrics{
		Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}),
		writeSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "tenure_write_seconds", Help: "Time until a write, or a batch of them, that came to this node had its result.", Buckets: buckets,
		}),
		writes: counter("tenure_writes_total", "Writes that came to this node, by result: ok, or an error's code.", "result",
			string(api.ErrNoLeader), string(api.ErrOutcomeUnknown), string(api.ErrQuotaExceeded)),
		requestSeconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tenure_http_request_seconds", Help: "Time to answer a request, other than a watch.", Buckets: buckets,
		}, []string{"method", "route"}),
		requestErrors: counter("tenure_http_errors_total", "Requests that were answered with an error.", "code", string(api.ErrOverloaded)),
		ownerChanges: counter("tenure_owner_changes_total", "Changes of owner in the whole cluster since this node was ready.", "reason",
			string(api.ReasonUnreachable)),
	}
	m.applied = m.writes.WithLabelValues("ok")
	return m
}

// Wrote records writes that were made together.
func (m *Metrics) Wrote(results []*pb.Result, took time.Duration) {
	m.writeSeconds.Observe(took.Seconds())
	for _, result := range results {
		if result.Refusal == nil {
			m.applied.Inc()
		} else {
			m.writes.WithLabelValues(result.Refusal.Code).Inc()
		}
	}
}

// Served records a request by its route's pattern, so that callers cannot make up labels.
func (m *Metrics) Served(method, route string, took time.Duration) {
	m.requestSeconds.WithLabelValues(method, route).Observe(took.Seconds())
}

// Refused records a request that ended in an error.
func (m *Metrics) Refused(code api.Code) { m.requestErrors.WithLabelValues(string(code)).Inc() }

// CountOwnerChanges follows the change log from a revision until ctx ends. It misses changes that leave the log within a second.
func (m *Metrics) CountOwnerChanges(ctx context.Context, counted uint64, newest func() *fsm.View) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		view := newest()
		revisions, _ := view.Watched(api.Watch{Ownership: true, OwnersOnly: true}, max(counted, view.Oldest())) // It fails only below Oldest.
		for events := range revisions {
			for i := range events {
				if e := &events[i]; e.Type == api.EventOwnerChanged {
					m.ownerChanges.WithLabelValues(string(e.Reason)).Inc()
				}
			}
		}
		counted = view.Revision()
	}
}
