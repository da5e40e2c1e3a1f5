// Package mirror keeps a local copy of part of a Tenure store, fed from Kafka.
//
// A mirror starts from a snapshot, from its disk cache, or from a compacted
// topic. From then on it asks nothing of the cluster and joins no consumer
// group, so the cluster's load does not grow with the number of mirrors.
//
// It always shows the store as it was at some one revision, never goes back,
// and knows how stale it is. When Kafka or the cluster fails it goes on serving
// its last view, and catches up by itself.
//
// Of Tenure it imports api, client, and small helpers under internal.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// ErrClosed means that the mirror was closed, and will show no further view.
var ErrClosed = errors.New("the mirror is closed")

// cacheGrace is how long Open lets a view from the cache catch up before it returns.
const cacheGrace = 2 * time.Second

// Mirror is a local copy of the keys under a prefix. Its methods are safe for
// concurrent use, and reads take no lock.
type Mirror struct {
	config    Config
	keys      selection
	connector *kafka.Connector
	waiters   waiters
	// Only one goroutine stores to state: Open's, and then the follower's.
	state    atomic.Pointer[state]
	notifier *notifier // nil without OnChange
	cache    *cache    // nil without CacheFile
	reporter *reporter // nil without Name

	closed <-chan struct{}
	close  func() error
}

// state is all that a mirror knows at one moment. It never changes once stored.
type state struct {
	view *View
	origin
	// err is why the mirror is not following the feed.
	err error
	// superseded is closed once another state has been stored.
	superseded chan struct{}
}

// origin says where a view came from, and so how to go on from it.
type origin struct {
	Cluster string `json:"cluster"`
	// Topic is the feed's main topic.
	Topic string `json:"topic"`
	// AsOf is when the view was last known to be the newest.
	AsOf time.Time `json:"as_of"`
	// Routes is the table whose unpublished keys the view leaves out, or nil.
	Routes api.Routes `json:"routes"`

	// Offsets lie at or before the view's revision. They hold within Epoch, and
	// for the topics with these ids. Without an Epoch there are none.
	Epoch    string            `json:"epoch"`
	Offsets  api.Offsets       `json:"offsets"`
	TopicIDs map[string]string `json:"topic_ids"`
	// Passed gives, by partition, a later offset than Offsets that has no record
	// before it either: a commit marker lay between them, which may expire at no loss.
	Passed map[string]int64 `json:"passed,omitempty"`
	// progress is the sum of the offsets reached in the mirror's own partitions.
	progress int64
}

// Open loads a first view and starts to follow the feed. It tries the cache,
// then the cluster, then Kafka alone, and fails if none gives a view. While the
// cluster is merely busy with other snapshots, it waits for its turn. The
// context bounds Open only; the mirror runs until Close.
func Open(ctx context.Context, config Config) (*Mirror, error) {
	keys, err := newSelection(config)
	if err == nil {
		err = config.complete(keys)
	}
	if err != nil {
		return nil, err
	}
	m := &Mirror{config: config, keys: keys, connector: kafka.NewConnector(config.Kafka)}
	m.state.Store(&state{view: emptyView(), superseded: make(chan struct{})})
	if config.OnChange != nil {
		m.notifier = newNotifier()
	}
	if config.CacheFile != "" {
		m.cache = newCache(config, keys)
	}
	if config.Name != "" {
		m.reporter = newReporter(m)
	}
	cached, err := m.loadFirst(ctx)
	if err != nil {
		return nil, fmt.Errorf("mirror %s: %w", keys, err)
	}
	loaded := m.state.Load()
	m.noteChange(loaded.view.revision)

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	m.closed = running.Done()
	m.close = sync.OnceValue(func() error {
		stop()
		tasks.Wait()
		if m.cache == nil {
			return nil
		}
		return m.cache.save(m.state.Load())
	})
	tasks.Go(func() { m.follow(running) })
	if cached {
		// The cache may be behind what this gateway showed before it restarted.
		select {
		case <-loaded.superseded:
		case <-time.After(cacheGrace):
		case <-ctx.Done():
		}
	}
	if m.cache != nil {
		tasks.Go(func() { m.cache.run(running, m.state.Load) })
	}
	if m.notifier != nil {
		tasks.Go(func() { m.notifier.run(running, config.OnChange, m.taken) })
	}
	if m.reporter != nil {
		tasks.Go(func() { m.reporter.run(running) })
	}
	return m, nil
}

