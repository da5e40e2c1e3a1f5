// Package relay lets any node answer any request. It takes writes, reads and
// renewals to the leader, wherever that is, and tries again across an election.
//
// It is a part of package node, and may import whatever that may.
package relay

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/batch"
	"github.com/tenure/tenure/node/internal/leader"
)

// The pause between attempts doubles from the first to the last. News of a leader cuts it short.
const (
	firstPause = time.Millisecond
	lastPause  = 100 * time.Millisecond
)

// Cluster is the other nodes, as this one sees them.
type Cluster interface {
	// Leader returns the leader's id, or "". The channel is closed when that changes.
	Leader() (id string, changed <-chan struct{})
	// Term returns the newest term that this node knows of.
	Term() uint64
	// Call is [peer.Client.Call].
	Call(ctx context.Context, id string, call *pb.Call) (*pb.Answer, error)
}

// Relay is one node's way to the leader.
type Relay struct {
	self    string
	machine *fsm.Machine
	cluster Cluster
	term    atomic.Pointer[leader.Term] // set while this node leads
	loaded  atomic.Bool                 // set by the first Read

	// A follower's waiting writes share one call to the leader, and so do its reads.
	writes *batch.Queue[[]*pb.Command, []*pb.Result]
	reads  batch.Shared[uint64]
}

// New returns the relay of the node with the given id. It does nothing until Run.
func New(self string, machine *fsm.Machine, cluster Cluster) *Relay {
	r := &Relay{self: self, machine: machine, cluster: cluster}
	r.writes = batch.NewGrouped(leader.WriteLimits, r.forward)
	r.reads = batch.NewShared(leader.MaxReaders, r.askReadIndex)
	return r
}

// Run carries requests until ctx ends.
func (r *Relay) Run(ctx context.Context) {
	var queues sync.WaitGroup
	queues.Go(func() { r.writes.Run(ctx) })
	queues.Go(func() { r.reads.Run(ctx) })
	queues.Wait()
}

// SetTerm gives the relay this node's term when it begins, and nil when it ends.
func (r *Relay) SetTerm(term *leader.Term) { r.term.Store(term) }

// Answer answers another node's call for the leader. It never passes one on.
func (r *Relay) Answer(ctx context.Context, call *pb.Call) (*pb.Answer, error) {
	if term := r.term.Load(); term != nil {
		return term.Answer(ctx, call)
	}
	return nil, errNoLeader
}

var errNoLeader = api.ErrNoLeader.Errorf("no leader is known")

// CallOnce makes one attempt at a call to the leader.
func (r *Relay) CallOnce(ctx context.Context, call *pb.Call) (*pb.Answer, error) {
	id, changed := r.cluster.Leader()
	if id == "" || id == r.self {
		return r.Answer(ctx, call)
	}
	// A frozen leader neither answers nor hangs up, so stop waiting once it has been replaced.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return r.cluster.Call(ctx, id, call)
}

// Call makes a call that is safe to repeat, until the leader answers it.
func (r *Relay) Call(ctx context.Context, call *pb.Call) (answer *pb.Answer, err error) {
	err = r.persist(ctx, func() error {
		answer, err = r.CallOnce(ctx, call)
		return err
	})
	return answer, unanswered(err)
}

// Renew renews a lease.
func (r *Relay) Renew(ctx context.Context, name string, request api.RenewRequest) (api.Renewal, error) {
	answer, err := r.Call(ctx, &pb.Call{Request: &pb.Call_Renew{Renew: &pb.Renew{
		Lease: &pb.LeaseRef{Name: name, Lease: request.Lease}, Seen: request.Seen, Incremental: request.Incremental,
	}}})
	return answer.GetRenewal().API(), err
}

// TimeKeyLeases asks how long leases for keys have left, and may renew them.
func (r *Relay) TimeKeyLeases(ctx context.Context, query *pb.KeyLeaseQuery) (times []*pb.KeyLeaseTime, revision uint64, err error) {
	answer, err := r.Call(ctx, &pb.Call{Request: &pb.Call_KeyLeases{KeyLeases: query}})
	return answer.GetKeyLeases(), answer.GetRevision(), err
}

// persist repeats an attempt for as long as it fails for want of a leader, and ctx allows.
func (r *Relay) persist(ctx context.Context, attempt func() error) error {
	for pause := (backoff.Backoff{Min: firstPause, Max: lastPause}); ; {
		_, changed := r.cluster.Leader()
		err := attempt()
		if !transient(err) {
			return err
		}
		select {
		case <-changed:
			pause.Reset()
		case <-time.After(pause.Next()):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return err
		}
	}
}

func transient(err error) bool {
	return errors.Is(err, api.ErrNoLeader) || errors.Is(err, api.ErrOutcomeUnknown)
}

// unanswered words the end of persist for a request that has no outcome to be in doubt about.
func unanswered(err error) error {
	if transient(err) {
		return api.ErrNoLeader.Errorf("no leader answered in time (%s); check that a majority of the nodes is running and connected", cause(err))
	}
	return err
}

func cause(err error) string {
	if e, ok := errors.AsType[*api.Error](err); ok {
		return e.Message
	}
	return err.Error()
}
