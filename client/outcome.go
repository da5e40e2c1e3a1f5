package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// outcome combines the attempts of one request into its result.
type outcome struct {
	nodes *endpoints
	write bool
	// resumed says that the caller knows of the doubt, and asks only whether a copy may yet be applied.
	resumed bool

	// settled is the attempt that decides the request, whatever came of the others.
	settled *attempt
	// refusal is the most useful error from an attempt that was certainly not applied.
	refusal *api.Error
	// permanent says that a further attempt would be refused in the same way.
	permanent    bool
	maybeApplied bool
	faults       []error // the last of each node
}

func newOutcome(c *Client, r *request) *outcome {
	return &outcome{nodes: &c.nodes, write: r.write, resumed: r.earlier.resumed, maybeApplied: r.earlier.maybeApplied, faults: make([]error, len(c.nodes.urls))}
}

func (o *outcome) add(a attempt) {
	o.maybeApplied = o.maybeApplied || a.maybeApplied
	switch {
	case o.settled != nil:
		// The reply to a batch can say "not applied" of a write, and the one that is dropped here otherwise.
		o.maybeApplied = o.maybeApplied || a.reply != nil
	case a.fault != nil:
		if o.faults[a.node] == nil || !cutShort(a.fault) {
			o.faults[a.node] = a.fault
		}
	case a.refusal == nil, recorded(a.refusal.Code):
		o.settled = &a
	case o.permanent:
	case retryable(a.refusal.Code):
		o.refusal = a.refusal
	case o.write:
		// This attempt was refused before the log, but another may have reached it.
		o.refusal, o.permanent = a.refusal, true
	default:
		o.settled = &a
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

// retryable reports whether another node, or the same one later, may do better.
func retryable(code api.Code) bool {
	return code == api.ErrNoLeader || code == api.ErrUnavailable || code == api.ErrOverloaded || code == api.ErrOutcomeUnknown
}

func cutShort(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (o *outcome) retryAfter() time.Duration {
	if o.refusal == nil {
		return 0
	}
	return time.Duration(o.refusal.RetryAfter)
}

func (o *outcome) result(ctx context.Context) (*reply, error) {
	if o.settled == nil {
		return nil, o.failure(ctx)
	}
	o.nodes.first.Store(int64(o.settled.node))
	if o.settled.refusal != nil {
		return nil, o.settled.refusal
	}
	o.settled.reply.maybeApplied = o.maybeApplied
	return o.settled.reply, nil
}

// failure is the error of a request that nothing settled.
func (o *outcome) failure(ctx context.Context) error {
	var err *api.Error
	switch {
	case o.resumed && o.permanent:
		err = o.refusal
	case o.write && o.maybeApplied:
		err = api.ErrOutcomeUnknown.Errorf("the write may have been applied, or may yet be; read to find out before you repeat it (%s)", o.summary())
	case o.refusal != nil && o.refusal.Code != api.ErrOutcomeUnknown:
		err = o.refusal
	case o.write:
		err = api.ErrNoLeader.Errorf("the write was not applied; check the endpoints, and that the nodes run (%s)", o.summary())
	default:
		err = api.ErrNoLeader.Errorf("%s; check the endpoints, and that the nodes run", o.summary())
	}
	return withCause(ctx, err)
}

// summary says what each node did.
func (o *outcome) summary() string {
	var parts []string
	if o.refusal != nil {
		parts = append(parts, "a node said: "+o.refusal.Message)
	}
	for node, fault := range o.faults {
		switch {
		case cutShort(fault):
			parts = append(parts, o.nodes.urls[node]+": no answer in time")
		case fault != nil:
			parts = append(parts, o.nodes.urls[node]+": "+fault.Error())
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
