// Package upgrade_test opens a data directory and a backup of every format that
// there has been. What it expects of an old format's fixtures never changes.
//
// A running node forgets the fixtures' idempotency keys once they are a day old,
// so those are checked in package httpapi, under a clock that stands still.
package upgrade_test

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node"
)

var writeFixtures = flag.Bool("write-fixtures", false, "replace the fixtures of the present format")

// present is the format that this version writes. A new format gets a new directory of fixtures.
const present = 2

func fixturesOf(format int) string { return fmt.Sprint("testdata/format-", format) }

// releasedSums pins the fixtures of each released format, which nothing may write again.
var releasedSums = map[int]string{1: "92ef15e72fd41f5400f245c53fea9a1b72b72e580f30eec186b38a058144492d"}

func TestReleasedFixturesAreUnchanged(t *testing.T) {
	for format := 1; format <= released.Format; format++ {
		sum, files := sha256.New(), os.DirFS(fixturesOf(format))
		check(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				fmt.Fprintf(sum, "%s %x\n", path, must(fs.ReadFile(files, path))(t))
			}
			return err
		}))
		same(t, "the checksum of "+fixturesOf(format), hex.EncodeToString(sum.Sum(nil)), releasedSums[format])
	}
}

// The same things are written under each of these names: first into a snapshot, then into the log after it.
var layers = []string{"snapshot", "log"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must takes what a call returns, and gives its value to the test, or fails it.
func must[V any](value V, err error) func(*testing.T) V {
	return func(t *testing.T) V {
		t.Helper()
		check(t, err)
		return value
	}
}

func same[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func open(t *testing.T, config node.Config) *node.Node {
	t.Helper()
	config.HTTPAddr, config.RaftAddr, config.GossipAddr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	n := must(node.Open(t.Context(), config))(t)
	t.Cleanup(func() { check(t, n.Close()) })
	check(t, n.WaitReady(t.Context()))
	return n
}

func TestEveryFormatOpens(t *testing.T) {
	if *writeFixtures {
		write(t)
	}
	for format := 1; format <= present; format++ {
		fixtures := fixturesOf(format)
		if _, err := os.Stat(fixtures); err != nil {
			t.Fatalf("%v; run make fixtures", err)
		}
		t.Run(filepath.Base(fixtures)+"/data", func(t *testing.T) {
			config := node.Config{Name: "old", DataDir: t.TempDir()}
			check(t, os.CopyFS(config.DataDir, os.DirFS(filepath.Join(fixtures, "data"))))
			// The second start reads a log in which the format was raised.
			n := open(t, config)
			awaitPresentFormat(t, n)
			check(t, n.Close())
			c := open(t, config).Client()
			wantContent(t, c, format)
			for _, layer := range layers {
				if format >= 2 {
					written := must(c.History(t.Context(), client.HistoryRequest{Key: "/ruled/" + layer + "/key"}))(t).Events
					same(t, "the message", written[0].Message, "why")
					same(t, "the key with a TTL", string(must(c.Get(t.Context(), "/expiring/"+layer))(t).Value), "soon")
				}
				var kinds []api.EventType
				for _, e := range must(c.History(t.Context(), client.HistoryRequest{Key: "/" + layer + "/deleted"}))(t).Events {
					kinds = append(kinds, e.Type)
				}
				same(t, "the history", kinds, []api.EventType{api.EventDelete, api.EventPut})
			}
		})
		t.Run(filepath.Base(fixtures)+"/backup", func(t *testing.T) {
			backup, dir := must(os.Open(filepath.Join(fixtures, "backup")))(t), t.TempDir()
			defer backup.Close()
			must(node.Restore(backup, node.RestoreConfig{DataDir: dir, HoldersStopped: true}))(t)
			wantContent(t, open(t, node.Config{Name: "new", DataDir: dir}).Client(), format)
		})
	}
}

func awaitPresentFormat(t *testing.T, n *node.Node) {
	t.Helper()
	wait.For(t, "the node to write the format of the newest fixtures", func() error {
		return wait.Equal(must(n.Client().Status(t.Context()))(t).Format, present)
	})
}

func wantContent(t *testing.T, c *client.Client, format int) {
	ctx := t.Context()
	settings := must(c.Settings(ctx))(t)
	same(t, "the quota", settings.QuotaBytes, 1<<30)
	same(t, "the longest TTL", settings.MaxWorkerTTL, api.Duration(90*time.Second))
	routes, tokens := must(c.Routes(ctx))(t).Routes, must(c.Tokens(ctx))(t).Tokens
	for _, layer := range layers {
		prefix := "/" + layer + "/"
		values := map[string]string{}
		for _, item := range must(c.List(ctx, prefix, client.Page{}))(t).Items {
			values[item.Key[len(prefix):]] = string(item.Value)
		}
		same(t, "the keys", values, map[string]string{"text": "second", "binary": "\xff\x00", "empty": "", "路由": "é"})
		same(t, "the route", routes.Match(prefix), api.Route{Prefix: prefix, Topic: layer, Compact: true})
		same(t, "the strategy", must(c.Policy(ctx, layer))(t).Strategy, api.StrategyLeastLoaded)
		if !slices.ContainsFunc(tokens, func(token api.Token) bool { return token.Name == layer && token.Reads(prefix) && !token.Writes(prefix) }) {
			t.Errorf("the token %s is not among %+v", layer, tokens)
		}
		if format >= 2 {
			if _, err := c.Put(ctx, "/ruled/"+layer+"/key", []byte("true")); !errors.Is(err, api.ErrInvalid) {
				t.Errorf("a value that breaks the rule: got %v", err)
			}
		}

		// The worker's candidacy has outlived its lease.
		must(c.OpenLease(ctx, api.WorkerRequest{Name: layer, TTL: api.Duration(time.Minute)}))(t)
		same(t, "the owner", must(c.Entity(ctx, api.EntityID{Type: layer, ID: "a/b"}))(t).Owner, layer)
		same(t, "the pool's owner", must(c.Entity(ctx, api.EntityID{Type: layer, ID: "declared"}))(t).Owner, layer)
	}
}

func write(t *testing.T) {
	fixtures := fixturesOf(present)
	if present <= released.Format {
		t.Fatalf("format %d is released, so %s must not change", present, fixtures)
	}
	check(t, os.RemoveAll(fixtures))
	config := node.Config{Name: "old", DataDir: filepath.Join(fixtures, "data"), SnapshotBytes: 1}
	config.Kafka.Brokers = []string{silentBroker(t)}
	n := open(t, config)
	awaitPresentFormat(t, n)
	must(n.Client().ChangeSettings(t.Context(), api.Settings{QuotaBytes: 1 << 30, MaxWorkerTTL: api.Duration(90 * time.Second)}))(t)
	populate(t, n.Client(), layers[0])
	written := must(n.Client().StateHash(t.Context()))(t).Index
	wait.Until(t, "a snapshot", func() bool {
		must(n.Client().Put(t.Context(), "/filler", fmt.Appendf(nil, "%500d", written)))(t)
		return must(n.Client().Status(t.Context()))(t).SnapshotIndex >= written
	})
	check(t, n.Close())

	config.SnapshotBytes = 0
	n = open(t, config)
	populate(t, n.Client(), layers[1])
	stream, backup := must(n.Client().Backup(t.Context()))(t), must(os.Create(filepath.Join(fixtures, "backup")))(t)
	must(backup.ReadFrom(stream))(t)
	check(t, errors.Join(stream.Close(), backup.Close(), n.Close()))
}

// silentBroker lets the feed be turned on, and routes be set, without Kafka.
func silentBroker(t *testing.T) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func populate(t *testing.T, c *client.Client, layer string) {
	ctx, prefix := t.Context(), "/"+layer+"/"
	must(c.Put(ctx, prefix+"text", []byte("first"), client.IdempotencyKey(layer)))(t)
	must(c.Txn(ctx, api.Txn{Then: []api.Op{
		api.Put(prefix+"text", []byte("second")), api.Put(prefix+"binary", []byte("\xff\x00")), api.Put(prefix+"empty", []byte{}),
		api.Put(prefix+"路由", []byte("é")), api.Put(prefix+"deleted", []byte("gone")),
	}}))(t)
	must(c.Delete(ctx, prefix+"deleted"))(t)
	must(c.SetRoute(ctx, api.Route{Prefix: prefix, Topic: layer, Compact: true}))(t)
	must(c.CreateToken(ctx, api.TokenRequest{Name: layer, Scope: api.Scope{Read: []string{prefix}}}))(t)
	must(c.SetPolicy(ctx, api.Policy{Type: layer, Strategy: api.StrategyLeastLoaded}))(t)
	lease := must(c.OpenLease(ctx, api.WorkerRequest{Name: layer, TTL: api.Duration(time.Minute), RemoveAfter: new(api.Duration(0))}))(t)
	must(c.Put(ctx, prefix+"leased", nil, client.WithLease(lease.ID)))(t)
	must(c.AddCandidate(ctx, api.Candidacy{Entity: api.EntityID{Type: layer, ID: "a/b"}, Name: layer}))(t)
	check(t, c.Declare(ctx, layer, "declared"))
	check(t, c.JoinPool(ctx, api.PoolCandidacy{Type: layer, Name: layer}))
	check(t, c.StopLease(ctx, layer, lease.ID))

	// Since format 2.
	must(c.SetRule(ctx, api.Rule{Prefix: "/ruled/" + layer + "/", Schema: []byte(`{"type":"number"}`)}))(t)
	must(c.Put(ctx, "/ruled/"+layer+"/key", []byte("1"), client.WithMessage("why")))(t)
	must(c.Put(ctx, "/expiring/"+layer, []byte("soon"), client.WithTTL(time.Hour)))(t)
}
