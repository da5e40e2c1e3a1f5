// Package service is what every protocol of a node calls. It decides who a
// caller is, what it may do, and what its request may cost. A protocol only
// decodes a request, calls the service, and encodes the reply:
//
//	caller, err := s.Authenticate(ctx, secret)
//	r := s.Begin(caller)
//	defer r.Release()
//	view, err := r.Read(ctx, service.Keys(prefix), service.Linearizable)
//	items, more, err := service.Page(ctx, r, view.Items(prefix, ""), limit, size)
//	defer r.Sending(abort)()
//
// Commands are listed in operations.go, and reads in queries.go. Every error is
// an *api.Error. The package knows nothing of HTTP, gRPC or Raft.
package service

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/rules"
	"github.com/tenure/tenure/ownership"
)

// Backend is the node behind the service. Its errors are *api.Error.
type Backend interface {
	// WriteAll commits each command once, and returns a result or a refusal for each.
	WriteAll(context.Context, []*pb.Command) []*pb.Result
	// Read returns a view that holds every write acknowledged before the call.
	Read(context.Context) (*fsm.View, error)
	// ReadStale returns this node's newest view, unless the node has yet to load its data.
	ReadStale() (*fsm.View, error)
	// View is ReadStale that never fails. Its view may be nearly empty, so it answers no read.
	View() *fsm.View
	// Members returns a view's members, each with the best status that this node knows.
	Members(*fsm.View) []ownership.Member
	Renew(ctx context.Context, name string, request api.RenewRequest) (api.Renewal, error)
	// TimeKeyLeases asks the leader about leases for keys, and returns the revision of its answer too.
	TimeKeyLeases(context.Context, *pb.KeyLeaseQuery) ([]*pb.KeyLeaseTime, uint64, error)
	// Leave has a member hand over, leave the cluster and stop.
	Leave(ctx context.Context, name string) (revision uint64, err error)
	HasLeader() bool
	Status(context.Context) api.Status
	// Ready returns nil if the node is a member, has a leader and has caught up.
	Ready(context.Context) error
}

// Config describes a service.
type Config struct {
	Backend Backend
	// Fleet may be nil if no protocol asks about gateways.
	Fleet Fleet
	// IsAdmin says whether a digest is that of an admin token; its answer may
	// change over time. Without it, no caller is asked for a token.
	IsAdmin func(fsm.TokenDigest) bool
	// MaxWatches bounds the subscriptions of all protocols together.
	MaxWatches int
}

// Service is safe for concurrent use.
type Service struct {
	backend Backend
	fleet   Fleet
	isAdmin func(fsm.TokenDigest) bool

	// Requests that keep a lease or free something have priority, and the node's
	// own process has capacity of its own, so that other load crowds out neither.
	ordinary, priority, local *capacity
	unknownTokens             *pool
	watches                   *dispatcher
	rules                     rules.Checker // for dry runs; the leader checks the real ones
}

// New returns a service. Its subscriptions are woken only while Run runs.
func New(config Config) *Service {
	return &Service{
		backend: config.Backend, fleet: config.Fleet, isAdmin: config.IsAdmin,
		ordinary: newCapacity(config.MaxWatches), priority: newCapacity(0), local: newCapacity(DefaultMaxWatches),
		unknownTokens: newPool(maxUnknownTokens, "this node is checking too many unknown tokens"),
		watches:       newDispatcher(config.Backend.View),
	}
}

// Run wakes subscriptions until ctx ends.
func (s *Service) Run(ctx context.Context) { s.watches.run(ctx) }

// Position returns the cluster's id and the revision as this node has applied them. Neither is a secret.
func (s *Service) Position() (cluster string, revision uint64) {
	view := s.backend.View()
	return view.Cluster(), view.Revision()
}

// HasLeader says whether this node knows of a leader.
func (s *Service) HasLeader() bool { return s.backend.HasLeader() }

// Members returns the members in a view. On a node with no leader, their status is what its own gossip sees.
func (s *Service) Members(view *fsm.View) []ownership.Member { return s.backend.Members(view) }

// Ready returns nil if the node is a member, has a leader and has caught up. Anyone may ask.
func (s *Service) Ready(ctx context.Context) error { return s.backend.Ready(ctx) }

// Watches returns the number of subscriptions that count against [Config.MaxWatches].
func (s *Service) Watches() int { return int(s.ordinary.watches.used.Load()) }
