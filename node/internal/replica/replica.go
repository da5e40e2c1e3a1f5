// Package replica runs hashicorp/raft for one node, and keeps that library's
// sharp edges from the rest of Tenure: its calls take contexts and say whether
// an entry may have committed, a crashed leader is replaced at once, and a disk
// that fails stops the node with a message.
//
// A node's Raft address is its Raft id; peernet finds the real one.
//
// Of Tenure's packages it imports only datadir, peernet, raftstore and internal/ctxtime.
package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/datadir"
	"github.com/tenure/tenure/node/internal/peernet"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const (
	electionTimeout      = 500 * time.Millisecond
	defaultSnapshotBytes = 64 << 20
	defaultTrailingLogs  = 1 << 16
)

// Config describes a replica to Start.
type Config struct {
	// Dir must have a cluster. It stays the caller's to close, after the replica.
	Dir *datadir.Dir
	// Listener is the Raft port. The replica closes it, even if Start fails.
	Listener net.Listener
	// Resolve gives the current address of another node's Raft port.
	Resolve func(id string) (addr string, ok bool)
	// Keys is nil in a cluster without a secret. After a change to them, call RecheckPeers.
	Keys *peernet.Keys
	// FSM is also given raft's configuration entries, which it must pass over.
	FSM raft.BatchingFSM
	// Founders are the voters of a new cluster, in any order. They are ignored
	// once the log has begun. A node with neither waits to hear from a leader.
	Founders []string
	// SnapshotBytes is how much log is written between snapshots, at least. The
	// default is 64 MiB.
	SnapshotBytes int64
	// TrailingLogs is how many entries a snapshot leaves for slow followers, as
	// far as they fit in SnapshotBytes or in the snapshot's own size. The default is 65,536.
	TrailingLogs uint64
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Fail is called at most once, when the replica has stopped by itself because
	// its disk is damaged, full or hung. It must not block. Close is still needed.
	Fail func(error)

	// For tests.
	beforeWrite func() error
	hungAfter   time.Duration
}

// Replica is one node's copy of the log. It is safe for concurrent use.
type Replica struct {
	id        string
	log       *slog.Logger
	store     *raftstore.Store
	network   *peernet.Network
	transport *transport
	raft      *raft.Raft

	leaderChanged, writeBegan signal
	// handover is set during StepDown, and closed when that returns.
	handover atomic.Pointer[chan struct{}]

	// ctx ends with Close, or with the failure that is its cause.
	ctx     context.Context
	stop    context.CancelCauseFunc
	halted  chan struct{} // closed once ctx has ended; raft's futures need this type
	hung    chan struct{} // closed if the disk has hung
	loops   sync.WaitGroup
	closed  chan struct{} // closed once everything has stopped, and closing is set
	closing error
}

// Start restores the FSM from the newest snapshot and joins in the protocol.
// It does not wait for a leader.
func Start(cfg Config) (*Replica, error) {
	r := &Replica{
		id:     cfg.Dir.ID(),
		log:    cmp.Or(cfg.Logger, slog.Default()),
		halted: make(chan struct{}),
		hung:   make(chan struct{}),
		closed: make(chan struct{}),
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	libraryLog := newLibraryLog(r.ctx, r.log)
	beforeWrite := func() error {
		r.writeBegan.raise()
		if cfg.beforeWrite != nil {
			return cfg.beforeWrite()
		}
		return nil
	}
	var err error
	r.store, err = raftstore.Open(raftstore.Config{Dir: cfg.Dir, Logger: libraryLog, Fail: r.stop, BeforeWrite: beforeWrite})
	if err != nil {
		r.stop(err)
		cfg.Listener.Close()
		return nil, err
	}
	r.network = peernet.New(peernet.Config{Cluster: cfg.Dir.Cluster(), ID: r.id, Listener: cfg.Listener, Resolve: cfg.Resolve, Keys: cfg.Keys})
	r.transport = newTransport(r.ctx, r.id, r.network, r.store, r.log, libraryLog)
	if err := r.startRaft(cfg, libraryLog); err != nil {
		r.stop(err)
		r.network.Close()
		return nil, errors.Join(context.Cause(r.ctx), r.transport.Close(), r.store.Close())
	}

	compactor := &compactor{
		raft:         r.raft,
		tuning:       &r.transport.tuning,
		store:        r.store,
		snapshots:    &r.transport.snapshots,
		writeBegan:   &r.writeBegan,
		bytes:        cmp.Or(cfg.SnapshotBytes, defaultSnapshotBytes),
		trailingLogs: cmp.Or(cfg.TrailingLogs, defaultTrailingLogs),
	}
	r.loops.Go(func() { compactor.run(r.ctx, r.halted) })
	r.loops.Go(func() { (&failover{Replica: r}).run(r.ctx) })
	go r.watchDisk(cfg.Dir.Path(), cmp.Or(cfg.hungAfter, defaultHungAfter))
	go r.shutDown(cfg.Fail)
	return r, nil
}

func (r *Replica) startRaft(cfg Config, libraryLog hclog.Logger) error {
	if err := r.found(cfg.Founders); err != nil {
		return err
	}
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(r.id)
	conf.Logger = libraryLog
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	conf.CommitTimeout = time.Second                // a fallback: the transport announces commits
	conf.MaxAppendEntries = raftstore.AppendEntries // raft loads this many at once, whatever their size
	conf.BatchApplyCh = true
	conf.ShutdownOnRemove = false
	conf.NoLegacyTelemetry = true
	conf.SnapshotThreshold = 1 << 62 // the compactor decides

	// NewRaft reads the store, which may end the goroutine: see haltingStore.
	err := errors.New("raft did not start")
	var starting sync.WaitGroup
	starting.Go(func() {
		store := haltingStore{Log: r.store.Log, Stable: r.store.Stable, ctx: r.ctx}
		fsm := checkedFSM{BatchingFSM: cfg.FSM, fail: func(err error) { r.stop(cfg.Dir.Damaged(err)) }}
		stable := timedTerms{&atomicVotes{StableStore: store}, &r.transport.tuning}
		r.raft, err = raft.NewRaft(conf, fsm, eagerLog{store, r.transport}, stable, &r.transport.snapshots, r.transport)
	})
	if starting.Wait(); err != nil {
		return err
	}
	r.transport.raft.Store(r.raft)
	// The filter does the work, so that raft never waits and nothing is dropped.
	r.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if seen, ok := o.Data.(raft.LeaderObservation); ok {
			if seen.LeaderID != "" {
				r.transport.tuning.endElection(o.Raft)
			}
			r.leaderChanged.raise()
		}
		return false
	}))
	return nil
}

