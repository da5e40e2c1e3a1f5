// Package servicetest runs a service over a bare state machine, for the tests of the service and its protocols.
package servicetest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/rules"
	"github.com/tenure/tenure/node/internal/fleet"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/ownership"
)

// Node is a backend that applies each write straight to a state machine.
type Node struct {
	*fsm.Machine
	// Now gives each entry its time.
	Now func() time.Time
	// Leaderless says that there is no leader, and has linearizable reads wait in vain.
	Leaderless atomic.Bool

	mu      sync.Mutex
	stopped *fsm.View
	rules   rules.Checker
}

// Start returns a service that runs until the test ends, and its backend.
func Start(t testing.TB, config service.Config) (*service.Service, *Node) {
	n := &Node{Machine: fsm.New(func(err error) { t.Error(err) }), Now: time.Now}
	config.Backend = n
	if config.Fleet == nil {
		config.Fleet = fleet.New(fleet.Config{View: n.View})
	}
	s := service.New(config)
	go s.Run(t.Context())
	return s, n
}

// Lag has the node's own view stand still, while its reads and writes reach the leader.
func (n *Node) Lag() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = n.Machine.View()
}

// View implements [service.Backend].
func (n *Node) View() *fsm.View {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped != nil {
		return n.stopped
	}
	return n.Machine.View()
}

// WriteAll implements [service.Backend].
func (n *Node) WriteAll(_ context.Context, commands []*pb.Command) []*pb.Result {
	n.mu.Lock()
	defer n.mu.Unlock()
	commands = slices.Clone(commands)
	for i, cmd := range commands {
		commands[i] = n.rules.Stamp(n.Machine.View().Rules(), cmd)
	}
	entry, _ := fsm.EncodeEntry(&pb.Entry{Time: n.Now().UnixNano(), Commands: commands}, fsm.Format)
	results, _ := fsm.Results(n.Apply(&raft.Log{Index: n.Machine.View().Index() + 1, Term: 1, Data: entry}))
	return results
}

// Read implements [service.Backend].
func (n *Node) Read(ctx context.Context) (*fsm.View, error) {
	if n.Leaderless.Load() {
		<-ctx.Done()
		return nil, api.ErrNoLeader.Errorf("no leader")
	}
	return n.Machine.View(), nil
}

// ReadStale implements [service.Backend].
func (n *Node) ReadStale() (*fsm.View, error) { return n.View(), nil }

// Members implements [service.Backend].
func (*Node) Members(view *fsm.View) []ownership.Member { return view.Ownership().Members() }

// HasLeader implements [service.Backend].
func (n *Node) HasLeader() bool { return !n.Leaderless.Load() }

// Status implements [service.Backend].
func (*Node) Status(context.Context) api.Status { return api.Status{} }

// Ready implements [service.Backend].
func (*Node) Ready(context.Context) error { return nil }

// Leave implements [service.Backend]. There are no members.
func (*Node) Leave(context.Context, string) (uint64, error) {
	return 0, api.ErrNotFound.Errorf("no members")
}

// Renew implements [service.Backend]. There are no leases.
func (*Node) Renew(context.Context, string, api.RenewRequest) (api.Renewal, error) {
	return api.Renewal{}, api.ErrLeaseLost.Errorf("no leases")
}

// TimeKeyLeases implements [service.Backend]. No time passes.
func (n *Node) TimeKeyLeases(_ context.Context, query *pb.KeyLeaseQuery) (times []*pb.KeyLeaseTime, revision uint64, err error) {
	view := n.Machine.View()
	for _, id := range query.Ids {
		ttl := view.KeyLease(id).GetTtl()
		times = append(times, &pb.KeyLeaseTime{Ttl: ttl, Remaining: ttl})
	}
	return times, view.Revision(), nil
}
