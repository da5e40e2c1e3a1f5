package clustertest

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// site is a cluster and its broker, as the people who run gateways see them.
type site struct {
	*rig.Cluster
	t      *testing.T
	broker string
	store  *client.Client
}

func newSite(t *testing.T, c *rig.Cluster, broker string) *site {
	s := &site{Cluster: c, t: t, broker: broker}
	s.store, _ = s.countingClient()
	return s
}

func startSite(t *testing.T, cfg rig.Config) *site { return newSite(t, rig.Start(t, cfg), cfg.Kafka) }

type requestCounter struct {
	http.Transport
	atomic.Int64
}

func (c *requestCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	c.Add(1)
	return c.Transport.RoundTrip(r)
}

func (s *site) countingClient() (*client.Client, *atomic.Int64) {
	counter := new(requestCounter)
	s.t.Cleanup(counter.CloseIdleConnections)
	c, err := client.New(client.Config{Endpoints: s.Endpoints(), Timeout: wait.Patience, HTTPClient: &http.Client{Transport: counter}})
	check(s.t, err)
	return c, &counter.Int64
}

// countedMirror is a mirror, and the number of requests that it has made to the cluster since it opened.
type countedMirror struct {
	*mirror.Mirror
	prefix   string
	requests *atomic.Int64
}

func (s *site) openMirror(cfg mirror.Config) countedMirror {
	s.t.Helper()
	var requests *atomic.Int64
	cfg.Client, requests = s.countingClient()
	m := s.openMirrorAsGiven(cfg)
	requests.Store(0)
	return countedMirror{m, cfg.Prefix, requests}
}

func (s *site) openMirrorAsGiven(cfg mirror.Config) *mirror.Mirror {
	s.t.Helper()
	cfg.Kafka.Brokers, cfg.Topic, cfg.ReloadDelay = strings.Split(s.broker, ","), s.Topic, 200*time.Millisecond
	cfg.Logger = slog.New(slog.NewTextHandler(s.t.Output(), nil))
	m, err := mirror.Open(s.t.Context(), cfg)
	check(s.t, err)
	s.t.Cleanup(func() { m.Close() })
	return m
}

func (s *site) commit(ops ...api.Op) uint64 {
	s.t.Helper()
	result, err := s.store.Txn(s.t.Context(), api.Txn{Then: ops})
	check(s.t, err)
	return result.Revision
}

func (s *site) route(route api.Route) {
	s.t.Helper()
	_, err := s.store.SetRoute(s.t.Context(), route)
	check(s.t, err)
}

// awaitStore waits until a mirror has reached the store's revision, and checks that it then equals the store.
func (s *site) awaitStore(m *mirror.Mirror, prefix string) *mirror.View {
	s.t.Helper()
	now, err := s.store.Snapshot(s.t.Context(), client.SnapshotRequest{Prefix: prefix})
	check(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), wait.Patience)
	defer cancel()
	view, err := m.WaitFor(ctx, now.Revision)
	check(s.t, err)
	check(s.t, sameItems(view, now.Items))
	return view
}

func sameItems(view *mirror.View, store []api.Item) error {
	if diff := cmp.Diff(store, slices.AppendSeq([]api.Item{}, view.List("/"))); diff != "" {
		return fmt.Errorf("the view at revision %d is not the store (-store +view):\n%s", view.Revision(), diff)
	}
	return nil
}

func (m countedMirror) wantNoRequests(t *testing.T) {
	t.Helper()
	if n := m.requests.Load(); n != 0 {
		t.Errorf("the running mirror made %d requests to the cluster", n)
	}
}

// watchUntil watches the store from its first revision until a key is written. The
// result waits for that, and returns the events as records, for the feed's judges.
func (s *site) watchUntil(lastKey string) func() []rig.Record {
	ctx, cancel := context.WithCancel(s.t.Context())
	var records []rig.Record
	var watcher sync.WaitGroup
	s.t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		defer cancel()
		for events, err := range s.store.Watch(ctx, api.Watch{Prefix: "/", AfterRevision: new(uint64(0))}) {
			if err != nil {
				s.t.Errorf("the watch ended: %v", err)
			}
			for _, e := range events {
				if e.Type != api.EventProgress {
					records = append(records, rig.Record{Key: e.Key, Event: e})
				}
				if e.Key == lastKey {
					return
				}
			}
		}
	})
	return func() []rig.Record {
		defer time.AfterFunc(wait.Patience, cancel).Stop()
		watcher.Wait()
		return records
	}
}
