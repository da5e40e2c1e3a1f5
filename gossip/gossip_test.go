package gossip

import (
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/goleak"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/logtest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestMain(m *testing.M) {
	// Memberlist cannot cancel a probe: see Close.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func id(n int) string { return fmt.Sprintf("%032x", n) }

type node struct {
	*Gossip
	t    *testing.T
	logs *logtest.Buffer
}

// config gives each test a cluster of its own, since the nodes of one keep
// calling ports that another may have been given since.
func config(t *testing.T, n int, join ...string) Config {
	cluster := fmt.Sprintf("%032x", t.Name())
	return Config{
		Self:     Meta{Name: fmt.Sprint("n", n), ID: id(n), Cluster: cluster[len(cluster)-32:], RaftAddr: "raft:1"},
		BindAddr: "127.0.0.1:0",
		Join:     join,
	}
}

// withoutProbes makes a node that cannot find out by itself that a peer is gone.
func withoutProbes(cfg Config) Config {
	cfg.tune = func(conf *memberlist.Config) { conf.ProbeInterval = time.Hour }
	return cfg
}

func startNode(t *testing.T, cfg Config) node {
	t.Helper()
	logs := new(logtest.Buffer)
	cfg.Logger = slog.New(slog.NewTextHandler(logs, nil))
	var g *Gossip
	// A port that was just given up may be lent to a connection for a moment.
	err := wait.Poll(wait.Patience, func() (err error) {
		g, err = Start(cfg)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return node{g, t, logs}
}

// crash stops a node without a word to its peers.
func (n node) crash() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	n.stop()
	_ = n.list.Shutdown()
}

// await looks again only when Peers says that something has changed.
func (n node) await(what string, holds func([]Peer) bool) {
	n.t.Helper()
	for deadline := time.After(wait.Patience); ; {
		peers, changed := n.Peers()
		if holds(peers) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			n.t.Fatalf("timed out waiting for %s; peers are %+v", what, peers)
		}
	}
}

func (n node) awaitStatuses(want ...api.Liveness) {
	n.t.Helper()
	n.await(fmt.Sprint(want), func(peers []Peer) bool {
		return slices.EqualFunc(peers, want, func(p Peer, status api.Liveness) bool { return p.Status == status })
	})
}

func (n node) awaitLog(part string) {
	n.t.Helper()
	wait.Until(n.t, "a log line with "+part, func() bool { return strings.Contains(n.logs.String(), part) })
}

func TestTheThreeStatuses(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	first := startNode(t, config(t, 1))
	restarts, leaves, crashes := startNode(t, config(t, 2, first.Addr())), startNode(t, config(t, 3, first.Addr())), startNode(t, config(t, 4, first.Addr()))
	for _, n := range []node{first, restarts, leaves, crashes} {
		n.awaitStatuses(api.Alive, api.Alive, api.Alive, api.Alive)
	}
	if err := leaves.Leave(); err != nil {
		t.Fatal(err)
	}
	restarts.Close()
	crashes.crash()
	first.awaitStatuses(api.Alive, api.Unreachable, api.Removed, api.Unreachable)
	if addr, ok := first.RaftAddr(id(4)); !ok || addr != "raft:1" {
		t.Errorf("RaftAddr of an unreachable node = %q, %v", addr, ok)
	}
	if logs := first.logs.String(); strings.Contains(logs, "memberlist") {
		t.Errorf("logged:\n%s", logs)
	}
	if restarts.Update(func(*Meta) {}) == nil || restarts.Leave() == nil || leaves.Close() != nil {
		t.Error("after Close, Update and Leave must fail and Close must not")
	}
}

func TestCloseTellsPeers(t *testing.T) {
	t.Parallel()
	first := startNode(t, withoutProbes(config(t, 1)))
	second := startNode(t, config(t, 2, first.Addr()))
	first.awaitStatuses(api.Alive, api.Alive)
	second.awaitStatuses(api.Alive, api.Alive)
	second.Close()
	first.awaitStatuses(api.Alive, api.Unreachable)
}

func TestUpdate(t *testing.T) {
	t.Parallel()
	first := startNode(t, config(t, 1))
	second := startNode(t, config(t, 2, first.Addr()))
	for _, change := range []func(*Meta){
		func(m *Meta) { m.Name = strings.Repeat("n", 512) },
		func(m *Meta) { m.ID = id(9) },
		func(m *Meta) { m.Proposal = "xyz" },
	} {
		if second.Update(change) == nil {
			t.Error("a bad update was accepted")
		}
	}
	want := config(t, 2).Self
	want.Expect, want.Proposal = 3, id(7)
	if err := second.Update(func(m *Meta) { m.Expect, m.Proposal = 3, id(7) }); err != nil {
		t.Fatal(err)
	}
	first.await("the update", func(peers []Peer) bool { return slices.Contains(peers, Peer{want, api.Alive}) })
}

func TestAQuickRestartAtANewAddressReplacesTheOldProcess(t *testing.T) {
	t.Parallel()
	first := startNode(t, withoutProbes(config(t, 1)))
	old := startNode(t, config(t, 2, first.Addr()))
	first.awaitStatuses(api.Alive, api.Alive)
	old.crash()
	cfg := config(t, 2, first.Addr())
	cfg.Self.RaftAddr = "raft:2"
	startNode(t, cfg)
	first.await("the new process", func(peers []Peer) bool {
		return len(peers) == 2 && peers[1] == Peer{cfg.Self, api.Alive}
	})
}

func TestANodeWithNobodyToJoinIsFoundAgain(t *testing.T) {
	t.Parallel()
	lost := startNode(t, config(t, 1))
	middle := startNode(t, config(t, 2, lost.Addr()))
	finder := startNode(t, config(t, 3, middle.Addr())) // its Join does not name the first
	lost.awaitStatuses(api.Alive, api.Alive, api.Alive)
	finder.awaitStatuses(api.Alive, api.Alive, api.Alive)
	lost.Close()
	middle.Close()
	finder.awaitStatuses(api.Unreachable, api.Unreachable, api.Alive)
	cfg := config(t, 1)
	cfg.BindAddr = lost.Addr()
	startNode(t, cfg)
	finder.awaitStatuses(api.Alive, api.Unreachable, api.Alive)
}

func TestJoinKeepsTryingADNSName(t *testing.T) {
	t.Parallel()
	cfg := config(t, 1)
	cfg.AdvertiseAddr = "localhost:0"
	late := startNode(t, cfg)
	late.Close()
	host, port, _ := net.SplitHostPort(late.Addr())
	if host != "localhost" || port == "0" {
		t.Fatalf("Addr = %s", late.Addr())
	}
	early := startNode(t, config(t, 2, late.Addr()))
	if got := early.Unanswered(); !slices.Equal(got, []string{late.Addr()}) {
		t.Errorf("Unanswered = %v", got)
	}
	cfg.BindAddr = late.Addr()
	startNode(t, cfg)
	early.await("an answer", func([]Peer) bool { return len(early.Unanswered()) == 0 })
	if peers, _ := early.Peers(); len(peers) != 2 {
		t.Errorf("the address has answered, but the peers are %+v", peers)
	}
}

func TestAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	ours := startNode(t, config(t, 1))
	cfg := config(t, 2, ours.Addr())
	cfg.Self.Cluster = id(99)
	theirs := startNode(t, cfg)
	for _, n := range []node{ours, theirs} {
		n.awaitLog("belongs to another cluster")
		if peers, _ := n.Peers(); len(peers) != 1 {
			t.Errorf("peers = %+v", peers)
		}
	}
}

