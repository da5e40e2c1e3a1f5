package replica

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/tenure/tenure/internal/testutil/logtest"
	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node/internal/datadir"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A journal is an FSM that remembers how each entry starts.
type journal struct {
	mu       sync.Mutex
	entries  []string
	restores int
	reject   error // what Restore returns
}

func (j *journal) Apply(entry *raft.Log) any { return j.ApplyBatch([]*raft.Log{entry})[0] }

func (j *journal) ApplyBatch(entries []*raft.Log) []any {
	j.mu.Lock()
	defer j.mu.Unlock()
	responses := make([]any, len(entries))
	for i, entry := range entries {
		if entry.Type == raft.LogCommand {
			j.entries = append(j.entries, string(entry.Data[:min(len(entry.Data), 16)]))
			responses[i] = len(j.entries)
		}
	}
	return responses
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func (j *journal) Snapshot() (raft.FSMSnapshot, error) { return journalSnapshot(j.read()), nil }

func (j *journal) Restore(from io.ReadCloser) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.reject != nil {
		return j.reject
	}
	j.entries = nil
	j.restores++
	return gob.NewDecoder(from).Decode(&j.entries)
}

type journalSnapshot []string

func (s journalSnapshot) Persist(to raft.SnapshotSink) error {
	return gob.NewEncoder(to).Encode([]string(s))
}
func (journalSnapshot) Release() {}

type node struct {
	*Replica
	name, path, id string
	addr           atomic.Pointer[string]
	dir            *datadir.Dir
	fsm            *journal
	logs           logtest.Buffer
	failed         chan error
	disk           atomic.Pointer[func() error] // runs before each write
}

// Barrier commits an entry that changes nothing.
func (n *node) Barrier(ctx context.Context) error { return n.submit(ctx, n.barrier) }

type cluster struct {
	t         *testing.T
	nodes     []*node
	links     map[[2]string]*link
	founders  []string
	configure func(*Config)
}

// newCluster makes the nodes' directories. The first few are its founders.
func newCluster(t *testing.T, size, founders int) *cluster {
	c := &cluster{t: t, links: make(map[[2]string]*link), configure: func(*Config) {}}
	for i := range size {
		n := &node{name: fmt.Sprint("n", i), path: t.TempDir()}
		n.addr.Store(new(string))
		dir := must(datadir.Open(n.path, n.name))
		n.id = dir.ID()
		if err := dir.SetCluster("test"); err != nil {
			t.Fatal(err)
		}
		dir.Close()
		c.nodes = append(c.nodes, n)
		if i < founders {
			c.founders = append(c.founders, n.id)
		}
	}
	for _, from := range c.nodes {
		for _, to := range c.others(from) {
			l := &link{listener: must(net.Listen("tcp", "127.0.0.1:0")), to: to}
			l.set(open)
			l.relays.Go(func() { serve(l.listener, l.relay) })
			c.links[[2]string{from.id, to.id}] = l
		}
	}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			c.stop(n)
			if t.Failed() {
				t.Logf("%s %s:\n%s", n.name, n.id, n.logs.String())
			}
		}
		for _, l := range c.links {
			l.listener.Close()
			l.relays.Wait()
		}
	})
	return c
}

func startCluster(t *testing.T, size int) *cluster {
	c := newCluster(t, size, size)
	c.start(c.nodes...)
	return c
}

func (c *cluster) start(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		if err := c.tryStart(n, new(journal)); err != nil {
			c.t.Fatal(err)
		}
	}
}

// tryStart gives the node a new address every time.
func (c *cluster) tryStart(n *node, fsm *journal) error {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.addr.Store(new(listener.Addr().String()))
	n.dir, n.fsm, n.failed = must(datadir.Open(n.path, n.name)), fsm, make(chan error, 1)
	failed := n.failed
	cfg := Config{
		Dir:      n.dir,
		Listener: listener,
		FSM:      fsm,
		Logger:   slog.New(slog.NewTextHandler(&n.logs, nil)),
		Fail:     func(err error) { failed <- err },
		Resolve: func(id string) (string, bool) {
			if l := c.links[[2]string{n.id, id}]; l != nil {
				return l.listener.Addr().String(), true
			}
			return "", false
		},
		beforeWrite: func() error {
			if disk := n.disk.Load(); disk != nil {
				return (*disk)()
			}
			return nil
		},
	}
	if slices.Contains(c.founders, n.id) {
		cfg.Founders = c.founders
	}
	c.configure(&cfg)
	var err error
	if n.Replica, err = Start(cfg); err != nil {
		n.dir.Close()
	}
	return err
}

// stop looks like a crash to the other nodes.
func (c *cluster) stop(n *node) {
	if n.Replica != nil {
		n.Close()
		<-n.closed
		n.dir.Close()
		n.Replica = nil
		n.addr.Store(new(string)) // another test may be given the port
	}
}

func (c *cluster) others(except ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return slices.Contains(except, n) })
}

func (c *cluster) link(from, to *node) *link { return c.links[[2]string{from.id, to.id}] }

func (c *cluster) setLinks(n *node, mode linkMode) {
	for _, other := range c.others(n) {
		c.link(n, other).set(mode)
		c.link(other, n).set(mode)
	}
}

// onLeader repeats an action on whichever node leads, until it succeeds.
func (c *cluster) onLeader(act func(context.Context, *node) error, except ...*node) (leader *node) {
	c.t.Helper()
	wait.Until(c.t, "a leader has done it", func() bool {
		for _, leader = range c.others(except...) {
			if leader.Replica != nil && leader.leads() {
				ctx, cancel := context.WithTimeout(c.t.Context(), patience/4)
				err := act(ctx, leader)
				cancel()
				if err == nil {
					return true
				}
			}
		}
		return false
	})
	return leader
}

// write commits an entry at least once, and returns the leader that did it.
func (c *cluster) write(entry string, except ...*node) *node {
	c.t.Helper()
	return c.onLeader(func(ctx context.Context, n *node) error {
		_, err := n.Apply(ctx, []byte(entry))
		return err
	}, except...)
}

// converge waits until all running nodes have applied the same entries, which
// it returns without the repeats that write may have made.
func (c *cluster) converge() []string {
	c.t.Helper()
	want := c.onLeader(func(ctx context.Context, n *node) error { return n.Barrier(ctx) }).fsm.read()
	for _, n := range c.nodes {
		wait.Until(c.t, n.name+" has caught up", func() bool { return n.Replica == nil || slices.Equal(n.fsm.read(), want) })
	}
	return slices.Compact(want)
}

func (c *cluster) wantEntries(want ...string) {
	c.t.Helper()
	if got := c.converge(); !slices.Equal(got, want) {
		c.t.Fatalf("entries = %q, want %q", got, want)
	}
}

func (n *node) wantFailure(t *testing.T, parts ...string) {
	t.Helper()
	select {
	case err := <-n.failed:
		wantError(t, err, parts...)
	case <-time.After(patience):
		t.Fatalf("%s has not failed", n.name)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want one with %q", err, part)
		}
	}
}
