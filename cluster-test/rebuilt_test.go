package clustertest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// replyLoser is a transport that delivers its first write, calls lost, and loses the reply.
type replyLoser struct {
	http.Transport
	once sync.Once
	lost func()
}

func (l *replyLoser) RoundTrip(r *http.Request) (response *http.Response, err error) {
	if response, err = l.Transport.RoundTrip(r); err == nil && r.Method == http.MethodPut {
		l.once.Do(func() {
			response, err = nil, errors.Join(errors.New("the reply was lost"), response.Body.Close())
			l.lost()
		})
	}
	return response, err
}

// Each client stops halfway. The cluster is then rebuilt empty on the same
// address, and written to until it is past every revision that they know.
func TestNothingResumesInARebuiltCluster(t *testing.T) {
	tier.Slow(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*wait.Patience)
	defer cancel()
	c := rig.Start(t, rig.Config{Nodes: 1})
	n := c.Nodes[0]
	connect := func(transport http.RoundTripper) *client.Client {
		store, err := client.New(client.Config{Endpoints: c.Endpoints(), Timeout: wait.Patience, HTTPClient: &http.Client{Transport: transport}})
		check(t, err)
		return store
	}
	put := func(key, value string) uint64 {
		written, err := rig.JSON[api.WriteResult](n.Do(http.MethodPut, "/v1/kv"+key, value, "Tenure-Timeout: 1m"))
		check(t, err)
		return written.Revision
	}
	for i := range 17 { // two pages
		put(fmt.Sprint("/big/", i), strings.Repeat("v", api.MaxValueBytes))
	}
	known := put("/app/k", "old")

	cli := c.Spawn("watch", c.CLI("watch", "/app/", "--initial")...)
	cli.WaitLog("/app/k = old")
	cli.Freeze()
	shared := connect(new(http.Transport))
	nextEvents, stopWatch := iter.Pull2(shared.Watch(ctx, api.Watch{Prefix: "/app/", Initial: true}))
	defer stopWatch()
	nextItem, stopList := iter.Pull2(shared.Items(ctx, "/big/"))
	defer stopList()
	reader, snapshotter := connect(new(http.Transport)), connect(new(http.Transport))
	_, watchErr, _ := nextEvents()
	_, listErr, _ := nextItem()
	_, getErr := reader.Get(ctx, "/app/k")
	_, snapshotErr := snapshotter.Snapshot(ctx, client.SnapshotRequest{Prefix: "/app/"})
	check(t, errors.Join(watchErr, listErr, getErr, snapshotErr))

	lost, rebuilt, retried := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	writer := connect(&replyLoser{lost: func() { close(lost); <-rebuilt }})
	go func() {
		_, err := writer.Put(ctx, "/once", nil)
		retried <- err
	}()
	<-lost

	n.Wipe()
	c.StartAll()
	for range known + 10 {
		put("/app/k", "new")
	}
	close(rebuilt)
	cli.Thaw()

	want := func(what string, err error, code api.Code) {
		t.Helper()
		if !errors.Is(err, code) {
			t.Errorf("%s got %v, want %s", what, err, code)
		}
	}
	want("the retry of a write", <-retried, api.ErrOutcomeUnknown)
	_, err := shared.Get(ctx, "/once")
	want("a read of what that wrote to the old cluster", err, api.ErrNotFound)
	for events := []api.Event{{}}; watchErr == nil && string(events[0].Value) != "new"; {
		events, watchErr, _ = nextEvents()
	}
	want("a watch", watchErr, api.ErrCompacted)
	for more := true; more && listErr == nil; {
		_, listErr, more = nextItem()
	}
	want("the second page of a list", listErr, api.ErrCompacted)
	_, err = reader.Get(ctx, "/app/k", client.AtRevision(known))
	want("a read at a revision", err, api.ErrCompacted)
	_, err = snapshotter.Snapshot(ctx, client.SnapshotRequest{Revision: known})
	want("a snapshot at a revision", err, api.ErrCompacted)
	_, err = writer.Put(ctx, "/fresh", nil)
	check(t, err)

	wait.Within(t, time.Minute, "tenure watch to end", func() error {
		if strings.Contains(cli.Log(), "= new") {
			t.Fatalf("tenure watch went on:\n%s", cli.Log())
		}
		return wait.Equal(cli.Running(), false)
	})
	if status := cli.Wait(); status == 0 || !strings.Contains(cli.Log(), "rebuilt") {
		t.Errorf("tenure watch exited with status %d:\n%s", status, cli.Log())
	}
}
