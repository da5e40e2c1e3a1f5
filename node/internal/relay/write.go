package relay

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/leader"
)

// Write commits a command once, however often it must be sent. If the state
// machine refuses it, Write returns that result as well as the error.
//
// Every attempt carries the same request id, so a repeat gets the first one's
// recorded result. After an attempt with an unknown outcome nothing else is
// definite, and any other failure is reported as api.ErrOutcomeUnknown.
func (r *Relay) Write(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	if cmd.Request != nil {
		return r.write(ctx, cmd)
	}
	for seen := r.machine.View().Revision(); ; {
		cmd.Request = &pb.RequestID{Id: make([]byte, 16), Seen: seen}
		rand.Read(cmd.Request.Id)
		result, err := r.write(ctx, cmd)
		if !errors.Is(err, api.ErrRequestExpired) {
			return result, err
		}
		seen = result.GetRevision() // This node was behind.
	}
}

func (r *Relay) write(ctx context.Context, cmd *pb.Command) (result *pb.Result, err error) {
	inDoubt := false
	err = r.persist(ctx, func() error {
		result, err = r.attempt(ctx, cmd)
		inDoubt = inDoubt || errors.Is(err, api.ErrOutcomeUnknown)
		if refusal := result.GetRefusal().Err(); errors.Is(refusal, api.ErrNoLeader) || errors.Is(refusal, api.ErrRequestExpired) {
			return refusal // These two are not recorded.
		}
		return err
	})
	switch {
	case err == nil:
		return result, result.Refusal.Err()
	case inDoubt:
		return nil, api.ErrOutcomeUnknown.Errorf("the write may or may not have been applied (%s); read to find out, or retry under the same %s",
			cause(err), api.HeaderIdempotencyKey)
	case errors.Is(err, api.ErrNoLeader):
		return nil, api.ErrNoLeader.Errorf("the write was not applied, as no leader took it in time (%s); check that a majority of the nodes is running and connected", cause(err))
	}
	return result, err
}

func (r *Relay) attempt(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	if leader.NeedsDecision(cmd) {
		answer, err := r.CallOnce(ctx, &pb.Call{Request: &pb.Call_Decide{Decide: cmd}})
		return only(answer.GetResults(), err)
	}
	if term := r.term.Load(); term != nil {
		return only(term.Commit(ctx, []*pb.Command{cmd}))
	}
	// With no leader, stay out of the queue: a wait that ends inside it leaves the outcome in doubt.
	if id, _ := r.cluster.Leader(); id == "" {
		return nil, errNoLeader
	}
	return r.writes.Do(ctx, cmd, leader.Size(cmd))
}

func (r *Relay) forward(ctx context.Context, commands []*pb.Command) ([]*pb.Result, error) {
	answer, err := r.CallOnce(ctx, &pb.Call{Request: &pb.Call_Propose{Propose: &pb.Entry{Commands: commands}}})
	if err == nil && len(answer.Results) != len(commands) {
		err = errMiscounted
	}
	return answer.GetResults(), err
}

var errMiscounted = api.ErrOutcomeUnknown.Errorf("the leader's answer does not match the call")

func only(results []*pb.Result, err error) (*pb.Result, error) {
	switch {
	case err != nil:
		return nil, err
	case len(results) != 1:
		return nil, errMiscounted
	}
	return results[0], nil
}