// View returns the newest view. Use one View for reads that must agree with each other.
func (m *Mirror) View() *View { return m.state.Load().view }

// Get is [View.Get] on the newest view.
func (m *Mirror) Get(key string) (api.Item, bool) { return m.View().Get(key) }

// List is [View.List] on the newest view.
func (m *Mirror) List(prefix string) iter.Seq[api.Item] { return m.View().List(prefix) }

// WaitFor returns a view at or after the revision. Given the revision of a
// write, it lets the caller read that write. While it waits the mirror reads
// every checkpoint, whatever its prefix: to hear of changes, use [Config.OnChange].
func (m *Mirror) WaitFor(ctx context.Context, revision uint64) (*View, error) {
	if view := m.View(); view.revision >= revision {
		return view, nil
	}
	m.waiters.enter()
	defer m.waiters.leave()
	for {
		s := m.state.Load()
		if s.view.revision >= revision {
			return s.view, nil
		}
		select {
		case <-s.superseded:
		case <-m.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, fmt.Errorf("the mirror is at revision %d, not yet %d: %w", s.view.revision, revision, errors.Join(ctx.Err(), s.err))
		}
	}
}

// Status says how current a mirror is.
type Status struct {
	Revision uint64
	// AsOf is when Revision was last known to be the newest, by the leader's
	// clock. It advances while the feed runs, even if nothing is written.
	AsOf time.Time
	// Stale means that AsOf is more than [Config.StaleAfter] ago.
	Stale bool
	// Err is what keeps the mirror from following the feed, if it knows. A feed
	// that has merely stopped makes it Stale with no Err.
	Err error
}

// Status reports on the newest view.
func (m *Mirror) Status() Status {
	s := m.state.Load()
	status := Status{Revision: s.view.revision, AsOf: s.AsOf, Stale: time.Since(s.AsOf) > m.config.StaleAfter, Err: s.err}
	select {
	case <-m.closed:
		status.Err = ErrClosed
	default:
	}
	return status
}

// Close stops following, waits for a running OnChange, writes the cache, and takes
// a named mirror off the cluster's list. The last view can still be read.
func (m *Mirror) Close() error { return m.close() }

// show makes a finished draft the newest view.
func (m *Mirror) show(d *draft, revision uint64, from origin) {
	if d.touched.empty() {
		*d.view = *d.base // Equal then takes no time.
	}
	if !d.touched.keys.empty() {
		m.noteChange(revision)
	}
	d.view.revision = revision
	m.store(state{view: d.view, origin: from})
	if m.notifier != nil {
		m.notifier.offer(d.view, d.touched)
	} else {
		m.taken(d.view)
	}
	if m.cache != nil && !d.touched.empty() {
		signal(m.cache.changed)
	}
}

// report records what keeps the mirror from following the feed.
func (m *Mirror) report(err error) {
	s := m.state.Load()
	m.store(state{view: s.view, origin: s.origin, err: err})
}

func (m *Mirror) store(next state) {
	next.superseded = make(chan struct{})
	previous := m.state.Swap(&next)
	close(previous.superseded)
	if m.reporter != nil && (next.err != nil || previous.err != nil) {
		signal(m.reporter.wake)
	}
	if m.reporter != nil && !slices.Equal(next.Routes, previous.Routes) {
		m.reporter.rerouted.Store(next.view.revision)
		signal(m.reporter.wake)
	}

	switch {
	case next.err == nil && previous.err != nil:
		m.config.Logger.Info("following the feed again", "revision", next.view.revision)
	case next.err != nil && (previous.err == nil || previous.err.Error() != next.err.Error()):
		m.config.Logger.Warn("cannot follow the feed; serving the last view", "revision", next.view.revision, "err", next.err)
	}
}
