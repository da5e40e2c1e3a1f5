package clustertest

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// wantFailure wants a command to have failed with a message that has all the words.
func wantFailure(t *testing.T, result rig.Result, words ...string) {
	t.Helper()
	if result.Status != 1 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(result.Stderr, word) }) {
		t.Errorf("want status 1 and a message with %q; got status %d and:\n%s", words, result.Status, result.Stderr)
	}
}

func TestSIGTERMHandsLeadershipOver(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := rig.Start(t, rig.Config{})
	// Left alone, the heir could not even begin an election: it needs the vote
	// of a leader that gives way while it still runs.
	absent := c.Except(c.Leader())[0]
	absent.Kill()
	leader := c.Leader()
	heir := c.Except(absent, leader)[0]
	before, err := heir.Status()
	check(t, err)
	leader.Stop()
	awaitStatus(t, heir, "to begin a term", func(s api.Status) bool { return s.Term > before.Term })
}

func TestARollingRestartFailsNoCallOfTheGoClient(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	c := rig.Start(t, rig.Config{Kafka: broker})
	s := newSite(t, c, broker)
	watched := s.watchUntil("/last")
	load := startLoad(t, c)
	for _, n := range c.Nodes {
		load.progress(20)
		n.Stop()
		load.progress(20)
		c.StartAll()
	}
	history := load.stop()
	for _, w := range history {
		if value := string(w.ops[0].Value); w.err != nil && strings.HasPrefix(value, "client") {
			t.Errorf("%s: %v", value, w.err)
		}
	}
	last := api.Put("/last", []byte("write"))
	history = append(history, write{ops: []api.Op{last}, revision: s.commit(last)})
	events := watched()
	check(t, inOrder(events))
	check(t, exactlyOnce(events, history))
	checkFeed(t, c, broker, history)
}

func TestWithoutAQuorumAWriteFailsAndSaysWhetherItMayBeApplied(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := rig.Start(t, rig.Config{})
	alone := c.Leader()
	_, err := alone.Do(http.MethodPut, "/v1/kv/before", "v")
	check(t, err)
	for _, n := range c.Except(alone) {
		n.Freeze() // silently, so that the leader may yet take a write into its log
	}
	put := func(key string) error {
		const timeout, slack = time.Second, 5 * time.Second
		began := time.Now()
		_, err := alone.Do(http.MethodPut, "/v1/kv/"+key, "v", api.HeaderTimeout+": "+timeout.String())
		if took := time.Since(began); took > timeout+slack {
			t.Errorf("a write with a timeout of %v took %v", timeout, took)
		}
		return err
	}

	refused := []string{"later", "cli"}
	if err := put("at-once"); errors.Is(err, api.ErrNoLeader) {
		refused = append(refused, "at-once")
	} else if !errors.Is(err, api.ErrOutcomeUnknown) {
		t.Errorf("a write as the quorum went: %v", err)
	}
	awaitStatus(t, alone, "to step down", func(s api.Status) bool { return s.Leader == "" })
	if err := put("later"); !errors.Is(err, api.ErrNoLeader) {
		t.Errorf("a write with no leader: %v", err)
	}
	wantFailure(t, rig.Exec(t, "", rig.Tenure(t), "put", "cli", "v", "--timeout", "3s", "--endpoints", string(alone.Endpoint)), "no_leader")

	if _, err := alone.Do(http.MethodGet, "/v1/kv/before", "", api.HeaderTimeout+": 1s"); !errors.Is(err, api.ErrNoLeader) {
		t.Errorf("a linearizable read with no leader: %v", err)
	}
	if alone.Ready() == nil {
		t.Error("it says that it is ready")
	}
	for _, path := range []string{"/healthz", "/v1/kv/before?consistency=stale"} {
		_, err := alone.Do(http.MethodGet, path, "")
		check(t, err)
	}

	for _, n := range c.Except(alone) {
		n.Thaw()
	}
	wait.For(t, "writes to resume", func() error { return put("after") })
	for _, key := range refused {
		if _, err := alone.Do(http.MethodGet, "/v1/kv/"+key, ""); !errors.Is(err, api.ErrNotFound) {
			t.Errorf("%s was said not to be applied, but reading it gives: %v", key, err)
		}
	}
}