// found writes a new cluster's first entry, which every founder must write
// alike. raft.BootstrapCluster writes the term first, and after a crash between
// the two would refuse to finish.
func (r *Replica) found(founders []string) error {
	if len(founders) > 0 && r.store.Log.Last().Index == 0 {
		if !slices.Contains(founders, r.id) {
			return fmt.Errorf("node %s is not among the founders %v", r.id, founders)
		}
		var first raft.Configuration
		for _, id := range slices.Compact(slices.Sorted(slices.Values(founders))) {
			first.Servers = append(first.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
		}
		entry := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(first)}
		if err := r.store.Log.StoreLog(entry); err != nil {
			return err
		}
	}
	term, err := r.store.Stable.GetUint64(termKey)
	if err != nil || term > 0 || r.store.Log.Last().Index == 0 {
		return err
	}
	return r.store.Stable.SetUint64(termKey, 1)
}

// shutDown waits for Close or a failure. The network goes first, so that the
// other nodes elect a leader without waiting for this one's disk.
func (r *Replica) shutDown(fail func(error)) {
	<-r.ctx.Done()
	close(r.halted)
	r.leaderChanged.raise()
	r.network.Close()
	r.store.Interrupt()
	if cause := context.Cause(r.ctx); !errors.Is(cause, ErrClosed) && fail != nil {
		fail(cause)
	}
	err := r.raft.Shutdown().Error() // closes the transport too
	r.transport.receiving.Wait()
	r.loops.Wait()
	r.closing = errors.Join(err, r.store.Close())
	close(r.closed)
}

// Close stops the replica without handing over: call StepDown first for that.
// It waits for the FSM, but not for a disk that hangs. It may be called again.
func (r *Replica) Close() error {
	r.stop(ErrClosed)
	select {
	case <-r.closed:
		return r.closing
	case <-r.hung:
		return errors.New("the log cannot be closed while its disk hangs")
	}
}

// Term returns the newest term that this node knows of.
func (r *Replica) Term() uint64 { return r.raft.CurrentTerm() }

// CommitIndex returns the last index that this node knows to be committed. The
// FSM may never see that entry, since it is given no barriers or no-ops.
func (r *Replica) CommitIndex() uint64 { return r.raft.CommitIndex() }

// SnapshotIndex returns the last index that the newest snapshot covers, or 0.
func (r *Replica) SnapshotIndex() uint64 { return r.store.Log.Snapshot().Index }

// DialPeer connects to the PeerListener of another node. After an error,
// nothing has been delivered to it.
func (r *Replica) DialPeer(ctx context.Context, id string) (net.Conn, error) {
	return r.network.Dial(ctx, id, peernet.Calls)
}

// RecheckPeers closes the connections of peers whose keys are no longer accepted.
func (r *Replica) RecheckPeers() { r.network.Recheck() }

// PeerListener accepts the connections of DialPeer. They end with the replica.
func (r *Replica) PeerListener() net.Listener { return r.network.Listener(peernet.Calls) }
