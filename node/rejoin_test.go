package node_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/node"
)

// This is a StatefulSet that is scaled down and up again, on the volume that it kept.
func TestARemovedNodeRejoinsOnlyIfItIsToldTo(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	start := func(config node.Config) (*node.Node, error) {
		config.HTTPAddr, config.RaftAddr, config.GossipAddr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
		n, err := node.Open(ctx, config)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = n.Close() })
		return n, n.WaitReady(ctx)
	}
	mustStart := func(config node.Config) *node.Node {
		t.Helper()
		n, err := start(config)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	n1 := mustStart(node.Config{Name: "n1", DataDir: t.TempDir()})
	join := []string{n1.GossipAddr()}
	mustStart(node.Config{Name: "n2", DataDir: t.TempDir(), Join: join})
	last := node.Config{Name: "n3", DataDir: t.TempDir(), Join: join}
	_, err := n1.Client().Put(ctx, "/kept", []byte("1"))
	if err := errors.Join(err, mustStart(last).Close(), n1.Client().RemoveMember(ctx, "n3")); err != nil {
		t.Fatal(err)
	}

	// A start without the option changes nothing, and the first with it only learns of the removal.
	for _, last.Rejoin = range []bool{false, false, true} {
		n, err := start(last)
		if !errors.Is(err, api.ErrForbidden) {
			t.Fatalf("with Rejoin %t, a removed node gave %v", last.Rejoin, err)
		}
		_ = n.Close()
	}
	if item, err := mustStart(last).Client().Get(ctx, "/kept"); err != nil || string(item.Value) != "1" {
		t.Errorf("the new member read %q, %v", item.Value, err)
	}

	if _, err := start(node.Config{Name: "alone", DataDir: t.TempDir(), Rejoin: true}); err == nil || !strings.Contains(err.Error(), "--join") {
		t.Errorf("a node with nothing to join gave %v", err)
	}
}
