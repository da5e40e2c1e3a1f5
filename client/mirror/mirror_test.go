package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/testutil/freeport"
)

func TestViewsAreWholeAndNeverChange(t *testing.T) {
	f := newFixture(t)
	f.config.Prefix = "app/"
	f.Write("/app/a=1", "/app/b=1", "/apple=1")
	f.Record()
	m := f.open()
	first := m.View()

	f.Write("/app/a=2", "/app/b", "/app/c=", "/apple=2")
	cut := f.Next.Revision
	before := f.Next
	before.Offsets = api.Offsets{topic: slices.Clone(f.Next.Offsets[topic])}
	f.Write("/app/a=3", "/app/c", "/app/d=3")
	after := f.Next

	// Records past the checkpoint are already there, and must wait for the next one.
	f.Next = before
	second := f.settle(m)
	f.Next = after
	f.converge(m, 1)

	f.expect(first, "/app/a=1 /app/b=1")
	f.expect(second, "/app/a=2 /app/c=")
	if item, ok := second.Get("app/c"); !ok || item.Value == nil || item.Revision != cut {
		t.Errorf("the empty value is %#v, %v", item, ok)
	}
}

func TestSnapshotAheadOfTheFeed(t *testing.T) {
	f := newFixture(t)
	f.Record()
	f.Write("/a=1", "/gone=1")
	f.Next.Time = time.Now().Add(-time.Hour)
	f.Checkpoint()
	f.Next.Time = time.Time{}
	f.Write("/a=2", "/gone")

	m := f.open()
	f.await("the old checkpoint is read", func() bool { return m.state.Load().TopicIDs != nil })
	f.expect(m.View(), "/a=2")
	if m.Status().Stale {
		t.Error("an old checkpoint made a new snapshot stale")
	}
	f.Write("/b=3")
	f.converge(m, 1)
}

func TestSnapshotBeforeTheFirstCheckpoint(t *testing.T) {
	f := newFixture(t)
	f.Write("/a=1", "/b=1")
	m := f.open()
	f.Write("/a", "/c=2")
	f.converge(m, 1)
}

func TestStaleness(t *testing.T) {
	f := newFixture(t)
	f.config.StaleAfter = 100 * time.Millisecond
	m := f.open()
	f.await("a silent feed makes it stale", func() bool { return m.Status().Stale })
	f.await("checkpoints with no change make it fresh", func() bool {
		f.Checkpoint()
		return !m.Status().Stale
	})

	f.Next.Time = time.Now().Add(time.Hour)
	f.Write("/a=1")
	f.converge(m, 1)
	f.await("it is stale, although the leader's clock ran ahead", func() bool { return m.Status().Stale })

	f.Broker.Close()
	f.await("it says what is wrong", func() bool { return m.Status().Err != nil })
	f.expect(m.View(), "/a=1")
}

func TestWaitForEnds(t *testing.T) {
	f := newFixture(t)
	m := f.open()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.WaitFor(ctx, 9); !errors.Is(err, context.Canceled) {
		t.Errorf("WaitFor with an ended context = %v", err)
	}
	go m.Close()
	if _, err := m.WaitFor(t.Context(), 9); !errors.Is(err, ErrClosed) {
		t.Errorf("WaitFor across Close = %v", err)
	}
}

func TestSlowCallbackGetsOneUpdateAndDelaysNoView(t *testing.T) {
	f := newFixture(t)
	f.Write("/changed=1", "/deleted=1", "/restored=1")
	updates, proceed := make(chan Update, 2), make(chan struct{})
	f.config.OnChange = func(u Update) {
		updates <- u
		<-proceed
	}
	m := f.open()
	if first := <-updates; len(first.Changes) != 3 {
		t.Errorf("the first update is %+v", first)
	}
	for _, changes := range [][]string{{"/changed=2", "/brief=2", "/restored=2"}, {"/brief", "/deleted", "/new=3"}, {"/changed=4", "/restored=1"}} {
		f.Write(changes...)
		f.converge(m, 1)
	}
	// The view is stored just before it is offered. One more shows that the last offer has been made.
	f.Write()
	f.converge(m, 1)
	close(proceed)

	value := func(item *api.Item) string {
		if item == nil {
			return "none"
		}
		return string(item.Value)
	}
	var got []string
	for _, c := range (<-updates).Changes {
		got = append(got, fmt.Sprint(c.Key, " ", value(c.Before), " to ", value(c.After)))
	}
	if want := []string{"/changed 1 to 4", "/deleted 1 to none", "/new none to 3"}; !slices.Equal(got, want) {
		t.Errorf("the second update is %q, want %q", got, want)
	}
}

func TestUndeliveredChangesAreBounded(t *testing.T) {
	n, view := newNotifier(), emptyView()
	for i := range maxTouched + 1 {
		d := newDraft(view)
		d.apply(api.Event{Type: api.EventDelete, Key: fmt.Sprint("/", i-1)})
		d.apply(api.Event{Type: api.EventPut, Key: fmt.Sprint("/", i)})
		view = d.view
		n.offer(view, d.touched)
	}
	newest, where := n.take()
	if len(where.keys.keys) > maxTouched {
		t.Errorf("%d keys are remembered", len(where.keys.keys))
	}
	if changes := diff(emptyView(), newest, where).Changes; len(changes) != 1 || changes[0].Key != fmt.Sprint("/", maxTouched) {
		t.Errorf("the changes are %+v", changes)
	}
}

