package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestReleasedNodesAreUpgradedOneAtATimeAndCanGoBackUntilTheLast(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	u := startReleased(t)
	n1, n2, n3 := u.Nodes[0], u.Nodes[1], u.Nodes[2]
	old, today := released.Tenure(t), rig.Tenure(t)

	// All of these begin on the release, and run throughout.
	created, err := u.admin.CreateToken(t.Context(), api.TokenRequest{Name: "writer", Scope: api.Scope{Write: []string{"/kept/", "/contested/"}}})
	check(t, err)
	writer := u.client(created.Secret, u.Nodes...)
	u.startLoad(writer)
	watched := (&site{Cluster: u.Cluster, t: t, store: u.admin}).watchUntil("/last")
	wantWorkUninterrupted := u.startWorker(api.EntityID{Type: "job", ID: "of-a-worker"})
	runner := u.spawnReleased("run", "run", "job/of-a-program", "--", "sh", "-c", "echo child began; exec sleep 3600")
	runner.WaitLog("child began")
	mirrored := filepath.Join(u.Dir, "mirror.json")
	mirror := u.spawnReleased("mirror", "mirror", "--kafka-brokers", u.Brokers, "--kafka-topic", u.Topic, "--out", mirrored)
	post := api.EntityID{Type: "job", ID: "of-the-members"}
	for _, n := range u.Nodes {
		_, err := u.admin.AddCandidate(t.Context(), api.Candidacy{Entity: post, Name: n.Name})
		check(t, err)
	}

	for _, step := range []struct {
		n      *rig.Node
		binary string
	}{
		{n1, today}, {n2, today},
		{n3, old}, // From here an upgraded node leads, so the next two go back over what it has written.
		{n1, old}, {n2, old},
		{n2, today}, {n1, today},
	} {
		u.restart(step.n, step.binary)
		u.wantReleasedFormat()
	}
	n3.Stop() // One that is away may yet come back as it was.
	u.awaitSnapshots()
	u.wantReleasedFormat()
	u.restart(n3, today)
	for _, n := range u.Nodes {
		wait.For(t, n.Name+" to write format 2", func() error { return wait.Equal(u.status(n).Format, 2) })
	}
	u.awaitSnapshots()

	n1.Stop()
	seen := n1.Log()
	n1.Program = []string{old, "serve"}
	n1.Start()
	if status, said := n1.Wait(), n1.Log()[len(seen):]; status != 1 || !strings.Contains(said, "upgrade this node") {
		t.Errorf("on format 2, the release exited with status %d, and said:\n%s", status, said)
	}
	u.restart(n1, today)

	history := u.load.stop()
	for _, w := range history {
		if w.err != nil {
			t.Errorf("%s: %v", w.ops[0].Value, w.err)
		}
	}
	if _, err := writer.Put(t.Context(), "/elsewhere", nil); !errors.Is(err, api.ErrForbidden) {
		t.Errorf("a write outside the token's scope: got %v", err)
	}
	wantWorkUninterrupted()
	check(t, wait.Equal(strings.Count(runner.Log(), "child began"), 1))
	runner.Stop()

	last := api.Put("/last", []byte("write"))
	result, err := u.admin.Txn(t.Context(), api.Txn{Then: []api.Op{last}})
	check(t, err)
	history = append(history, write{ops: []api.Op{last}, revision: result.Revision})
	store, err := u.admin.Snapshot(t.Context(), client.SnapshotRequest{Prefix: "/"})
	check(t, err)
	events := watched()
	check(t, errors.Join(inOrder(events), exactlyOnce(events, history), durable(store.Items, history)))
	rig.Consume(t, u.Brokers, u.Topic).Await("every write, once", func(records []rig.Record) error {
		return errors.Join(inOrder(records), exactlyOnce(records, history), replaysTo(records, store.Items))
	})
	u.wantRisingTokens(post)
	wait.For(t, "the released mirror to equal the store", func() error { return mirrorEquals(mirrored, store.Items) })
	mirror.Stop()
}

// An upgrade is a cluster that was founded by the release, and needs tokens.
type upgrade struct {
	*rig.Cluster
	t          *testing.T
	adminToken string
	admin      *client.Client
	load       *load
}

func startReleased(t *testing.T) *upgrade {
	u := &upgrade{t: t, adminToken: keygen(t)}
	tokenFile := filepath.Join(rig.TempDir(t), "admin-token")
	check(t, os.WriteFile(tokenFile, []byte(u.adminToken), 0o600))
	u.Cluster = rig.Start(t, rig.Config{
		Program: []string{released.Tenure(t), "serve"}, Kafka: sharedKafka.Broker(t).Addr(),
		Flags: []string{"--admin-token-file", tokenFile, "--kafka-partitions", "2", "--snapshot-bytes", "4096", "--trailing-logs", "16"},
	})
	u.admin = u.client(u.adminToken, u.Nodes...)
	return u
}

// client has the default timeout, so a call fails if a restart holds it up for long.
func (u *upgrade) client(token string, nodes ...*rig.Node) *client.Client {
	config := client.Config{Token: token}
	for _, n := range nodes {
		config.Endpoints = append(config.Endpoints, string(n.Endpoint))
	}
	c, err := client.New(config)
	check(u.t, err)
	u.t.Cleanup(c.Close)
	return c
}

