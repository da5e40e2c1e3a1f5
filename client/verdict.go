package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// verdict weighs the attempts of one request, and says what the caller is told.
type verdict struct {
	nodes *endpoints
	write bool
	// resumed says that the caller knows of the doubt, and asks only whether a copy may yet be applied.
	resumed bool

	// settled is the attempt that decides the request, whatever came of the others.
	settled *attempt
	// refusal is the telling one among the refusals that spoke for their own attempt only.
	refusal *api.Error
	// hopeless says that a further attempt would be refused in the same way.
	hopeless bool
	doubt    bool
	faults   []error // the last of each node
}

func newVerdict(c *Client, r *request) *verdict {
	return &verdict{nodes: &c.nodes, write: r.write, resumed: r.earlier.resumed, doubt: r.earlier.doubt, faults: make([]error, len(c.nodes.urls))}
}

func (v *verdict) add(a attempt) {
	v.doubt = v.doubt || a.doubt
	switch {
	case v.settled != nil:
		// The reply to a batch can say "not applied" of a write, and the one that is dropped here otherwise.
		v.doubt = v.doubt || a.reply != nil
	case a.fault != nil:
		if v.faults[a.node] == nil || !cutShort(a.fault) {
			v.faults[a.node] = a.fault
		}
	case a.refusal == nil, recorded(a.refusal.Code):
		v.settled = &a
	case v.hopeless:
	case passing(a.refusal.Code):
		v.refusal = a.refusal
	case v.write:
		// This attempt was turned away at the door, but another may have got in.
		v.refusal, v.hopeless = a.refusal, true
	default:
		v.settled = &a
	}
}

// recorded reports whether a refusal comes from the state machine, which keeps it
// under the request id, so that it holds for every attempt. An invalid request
// may have been judged by one node alone, and another may run a newer version.
func recorded(code api.Code) bool {
	switch code {
	case api.ErrNotFound, api.ErrConflict, api.ErrCompacted, api.ErrLeaseLost, api.ErrPreconditionFailed, api.ErrQuotaExceeded:
		return true
	}
	return false
}

// passing reports whether another node, or the same one later, may do better.
func passing(code api.Code) bool {
	return code == api.ErrNoLeader || code == api.ErrOverloaded || code == api.ErrOutcomeUnknown
}

func cutShort(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (v *verdict) retryAfter() time.Duration {
	if v.refusal == nil {
		return 0
	}
	return time.Duration(v.refusal.RetryAfter)
}

func (v *verdict) result(ctx context.Context) (*reply, error) {
	if v.settled == nil {
		return nil, v.failure(ctx)
	}
	v.nodes.first.Store(int64(v.settled.node))
	if v.settled.refusal != nil {
		return nil, v.settled.refusal
	}
	v.settled.reply.doubt = v.doubt
	return v.settled.reply, nil
}

// failure is the error of a request that nothing settled.
func (v *verdict) failure(ctx context.Context) error {
	var err *api.Error
	switch {
	case v.resumed && v.hopeless:
		err = v.refusal
	case v.write && v.doubt:
		err = api.ErrOutcomeUnknown.Errorf("the write may have been applied, or may yet be; read to find out before you repeat it (%s)", v.story())
	case v.refusal != nil && v.refusal.Code != api.ErrOutcomeUnknown:
		err = v.refusal
	case v.write:
		err = api.ErrNoLeader.Errorf("the write was not applied; check the endpoints, and that the nodes run (%s)", v.story())
	default:
		err = api.ErrNoLeader.Errorf("%s; check the endpoints, and that the nodes run", v.story())
	}
	return withCause(ctx, err)
}

// story says what each node did.
func (v *verdict) story() string {
	var parts []string
	if v.refusal != nil {
		parts = append(parts, "a node said: "+v.refusal.Message)
	}
	for node, fault := range v.faults {
		switch {
		case cutShort(fault):
			parts = append(parts, v.nodes.urls[node]+": no answer in time")
		case fault != nil:
			parts = append(parts, v.nodes.urls[node]+": "+fault.Error())
		}
	}
	if parts == nil {
		return "the call had ended before it began"
	}
	return strings.Join(parts, "; ")
}

// withCause makes the error of a call match that of its context too, if that has ended.
func withCause(ctx context.Context, err error) error {
	cause := ctx.Err()
	if deadline, ok := ctx.Deadline(); cause == nil && ok && !time.Now().Before(deadline) {
		cause = context.DeadlineExceeded // our timer fired just before the context's
	}
	if cause == nil {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}
