package upgrade_test

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/testutil/freeport"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node"
)

// The release's change log is so short that it has lost the first writes, and that must carry over exactly too.
func TestAllThatTheReleaseKeptOfThePastIsStillThere(t *testing.T) {
	tier.Slow(t)
	ctx, dir, port := t.Context(), t.TempDir(), must(freeport.Reserve())(t)
	defer port.Release()
	old := exec.CommandContext(ctx, released.Tenure(t), "serve", "--name", "old", "--data-dir", dir,
		"--http-addr", port.Addr(), "--raft-addr", "127.0.0.1:0", "--gossip-addr", "127.0.0.1:0")
	old.Stderr = t.Output()
	check(t, old.Start())
	c := must(client.New(client.Config{Endpoints: []string{port.Addr()}}))(t)
	defer c.Close()
	wait.For(t, "the release to take a write", func() error {
		_, err := c.ChangeSettings(ctx, api.Settings{ChangeLogBytes: 32 << 10})
		return err
	})
	key := func(i int) string { return fmt.Sprint("/app/", i%13) }
	must(c.Put(ctx, "/app/quiet", []byte("older than the log")))(t)
	var last uint64
	for i := range 100 {
		value := fmt.Append(nil, i)
		last = must(c.Txn(ctx, api.Txn{Then: []api.Op{api.Put(key(i), value), api.Delete(key(3 * i)), api.Put(key(7*i), value)}}))(t).Revision
	}
	oldest := must(c.Status(ctx))(t).OldestRevision
	if oldest == 0 || last-oldest < 20 {
		t.Fatalf("the release keeps the revisions from %d to %d", oldest, last)
	}

	type past struct {
		Histories map[string][]api.Event
		Stores    [][]api.Item
	}
	read := func(c *client.Client) past {
		p := past{Histories: map[string][]api.Event{}}
		for revision := oldest; revision <= last; revision++ {
			p.Stores = append(p.Stores, must(c.List(ctx, "/app/", client.Page{}, client.AtRevision(revision)))(t).Items)
		}
		for i := range 14 {
			name := key(i)
			if i == 13 {
				name = "/app/quiet"
			}
			for _, e := range must(c.History(ctx, client.HistoryRequest{Key: name}))(t).Events {
				e.Created = false // The release does not say.
				p.Histories[name] = append(p.Histories[name], e)
			}
		}
		return p
	}
	// The upgrade's own entries must not push changes out of the log while it is still the history.
	must(c.ChangeSettings(ctx, api.Settings{ChangeLogBytes: 64 << 10}))(t)
	want := read(c)
	check(t, old.Process.Signal(syscall.SIGTERM))
	check(t, old.Wait())

	n := open(t, node.Config{Name: "old", DataDir: dir})
	awaitPresentFormat(t, n)
	must(n.Client().ChangeSettings(ctx, api.Settings{ChangeLogBytes: 1 << 10}))(t)
	same(t, "the past", read(n.Client()), want)
}
