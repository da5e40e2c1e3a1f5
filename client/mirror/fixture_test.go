package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/testutil/feedtest"
	"github.com/tenure/tenure/internal/testutil/logtest"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// These tests script the feed, to reach what a publisher seldom does. Those in
// cluster-test run mirrors against real nodes and Apache Kafka.

func TestMain(m *testing.M) {
	// sarama's first fetch starts this goroutine, one for the whole process.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

const (
	patience = time.Minute
	topic    = feedtest.Topic
)

var compacted = api.Route{Prefix: "/", Topic: topic, Compact: true}

type fixture struct {
	*feedtest.Feed
	t      *testing.T
	node   *httptest.Server
	config Config
	log    logtest.Buffer
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Feed: feedtest.New(t), t: t}
	f.node = httptest.NewServer(f.Feed)
	t.Cleanup(f.node.Close)
	c, err := client.New(client.Config{Endpoints: []string{f.node.URL}, Timeout: patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	f.config = Config{Client: c, Kafka: f.Kafka(), ReloadDelay: time.Millisecond, Logger: slog.New(slog.NewTextHandler(&f.log, nil))}
	return f
}

func (f *fixture) open() *Mirror {
	f.t.Helper()
	m, err := Open(f.t.Context(), f.config)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { m.Close() })
	return m
}

func (f *fixture) refuse(want string) {
	f.t.Helper()
	m, err := Open(f.t.Context(), f.config)
	if err == nil {
		m.Close()
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		f.t.Errorf("Open = %v, want an error with %q", err, want)
	}
}

// settle publishes a checkpoint, and returns the mirror's view of it.
func (f *fixture) settle(m *Mirror) *View {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	view, err := m.WaitFor(ctx, f.Checkpoint())
	if err != nil {
		f.t.Fatal(err)
	}
	return view
}

// converge is settle, and checks that the view equals the store and took so many snapshots in all.
func (f *fixture) converge(m *Mirror, snapshots int) {
	f.t.Helper()
	got, want := slices.Collect(f.settle(m).List("/")), f.Items(m.keys.prefixes[0])
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Fatalf("the mirror holds %v, and the store %v", got, want)
	}
	if f.Snapshots() != snapshots {
		f.t.Fatalf("%d snapshots were taken, want %d; the log:\n%s", f.Snapshots(), snapshots, f.log.String())
	}
}

func (f *fixture) await(what string, holds func() bool) {
	f.t.Helper()
	wait.For(f.t, what, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("the log:\n%s", f.log.String())
	})
}

func (f *fixture) awaitLog(want string) {
	f.t.Helper()
	f.await("the log says "+want, func() bool { return strings.Contains(f.log.String(), want) })
}

func (f *fixture) expect(view *View, want string) {
	f.t.Helper()
	var pairs []string
	for item := range view.List("") {
		pairs = append(pairs, item.Key+"="+string(item.Value))
	}
	if got := strings.Join(pairs, " "); got != want {
		f.t.Fatalf("the view at revision %d is %q, want %q", view.Revision(), got, want)
	}
}
