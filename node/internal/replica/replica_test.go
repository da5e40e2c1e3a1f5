package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/wait"
)

// setTimeout changes how long a node waits before it campaigns by itself.
func (n *node) setTimeout(timeout time.Duration) {
	err := n.transport.tuning.change(n.raft, func(conf *raft.ReloadableConfig) {
		conf.HeartbeatTimeout, conf.ElectionTimeout = timeout, timeout
	})
	if err != nil {
		panic(err)
	}
}

// settle returns a leader that all follow, and whose followers will start no
// election on their own, however slow the machine.
func (c *cluster) settle() *node {
	return c.onLeader(func(ctx context.Context, leader *node) error {
		for _, n := range c.others(leader) {
			n.setTimeout(time.Hour)
		}
		err := leader.Barrier(ctx)
		if err != nil || slices.ContainsFunc(c.nodes, func(n *node) bool { return n.leadership() != leader.leadership() }) {
			c.unsettle()
			return errors.New("not settled")
		}
		return nil
	})
}

func (c *cluster) unsettle() {
	for _, n := range c.nodes {
		if n.Replica != nil {
			n.setTimeout(electionTimeout)
		}
	}
}

// hangDisk makes a node's writes wait until the returned function is called.
func (n *node) hangDisk(t *testing.T) (release func()) {
	released := make(chan struct{})
	n.disk.Store(new(func() error { <-released; return nil }))
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func TestEntriesSurviveARestartOfEveryNodeAtNewAddresses(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.write("a")
	c.stop(c.write("b"))
	c.write("c")
	for _, n := range c.nodes {
		c.stop(n)
	}
	c.start(c.nodes...)
	c.wantEntries("a", "b", "c")
}

func TestALoneNodeAppliesQuietly(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.write("a")
	applied, err := n.Apply(t.Context(), []byte("b"))
	if err != nil || applied.Response != 2 || applied.Index != n.CommitIndex() {
		t.Errorf("Apply = %+v, %v; want the second entry, at index %d", applied, err, n.CommitIndex())
	}
	if err := n.StepDown(t.Context()); err != nil || !n.leads() {
		t.Errorf("StepDown of the only voter = %v, leads = %v", err, n.leads())
	}
	c.stop(n)
	if logs := n.logs.String(); logs != "" {
		t.Errorf("logged:\n%s", logs)
	}
}

func TestFoundersMustIncludeTheNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.configure = func(cfg *Config) { cfg.Founders = []string{"other"} }
	wantError(t, c.tryStart(c.nodes[0], new(journal)), "not among the founders")
}

func TestAFounderThatHasWrittenNothingVotesAndCatchesUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 2)
	c.start(c.nodes[0])
	c.founders = nil
	c.start(c.nodes[1])
	c.write("a")
	c.wantEntries("a")
}

func TestErrNotLeaderMeansNeverLogged(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader := c.settle()
	if _, err := c.others(leader)[0].Apply(t.Context(), []byte("x")); !errors.Is(err, ErrNotLeader) {
		t.Errorf("Apply on a follower = %v", err)
	}
	c.setLinks(leader, silent)
	before := leader.raft.LastIndex()
	_, err := leader.Apply(t.Context(), []byte("y"))
	if logged := leader.raft.LastIndex() > before; err == nil || logged == errors.Is(err, ErrNotLeader) {
		t.Errorf("Apply without a quorum = %v, logged = %v", err, logged)
	}
	if err := leader.Barrier(t.Context()); err == nil {
		t.Error("a Barrier passed without a quorum")
	}
}