func TestOwnership(t *testing.T) {
	f := newFixture(t)
	change := func(kind api.EventType, id, owner string, token uint64) api.Event {
		return api.Event{Type: kind, EntityType: "dev", EntityID: id, Owner: owner, FencingToken: token}
	}
	expect := func(view *View, want string) {
		t.Helper()
		if got := fmt.Sprint(slices.Collect(view.Owners("dev"))); got != want {
			t.Fatalf("the owners are %s, want %s", got, want)
		}
	}
	f.WriteOwnership(change(api.EventOwnerChanged, "a", "n1", 1))
	f.WriteOwnership(change(api.EventOwnerChanged, "b/1", "n1", 2))
	f.Record()
	updates := make(chan Update, 8)
	f.config.Ownership, f.config.OnChange = true, func(u Update) { updates <- u }
	m := f.open()
	expect((<-updates).View, "[{dev/a n1 1 false} {dev/b/1 n1 2 false}]")

	f.WriteOwnership(change(api.EventOwnerReleasing, "a", "n1", 1))
	f.WriteOwnership(change(api.EventOwnerChanged, "b/1", "", 0))
	f.WriteOwnership(api.Event{Type: api.EventCandidateAdded, EntityType: "dev", EntityID: "a", Candidate: "n2"})
	f.WriteOwnership(api.Event{Type: api.EventOwnerChanged, EntityType: "device", EntityID: "x", Owner: "n3", FencingToken: 6})
	expect(f.settle(m), "[{dev/a n1 1 true}]")
	if got := fmt.Sprint((<-updates).Entities); got != "[dev/a dev/b/1 device/x]" {
		t.Errorf("the update names %s", got)
	}

	f.Store()
	f.Mark(api.OwnershipTopic(topic), api.EventResyncBegin)
	f.Send(api.OwnershipTopic(topic), change(api.EventOwnerChanged, "c", "n2", 7))
	f.Mark(api.OwnershipTopic(topic), api.EventResyncEnd)
	expect(f.settle(m), "[{dev/c n2 7 false}]")
}

func TestKafkaAlone(t *testing.T) {
	f := newFixture(t)
	f.config.Client = nil
	f.refuse("holds no checkpoint")
	f.Write("/a=1", "/b=1")
	f.Checkpoint()
	f.refuse("the route of / is not compacted")

	f.Route(compacted)
	f.Expire(topic)
	f.Checkpoint()
	f.refuse("has lost its first records")

	f.Resync(topic)
	f.Write("/a", "/c=2")
	f.Checkpoint()
	m := f.open()
	f.expect(m.View(), "/b=1 /c=2")

	f.Next.Epoch = "e2"
	f.CreateTopic(topic)
	f.Store("/b")
	f.Resync(topic)
	f.converge(m, 0)
}

func TestKafkaAloneWhenTheClusterIsDown(t *testing.T) {
	f := newFixture(t)
	f.Route(compacted)
	f.Write("/a=1")
	f.Next.Time = time.Now().Add(-48 * time.Hour)
	f.Checkpoint()
	nowhere, err := freeport.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	defer nowhere.Release()
	if f.config.Client, err = client.New(client.Config{Endpoints: []string{nowhere.Addr()}, Timeout: 50 * time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	m := f.open()
	f.expect(m.View(), "/a=1")
	if !m.Status().Stale {
		t.Error("a view of two days ago is not stale")
	}

	// Compaction could by now have let this record displace the one that the checkpoint covers.
	f.Write("/a=2")
	f.refuse("compaction may have removed")
}

func TestOpenWaitsForItsTurnAtASnapshot(t *testing.T) {
	f := newFixture(t)
	f.Write("/a=1")
	f.Checkpoint()
	var asked atomic.Int32
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) > 2 {
			f.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "3600") // Longer than the client's timeout, so it gives up at once.
		http.Error(w, `{"error":{"code":"overloaded"}}`, http.StatusTooManyRequests)
	}))
	defer busy.Close()
	var err error
	if f.config.Client, err = client.New(client.Config{Endpoints: []string{busy.URL}, Timeout: patience}); err != nil {
		t.Fatal(err)
	}
	f.expect(f.open().View(), "/a=1")
}

func TestOpenRefusesMistakes(t *testing.T) {
	f := newFixture(t)
	f.Route(api.Route{Prefix: "/app/", Topic: "app"})
	good := f.config
	for want, spoil := range map[string]func(*Config){
		"no Kafka broker is named":    func(c *Config) { c.Kafka.Brokers = nil },
		"is not HOST:PORT":            func(c *Config) { c.Kafka.Brokers = []string{"kafka"} },
		"control character":           func(c *Config) { c.Prefix = "/a\n" },
		"cannot be negative":          func(c *Config) { c.ReloadDelay = -1 },
		"give it a client":            func(c *Config) { c.Ownership, c.Client = true, nil },
		`main topic is "tenure", not`: func(c *Config) { c.Topic = "app" },
		"no route publishes any key":  func(c *Config) { c.Prefix = "/other/" },
		"is not a regular file":       func(c *Config) { c.CacheFile = t.TempDir() },
	} {
		f.config = good
		spoil(&f.config)
		f.refuse(want)
	}
}