func (u *upgrade) status(n *rig.Node) api.Status {
	u.t.Helper()
	status, err := rig.JSON[api.Status](n.Do("GET", "/v1/status", "", "Authorization: Bearer "+u.adminToken))
	check(u.t, err)
	return status
}

func (u *upgrade) startLoad(c *client.Client) {
	ctx, cancel := context.WithCancel(u.t.Context())
	u.load = &load{t: u.t, cancel: cancel}
	u.t.Cleanup(u.load.writers.Wait)
	for _, name := range []string{"a", "b"} {
		u.load.writers.Go(func() {
			u.load.run(ctx, name, func(ops []api.Op) (uint64, error) {
				result, err := c.Txn(u.t.Context(), api.Txn{Then: ops})
				return result.Revision, err
			})
		})
	}
}

// startWorker returns a function that checks that its work has run without a break, under a token that still holds.
func (u *upgrade) startWorker(job api.EntityID) (wantUninterrupted func()) {
	t := u.t
	worker, err := u.admin.OpenWorker(t.Context(), client.WorkerConfig{Name: "worker", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	check(t, err)
	type work struct {
		ctx   context.Context
		token uint64
	}
	began := make(chan work, 1)
	var running sync.WaitGroup
	t.Cleanup(func() {
		running.Wait()
		_ = worker.Close(context.Background()) // It fails only if the test has.
	})
	running.Go(func() {
		_ = worker.RunWhileOwner(t.Context(), job, func(ctx context.Context, token uint64) error { // It ends with the test.
			select {
			case began <- work{ctx, token}:
			default:
			}
			<-ctx.Done()
			return nil
		})
	})
	wait.Until(t, "the worker to begin", func() bool { return len(began) > 0 })
	return func() {
		first := <-began
		result, err := u.admin.Txn(t.Context(), api.Txn{If: []api.Condition{api.IfToken(job, first.token)}, Then: []api.Op{api.Get("/last")}})
		check(t, errors.Join(context.Cause(first.ctx), err, wait.Equal(result.Succeeded, true)))
	}
}

func (u *upgrade) spawnReleased(name string, args ...string) *rig.Process {
	env := []string{"env", "TENURE_TOKEN=" + u.adminToken, "TENURE_ENDPOINTS=" + strings.Join(u.Endpoints(), ",")}
	return u.Spawn(name, slices.Concat(env, []string{released.Tenure(u.t)}, args)...)
}

// restart does what the manual says, with writes before, meanwhile and after.
func (u *upgrade) restart(n *rig.Node, binary string) {
	u.t.Helper()
	u.t.Logf("%s restarts as %s", n.Name, binary)
	if n.Running() {
		n.Stop()
	}
	u.load.progress(20)
	n.Program = []string{binary, "serve"}
	n.Start()
	n.WaitReady()
	u.awaitSnapshots()
}

// awaitSnapshots waits until each running node has a newer snapshot, which its next binary will have to read.
func (u *upgrade) awaitSnapshots() {
	u.t.Helper()
	before := make(map[*rig.Node]uint64)
	for _, n := range u.Running() {
		before[n] = u.status(n).SnapshotIndex
	}
	// A write whose condition fails fills the log, and nothing else.
	filler := api.Txn{If: []api.Condition{api.IfExists("/filler", true)}, Then: []api.Op{api.Put("/filler", make([]byte, 32<<10))}}
	for n, index := range before {
		wait.Until(u.t, n.Name+" to take a snapshot", func() bool {
			if _, err := u.admin.Txn(u.t.Context(), filler); !errors.Is(err, api.ErrPreconditionFailed) {
				u.t.Fatalf("a write whose condition fails: got %v", err)
			}
			return u.status(n).SnapshotIndex > index
		})
	}
	u.load.progress(20)
}

func (u *upgrade) wantReleasedFormat() {
	u.t.Helper()
	for _, n := range u.Running() {
		if format := u.status(n).Format; format > released.Format { // The release itself does not say.
			u.t.Fatalf("%s writes format %d before the last node has been upgraded", n.Name, format)
		}
	}
}

// wantRisingTokens checks in Kafka that the restarts moved the entity, each time with a larger token.
func (u *upgrade) wantRisingTokens(entity api.EntityID) {
	var tokens []uint64
	for _, r := range rig.Consume(u.t, u.Brokers, api.OwnershipTopic(u.Topic)).Read() {
		if e := r.Event; e.Type == api.EventOwnerChanged && e.Entity() == entity && e.Owner != "" {
			tokens = append(tokens, e.FencingToken)
		}
	}
	if len(tokens) < 3 || !slices.IsSorted(tokens) || len(slices.Compact(slices.Clone(tokens))) < len(tokens) {
		u.t.Errorf("%v was granted with the tokens %v", entity, tokens)
	}
}

func mirrorEquals(path string, store []api.Item) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var file api.List
	if err := json.Unmarshal(text, &file); err != nil {
		return err
	}
	same := func(a, b api.Item) bool {
		return a.Key == b.Key && a.Revision == b.Revision && string(a.Value) == string(b.Value)
	}
	if diff := cmp.Diff(store, file.Items, cmp.Comparer(same)); diff != "" {
		return fmt.Errorf("-store +mirror:\n%s", diff)
	}
	return nil
}