func TestRequestsEndWithTheirContextAndWithClose(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.write("a")
	release := n.hangDisk(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := n.Apply(ctx, []byte("b")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Apply past its deadline = %v", err)
	}

	// These stay in raft's queue, where it would never answer them.
	outcomes := make(chan error)
	const queued = 8
	for range queued {
		future := n.raft.Barrier(0)
		go func() { outcomes <- await(future, n.halted) }()
	}
	n.stop(ErrClosed)
	for range queued {
		if err := n.classify(<-outcomes); !errors.Is(err, ErrClosed) {
			t.Errorf("a queued request ended with %v", err)
		}
	}
	release()
}

func TestLeadRunsOnceForEachTerm(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	var leading sync.WaitGroup
	var mu sync.Mutex
	runs, ended := map[uint64]int{}, map[uint64]bool{}
	for _, n := range c.nodes {
		leading.Go(func() {
			n.Lead(ctx, func(term context.Context, number uint64) {
				mu.Lock()
				runs[number]++
				mu.Unlock()
				<-term.Done()
				mu.Lock()
				ended[number] = true
				mu.Unlock()
			})
		})
	}
	holds := func(check func() bool) func() bool {
		return func() bool { mu.Lock(); defer mu.Unlock(); return check() }
	}
	for range 3 {
		var term uint64
		var changed <-chan struct{}
		c.onLeader(func(ctx context.Context, n *node) error {
			term = n.Term()
			if _, changed = n.Leader(); !holds(func() bool { return runs[term] > 0 })() {
				return errors.New("work has not begun")
			}
			return n.StepDown(ctx)
		})
		<-changed
		wait.Until(t, "the term's work has ended", holds(func() bool { return ended[term] }))
	}
	cancel()
	leading.Wait()
	for term, count := range runs {
		if count != 1 || !ended[term] {
			t.Errorf("term %d: ran %d times, ended = %v", term, count, ended[term])
		}
	}
}

func TestStepDownPassesOverAVoterThatIsDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader := c.settle()
	down, successor := c.others(leader)[0], c.others(leader)[1]
	c.stop(down)
	wait.Until(t, "the leader has handed over", func() bool { return leader.StepDown(t.Context()) == nil && successor.leads() })
}

func TestAFailedStepDownLeavesTheLeaderWorking(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	leader := c.settle()
	follower := c.others(leader)[0]
	release := follower.hangDisk(t)
	wait.Until(t, "the follower is behind", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_ = leader.Barrier(ctx)
		_, busy := follower.store.Writing()
		return busy && leader.Progress(follower.id).Match < leader.raft.LastIndex()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := leader.StepDown(ctx); err == nil && leader.leads() {
		t.Error("StepDown succeeded with no voter caught up")
	}
	release()
	c.write("a", follower)
}

func TestServers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 1)
	c.start(c.nodes...)
	first, second := c.write("a"), c.nodes[1]
	wantServers := func(want ...Server) {
		t.Helper()
		wait.Until(t, fmt.Sprint("the servers are ", want), func() bool { return slices.Equal(second.Servers(), want) })
	}
	wantError(t, first.Promote(t.Context(), second.id), "not in the configuration")
	c.onLeader(func(ctx context.Context, n *node) error { return n.AddNonvoter(ctx, second.id) })
	wantServers(Server{first.id, true}, Server{second.id, false})
	wait.Until(t, "the leader knows that it has caught up", func() bool {
		p := first.Progress(second.id)
		return p.Reachable && p.Match == first.raft.LastIndex()
	})
	c.onLeader(func(ctx context.Context, n *node) error { return n.Promote(ctx, second.id) })
	c.onLeader(func(ctx context.Context, n *node) error { return n.AddNonvoter(ctx, second.id) })
	wantServers(Server{first.id, true}, Server{second.id, true})
	c.onLeader(func(ctx context.Context, n *node) error { return n.Remove(ctx, first.id) })
	wantServers(Server{second.id, true})
	c.stop(first)
	c.write("b")
	c.wantEntries("a", "b")
}

func TestPeerCalls(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	dialled := must(c.nodes[0].DialPeer(t.Context(), c.nodes[1].id))
	accepted := must(c.nodes[1].PeerListener().Accept())
	must(io.WriteString(dialled, "hello"))
	dialled.Close()
	if got := string(must(io.ReadAll(accepted))); got != "hello" {
		t.Errorf("received %q", got)
	}
}

func TestRaftsWarningsAreDemoted(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader := c.settle()
	down := c.others(leader)[0]
	failures := make(chan raft.Observation, 1)
	leader.raft.RegisterObserver(raft.NewObserver(failures, false, func(o *raft.Observation) bool {
		_, failed := o.Data.(raft.FailedHeartbeatObservation)
		return failed || !leader.leads()
	}))
	before := len(leader.logs.String())
	c.stop(down)
	for i := 0; i < 5 && leader.leads(); i++ {
		<-failures
	}
	if logs := leader.logs.String()[before:]; strings.Count(logs, down.id+" error") > 1 || strings.Contains(logs, "heartbeat") {
		t.Errorf("one follower went down, and the leader logged:\n%s", logs)
	}
}