func TestANodeThatGoesToAnotherClusterIsLeftOut(t *testing.T) {
	t.Parallel()
	ours := startNode(t, config(t, 1))
	cfg := config(t, 2, ours.Addr())
	cfg.Self.Cluster = ""
	undecided := startNode(t, cfg)
	ours.await("the newcomer", func(peers []Peer) bool { return len(peers) == 2 })
	undecided.await("the cluster", func(peers []Peer) bool { return len(peers) >= 2 })
	if err := undecided.Update(func(m *Meta) { m.Cluster = id(98) }); err != nil {
		t.Fatal(err)
	}
	ours.awaitStatuses(api.Alive)
	undecided.awaitStatuses(api.Alive)
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	taken := startNode(t, config(t, 1)).Addr()
	for want, change := range map[string]func(*Config){
		"--gossip-addr":         func(c *Config) { c.BindAddr = taken },
		"--gossip-advertise":    func(c *Config) { c.AdvertiseAddr = "0.0.0.0:1" },
		"missing port":          func(c *Config) { c.BindAddr = "127.0.0.1" },
		"not a host and a port": func(c *Config) { c.Join = []string{"n1"} },
		"too long":              func(c *Config) { c.Self.RaftAddr = strings.Repeat("a", 450) },
		"hex digits":            func(c *Config) { c.Self.ID = "n1" },
		"founders":              func(c *Config) { c.Self.Expect = 256 },
	} {
		cfg := config(t, 2)
		change(&cfg)
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Start = %v, want an error with %q", err, want)
		}
	}
}