func TestAPortInUseNamesItsFlag(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for _, test := range []struct{ flag, network string }{
		{"--http-addr", "tcp"}, {"--raft-addr", "tcp"}, {"--gossip-addr", "tcp"}, {"--gossip-addr", "udp"},
	} {
		t.Run(test.flag+" "+test.network, func(t *testing.T) {
			n, addr := rig.New(t, rig.Config{Nodes: 1}).Nodes[0], rig.Addr(t)
			occupy(t, test.network, addr)
			wantFailure(t, rig.Exec(t, "", append(n.Command(), test.flag, addr)...), addr, "in use", test.flag)
		})
	}
}

func occupy(t *testing.T, network, addr string) {
	t.Helper()
	if network == "udp" {
		socket, err := net.ListenPacket(network, addr)
		check(t, err)
		t.Cleanup(func() { socket.Close() })
		return
	}
	listener, err := net.Listen(network, addr)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
}

func TestADataDirectoryThatCannotBeUsedGetsAMessage(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := rig.Start(t, rig.Config{Nodes: 1, Flags: []string{"--snapshot-bytes", "4096"}})
	n := c.Nodes[0]
	serve := func(t *testing.T, dir string, flags ...string) rig.Result {
		other := rig.New(t, rig.Config{Nodes: 1, Flags: flags}).Nodes[0]
		other.DataDir = dir
		return rig.Exec(t, "", other.Command()...)
	}
	put := func(value string) {
		_, err := n.Do(http.MethodPut, "/v1/kv/k", value)
		check(t, err)
	}
	put(strings.Repeat("in the snapshot ", 1000))
	awaitStatus(t, n, "to take a snapshot", func(s api.Status) bool { return s.SnapshotIndex > 0 })
	put("only in the log")

	t.Run("locked", func(t *testing.T) { wantFailure(t, serve(t, n.DataDir), n.DataDir, "locked") })
	n.Kill()
	t.Run("another node's", func(t *testing.T) { wantFailure(t, serve(t, n.DataDir, "--name", "n9"), `"n1"`, `"n9"`, "--data-dir") })
	t.Run("not ours", func(t *testing.T) { wantFailure(t, serve(t, c.Dir), c.Dir, "not a Tenure data directory") })
	t.Run("a file", func(t *testing.T) { wantFailure(t, serve(t, filepath.Join(c.Dir, "n1.log")), "not a directory") })

	replace := func(old, with string) func(string) string {
		return func(content string) string { return strings.ReplaceAll(content, old, with) }
	}
	for _, test := range []struct {
		name, files string
		damage      func(content string) string
	}{
		{"a changed identity", "identity", replace("n1", "n2")},
		{"an empty log", "raft.db", func(string) string { return "" }},
		{"a log cut short", "raft.db", func(s string) string { return s[:3*os.Getpagesize()] }},
		{"garbage for a log", "raft.db", func(s string) string { return strings.Repeat("?", len(s)) }},
		{"garbage after the log's header", "raft.db", func(s string) string {
			return s[:2*os.Getpagesize()] + strings.Repeat("?", len(s)-2*os.Getpagesize())
		}},
		{"a changed log entry", "raft.db", replace("only in the log", "only in the fog")},
		{"a snapshot cut short", "snapshots/*/state.bin", func(s string) string { return s[:len(s)/2] }},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(n.DataDir)))
			files, err := filepath.Glob(filepath.Join(dir, test.files))
			check(t, err)
			for _, file := range files {
				content, err := os.ReadFile(file)
				check(t, err)
				check(t, os.WriteFile(file, []byte(test.damage(string(content))), 0o600))
			}
			wantFailure(t, serve(t, dir), dir, "damaged")
		})
	}

	c.StartAll()
	if got := rig.Output(t, "", c.CLI("get", "k")...); got != "only in the log" {
		t.Errorf("after all that the node itself has %q", got)
	}
}
