package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/reports"
)

const (
	// reportGap is the least time between two reports of changes, however busy the prefix is.
	reportGap = time.Second
	// lastReportTimeout is how long Close waits to say that the gateway has stopped.
	lastReportTimeout = 2 * time.Second
)

// Outcome is what a gateway has made of its mirror's views.
type Outcome struct {
	// Applied is the revision of the newest view that it has taken, or 0.
	Applied uint64
	// Err is what is failing, and Failed the revision of the view that it is about, if any.
	Err    error
	Failed uint64
}

// Report sets what a mirror with [Config.ManualReport] says of its gateway. It
// never waits, and causes no traffic unless it brings news.
func (m *Mirror) Report(outcome Outcome) {
	if r := m.reporter; r != nil {
		r.outcome.Store(&outcome)
		signal(r.wake)
	}
}

// taken notes that the gateway has a view, unless it says so itself.
func (m *Mirror) taken(view *View) {
	if !m.config.ManualReport {
		m.Report(Outcome{Applied: view.revision})
	}
}

// noteChange is called before a view whose keys were touched is shown.
func (m *Mirror) noteChange(revision uint64) {
	if m.reporter != nil {
		m.reporter.changed.Store(revision)
	}
}

// reporter tells the cluster, through Kafka, how far a named mirror's gateway
// is. The nodes know which revisions changed its keys, so others' changes need no report.
type reporter struct {
	mirror   *Mirror
	instance string
	wake     chan struct{}
	outcome  atomic.Pointer[Outcome]
	// changed is the revision of the last view whose keys were touched. It is stored before that view is.
	changed atomic.Uint64
	// rerouted is the revision of the first view under the present routes. The nodes wait to hear of that one too.
	rerouted atomic.Uint64

	// client is nil between sessions.
	client *kafka.Client
	topic  reports.Topic
}

func newReporter(m *Mirror) *reporter {
	r := &reporter{mirror: m, instance: rand.Text()[:12], wake: make(chan struct{}, 1)}
	r.outcome.Store(new(Outcome))
	return r
}

// current returns the report that is true now.
func (r *reporter) current() api.GatewayReport {
	outcome, s := r.outcome.Load(), r.mirror.state.Load()
	report := api.GatewayReport{
		Instance: r.instance, Cluster: s.Cluster, Prefixes: r.mirror.keys.prefixes,
		Revision: s.view.revision, AppliedRevision: outcome.Applied,
	}
	if outcome.Err != nil {
		report.FailedRevision = outcome.Failed
	} else if outcome.Applied >= r.changed.Load() {
		report.AppliedRevision = s.view.revision
	}
	if err := errors.Join(outcome.Err, s.err); err != nil {
		report.Error = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	return report
}

// isNews reports whether a report could change what the nodes make of the last one.
func (r *reporter) isNews(report, sent api.GatewayReport) bool {
	changed := max(r.changed.Load(), r.rerouted.Load())
	return report.Error != sent.Error || report.Cluster != sent.Cluster ||
		min(report.AppliedRevision, changed) != min(sent.AppliedRevision, changed) ||
		min(report.FailedRevision, changed) != min(sent.FailedRevision, changed)
}

// run reports until ctx ends, and then once more.
func (r *reporter) run(ctx context.Context) {
	connected, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	context.AfterFunc(ctx, func() { time.AfterFunc(lastReportTimeout, cut) })
	defer r.disconnect()

	var sent api.GatewayReport
	var failing bool
	logger, retry := r.mirror.config.Logger, backoff.Backoff{Min: 250 * time.Millisecond, Max: api.GatewayReportInterval}
	for ctx.Err() == nil {
		report := r.current()
		if err := r.send(connected, report); err != nil {
			if !failing && ctx.Err() == nil {
				logger.Warn("cannot report to the cluster; the mirror goes on without", "err", err)
			}
			failing = true
			retry.Sleep(ctx)
			continue
		}
		if failing {
			logger.Info("reporting to the cluster")
		}
		retry.Reset()
		sent, failing = report, false
		r.awaitNews(ctx, sent)
	}
	if sent.Instance != "" {
		last := r.current()
		last.Stopped = true
		_ = r.send(connected, last) // Without it the gateway is listed as silent for a while.
	}
}

// awaitNews returns when another report is due.
func (r *reporter) awaitNews(ctx context.Context, sent api.GatewayReport) {
	ctx, cancel := context.WithTimeout(ctx, api.GatewayReportInterval)
	defer cancel()
	for ctxtime.Sleep(ctx, reportGap); ctx.Err() == nil && !r.isNews(r.current(), sent); {
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
	}
}

func (r *reporter) send(ctx context.Context, report api.GatewayReport) error {
	main := r.mirror.topic()
	err := reports.CheckRoutes(main, r.mirror.state.Load().Routes)
	if err == nil && r.client == nil {
		err = r.connect(ctx, main)
	}
	if err == nil {
		err = r.topic.Write(r.client, reports.Encode(r.mirror.config.Name, report))
	}
	if err != nil {
		r.disconnect()
	}
	if errors.Is(err, kafka.ErrForbidden) {
		return fmt.Errorf("%w; allow this Kafka user to Write the topic %s", err, api.GatewaysTopic(main))
	}
	return err
}

func (r *reporter) connect(ctx context.Context, main string) (err error) {
	if r.client, err = r.mirror.connector.Connect(ctx); err != nil {
		return err
	}
	if r.topic, err = reports.Find(r.client, main); err != nil {
		return err
	}
	// Whoever lets a mirror write to a topic that it may not read has said what the topic is for.
	if err := r.topic.CheckClaimed(r.client); !errors.Is(err, kafka.ErrForbidden) {
		return err
	}
	return nil
}

func (r *reporter) disconnect() {
	if r.client != nil {
		r.client.Close()
		r.client = nil
	}
}
