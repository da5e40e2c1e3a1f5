package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/node"
)

// runAgainst runs a command in this process, and returns its stdout.
func runAgainst(t *testing.T, n *node.Node, stdin []byte, args ...string) []byte {
	t.Helper()
	stdout, err := tryAgainst(t, n, stdin, args...)
	if err != nil {
		t.Fatalf("tenure %s: %v", args[0], err)
	}
	return stdout
}

func tryAgainst(t *testing.T, n *node.Node, stdin []byte, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append(args, "--endpoints", n.Endpoint(), "--timeout", "1m"))
	root.SetIn(bytes.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(io.Discard)
	err := root.ExecuteContext(t.Context())
	return stdout.Bytes(), err
}

// fill writes items to a node.
func fill(t *testing.T, n *node.Node, items []api.Item) {
	t.Helper()
	var plan dump.Plan
	for _, item := range items {
		plan.Changes = append(plan.Changes, api.Change{Key: item.Key, After: &item})
	}
	_, err := dump.Import(t.Context(), n.Client(), plan, func(int) {})
	check(t, err)
}

func TestExportAndImportOf100000KeysIsByteIdentical(t *testing.T) {
	names := []string{"/a//b", "/a/../b", "/100%", "/a+b c?d#e", "/路由/é", `/"\`, "/\u2028\uFEFF", "/<&>"}
	values := []string{"", "\xff\x00\n", "a\r\n\tb ", "\uFEFF\u2029", "\x1b[0m", "010", "😀"}
	items := []api.Item{
		{Key: "/"},
		{Key: "/" + strings.Repeat("k", api.MaxKeyBytes-1), Value: bytes.Repeat([]byte{0}, api.MaxValueBytes)},
	}
	for i := len(items); i < 100_000; i++ {
		items = append(items, api.Item{Key: fmt.Sprint(names[i%len(names)], i), Value: []byte(values[i%len(values)])})
	}
	slices.SortFunc(items, func(a, b api.Item) int { return strings.Compare(a.Key, b.Key) })

	source, target := openNode(t), openNode(t)
	fill(t, source, items)
	runAgainst(t, target, nil, "put", "/", "so that the revisions differ")

	exported := runAgainst(t, source, nil, "export")
	runAgainst(t, target, exported, "import", "-")
	if again := runAgainst(t, target, nil, "export"); !bytes.Equal(exported, again) {
		t.Errorf("the exports differ: they are %d and %d bytes long", len(exported), len(again))
	}
	for got, err := range target.Client().Items(t.Context(), "/") {
		if err != nil || len(items) == 0 || got.Key != items[0].Key || !bytes.Equal(got.Value, items[0].Value) {
			t.Fatalf("with %d keys to go, read %q = %.40q, %v", len(items), got.Key, got.Value, err)
		}
		items = items[1:]
	}
	if len(items) > 0 {
		t.Errorf("%d keys are missing", len(items))
	}
}

func TestApplyFailsIfAKeyChangedMeanwhile(t *testing.T) {
	n := openNode(t)
	c, ctx := n.Client(), t.Context()
	for _, meddled := range []string{"added", "changed", "same", "pruned"} {
		prefix := "/" + meddled + "/"
		for _, key := range []string{"changed", "same", "pruned"} {
			runAgainst(t, n, nil, "put", prefix+key, "old")
		}
		plan, err := dump.NewPlan(ctx, c, []api.Item{
			{Key: prefix + "added", Value: []byte("new")},
			{Key: prefix + "changed", Value: []byte("new")},
			{Key: prefix + "same", Value: []byte("old")},
		}, dump.Scope{Prefix: prefix, Prune: true})
		if err != nil {
			t.Fatal(err)
		}
		runAgainst(t, n, nil, "put", prefix+meddled, "theirs")
		if _, err := dump.Apply(ctx, c, plan); !errors.Is(err, api.ErrPreconditionFailed) {
			t.Errorf("after a write to the %s key: got %v", meddled, err)
		}
	}
}

// The plan finds keys in short pages, so it is held to the store for keys that are dense, sparse and absent.
func TestAPlanFindsExactlyTheKeysThatExist(t *testing.T) {
	n := openNode(t)
	name := func(i int) string { return fmt.Sprint("/", []string{"a/", "é", "è", "a"}[i%4], i/4) }
	var stored []api.Item
	for i := range 2000 {
		if i%7 != 0 {
			stored = append(stored, api.Item{Key: name(i)})
		}
	}
	fill(t, n, stored)
	for _, step := range []int{1, 3, 4, 41, 400, 1999, 3000} {
		var want []api.Item
		absent := 0
		for i := 1; i < 2100; i += step {
			if want = append(want, api.Item{Key: name(i)}); i%7 == 0 || i >= 2000 {
				absent++
			}
		}
		plan, err := dump.NewPlan(t.Context(), n.Client(), want, dump.Scope{})
		if err != nil || len(plan.Changes) != absent || len(plan.Unchanged) != len(want)-absent {
			t.Errorf("every %d keys: %d changes and %d unchanged, want %d of %d to change; %v", step, len(plan.Changes), len(plan.Unchanged), absent, len(want), err)
		}
	}
}

func TestImportPrunesAKeyOnlyAsItWasRead(t *testing.T) {
	n := openNode(t)
	runAgainst(t, n, nil, "put", "/app/old", "1")
	plan, err := dump.NewPlan(t.Context(), n.Client(), nil, dump.Scope{Prefix: "/app/", Prune: true})
	check(t, err)
	runAgainst(t, n, nil, "put", "/app/old", "2")
	if _, err := dump.Import(t.Context(), n.Client(), plan, func(int) {}); !errors.Is(err, api.ErrPreconditionFailed) {
		t.Errorf("got %v", err)
	}
}

func TestOneApplyOf100000ChangesIsOneRevision(t *testing.T) {
	tier.Alone(t)
	n := openNode(t)
	routes := func(count int) []byte {
		var file bytes.Buffer
		for i := range count {
			fmt.Fprintf(&file, "traefik/http/services/service-%06d/loadbalancer/servers/0/url: http://10.0.0.1:%d\n", i, i)
		}
		return file.Bytes()
	}
	runAgainst(t, n, nil, "put", "/traefik/old", "1")
	if _, err := tryAgainst(t, n, routes(100_000), "apply", "-", "--prefix", "/traefik/", "--prune", "--dry-run"); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("a dry run of 100,001 changes gave %v", err)
	}
	runAgainst(t, n, routes(99_999), "apply", "-", "--prefix", "/traefik/", "--prune")
	snapshot, err := n.Client().Snapshot(t.Context(), client.SnapshotRequest{})
	check(t, err)
	if len(snapshot.Items) != 99_999 {
		t.Fatalf("the store has %d keys", len(snapshot.Items))
	}
	revision := snapshot.Items[0].Revision
	if i := slices.IndexFunc(snapshot.Items, func(item api.Item) bool { return item.Revision != revision }); i >= 0 {
		t.Errorf("%s has revision %d, and the first key %d", snapshot.Items[i].Key, snapshot.Items[i].Revision, revision)
	}
	if _, err := n.Client().Get(t.Context(), "/traefik/old", client.AtRevision(revision-1)); err != nil {
		t.Errorf("the pruned key was gone a revision earlier: %v", err)
	}
	runAgainst(t, n, routes(99_999), "apply", "-", "--dry-run", "--exit-code")
}

// Each transaction of this import fits the quota by itself.
func TestAnImportIsCheckedWholeAndToTheByte(t *testing.T) {
	n := openNode(t)
	c, ctx := n.Client(), t.Context()
	var items []api.Item
	for i := range 2500 {
		items = append(items, api.Item{Key: fmt.Sprintf("/app/%04d", i), Value: []byte("1")})
	}
	var file bytes.Buffer
	check(t, dump.Write(&file, items))
	runAgainst(t, n, file.Bytes(), "import", "-")
	full, err := c.Status(ctx)
	check(t, err)
	runAgainst(t, n, nil, "del", "--prefix", "/app/")
	wantRefusal := func(want error) {
		t.Helper()
		for _, dryRun := range []string{"--dry-run=true", "--dry-run=false"} {
			_, err := tryAgainst(t, n, file.Bytes(), "import", "-", dryRun)
			if keys := runAgainst(t, n, nil, "ls"); !errors.Is(err, want) || len(keys) > 0 {
				t.Fatalf("with %s: got %v, and the keys %.40q", dryRun, err, keys)
			}
		}
	}

	_, err = c.SetRule(ctx, api.Rule{Prefix: "/app/", KeyPatterns: []string{`[01]\d+`}})
	check(t, err)
	wantRefusal(api.ErrInvalid)
	check(t, c.RemoveRule(ctx, "/app/"))

	_, err = c.ChangeSettings(ctx, api.Settings{QuotaBytes: full.Usage.StoreBytes - 1})
	check(t, err)
	wantRefusal(api.ErrQuotaExceeded)
	_, err = c.ChangeSettings(ctx, api.Settings{QuotaBytes: full.Usage.StoreBytes})
	check(t, err)
	runAgainst(t, n, file.Bytes(), "import", "-")
}
