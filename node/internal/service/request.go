package service

import (
	"cmp"
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
)

// Request is one call of a caller, with the capacity that it holds until its
// reply has been sent. It is for one goroutine at a time.
type Request struct {
	// Cluster, if set, is the cluster from which the request's revisions and
	// request ids come. They mean nothing to another, which refuses the request.
	Cluster string

	service  *Service
	caller   Caller
	capacity *capacity

	// working and encoding are kept until the reply is ready, and held until it has been sent.
	working, encoding, held []share
	replyBytes              int
	wrote                   bool
}

// Begin starts a request. Call [Request.Release] once its reply has been sent.
func (s *Service) Begin(caller Caller) *Request {
	r := &Request{service: s, caller: caller, capacity: s.ordinary}
	if caller.local {
		r.capacity = s.local
	}
	return r
}

// Caller returns who makes the request.
func (r *Request) Caller() Caller { return r.caller }

func (r *Request) authorize(needs right) error {
	if r.caller.token != nil {
		if err := needs(r.caller.token); err != nil {
			return err
		}
	}
	return r.service.checkStanding(r.caller, r.service.backend.View())
}

// Admit checks the right that a query needs, and waits for its turn.
func (r *Request) Admit(ctx context.Context, q Query) error {
	if err := r.authorize(q.needs); err != nil {
		return err
	}
	return r.admit(ctx, q.cost)
}

// Consistency says how new a read's view must be.
type Consistency bool

const (
	// Linearizable sees every write that was acknowledged before the read began.
	Linearizable Consistency = false
	// Stale sees what this node has applied. It needs no leader, once the node has loaded its data.
	Stale Consistency = true
)

// Read admits a query, and returns the view from which to answer it. The caller
// may be shown only what the query names.
func (r *Request) Read(ctx context.Context, q Query, consistency Consistency) (*fsm.View, error) {
	if q.cost == scan || q.cost == dump {
		// These have few slots, which stale reads need most while others wait for a leader.
		if _, err := r.Read(ctx, Query{needs: q.needs, cost: lookup}, consistency); err != nil {
			return nil, err
		}
		consistency = Stale // The node's view is new enough from now on.
	}
	if err := r.Admit(ctx, q); err != nil {
		return nil, err
	}
	view, err := r.service.view(ctx, consistency)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.service.checkStanding(r.caller, view), r.checkCluster(view, api.ErrCompacted)); err != nil {
		return nil, err
	}
	return view, nil
}

// view is where every read gets its view.
func (s *Service) view(ctx context.Context, consistency Consistency) (*fsm.View, error) {
	if consistency == Stale {
		return s.backend.ReadStale()
	}
	return s.backend.Read(ctx)
}

// checkCluster refuses a request from another cluster, with the code that makes its caller start afresh.
func (r *Request) checkCluster(view *fsm.View, code api.Code) error {
	switch cluster := view.Cluster(); {
	case r.Cluster == "" || r.Cluster == cluster:
		return nil
	case cluster == "":
		return api.ErrNoLeader.Errorf("this node does not know its cluster yet; try another")
	default:
		return code.Errorf("this is the cluster %s, and the request goes on from one to the cluster %.64q, which has been rebuilt or restored or is elsewhere; start again from the present state",
			cluster, r.Cluster)
	}
}

// Renew renews the lease of a worker or a member, even when the node is overloaded.
func (r *Request) Renew(ctx context.Context, name string, request api.RenewRequest) (api.Renewal, error) {
	if err := r.authorize(haveWorkers); err != nil {
		return api.Renewal{}, err
	}
	r.prioritize()
	return r.service.backend.Renew(ctx, name, request)
}

// Leave has a member hand over, leave the cluster and stop.
func (r *Request) Leave(ctx context.Context, name string) (revision uint64, err error) {
	if err := r.Admit(ctx, Configuration); err != nil {
		return 0, err
	}
	return r.service.backend.Leave(ctx, name)
}

// Status returns what this node knows of itself and of the cluster.
func (r *Request) Status(ctx context.Context) (api.Status, error) {
	if err := r.Admit(ctx, Health); err != nil {
		return api.Status{}, err
	}
	return r.service.backend.Status(ctx), nil
}
