package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/leader"
	"github.com/tenure/tenure/node/internal/service"
)

// Write is WriteAll for one command, with its refusal as an error.
func (r *Relay) Write(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	result := r.WriteAll(ctx, []*pb.Command{cmd})[0]
	return result, result.Refusal.Err()
}

// WriteAll commits each command once, however often it must be sent, and
// returns a result or a refusal for each. One without a request id is given one.
func (r *Relay) WriteAll(ctx context.Context, commands []*pb.Command) []*pb.Result {
	return r.writeSince(ctx, commands, r.machine.View().Revision())
}

func (r *Relay) writeSince(ctx context.Context, commands []*pb.Command, seen uint64) []*pb.Result {
	var ours []int
	for i, cmd := range commands {
		if cmd.Request == nil {
			cmd.Request = &pb.RequestID{Id: make([]byte, 16), Seen: seen}
			rand.Read(cmd.Request.Id)
			ours = append(ours, i)
		}
	}
	results := r.write(ctx, commands)

	// An id of ours expires only if this node was behind. The refusal says how far the cluster is.
	ours = slices.DeleteFunc(ours, func(i int) bool { return !refused(results[i], api.ErrRequestExpired) })
	if len(ours) == 0 {
		return results
	}
	again := make([]*pb.Command, len(ours))
	for j, i := range ours {
		again[j], commands[i].Request, seen = commands[i], nil, results[i].Revision
	}
	for j, result := range r.writeSince(ctx, again, seen) {
		results[ours[j]] = result
	}
	return results
}

func refused(result *pb.Result, code api.Code) bool {
	return result.GetRefusal().GetCode() == string(code)
}

// write repeats the commands under the same ids, so that a repeat gets the first
// attempt's recorded result. After an attempt with an unknown outcome nothing
// else is definite, and any other failure becomes api.ErrOutcomeUnknown.
func (r *Relay) write(ctx context.Context, commands []*pb.Command) (results []*pb.Result) {
	inDoubt := false
	err := r.persist(ctx, func() (err error) {
		results, err = r.attempt(ctx, commands)
		if err == nil && len(results) != len(commands) {
			err = errMiscounted
		}
		inDoubt = inDoubt || errors.Is(err, api.ErrOutcomeUnknown)
		if err == nil && refused(results[0], api.ErrNoLeader) {
			return results[0].Refusal.Err() // A decision that outlived its term. It is not recorded.
		}
		return err
	})
	if err != nil {
		return slices.Repeat([]*pb.Result{failure(err, inDoubt)}, len(commands))
	}
	for i, result := range results {
		if inDoubt && refused(result, api.ErrRequestExpired) {
			results[i] = failure(result.Refusal.Err(), inDoubt)
		}
	}
	return results
}

func failure(err error, inDoubt bool) *pb.Result {
	switch {
	case inDoubt:
		err = api.ErrOutcomeUnknown.Errorf("the write may or may not have been applied (%s); read to find out, or retry under the same %s",
			cause(err), api.HeaderIdempotencyKey)
	case errors.Is(err, api.ErrNoLeader):
		err = api.ErrNoLeader.Errorf("the write was not applied, as no leader took it in time (%s); check that a majority of the nodes is running and connected", cause(err))
	}
	return &pb.Result{Refusal: pb.NewRefusal(err)}
}

func (r *Relay) attempt(ctx context.Context, commands []*pb.Command) ([]*pb.Result, error) {
	if len(commands) == 1 && service.LeaderDecides(commands[0]) {
		answer, err := r.CallOnce(ctx, &pb.Call{Request: &pb.Call_Decide{Decide: commands[0]}})
		return answer.GetResults(), err
	}
	if term := r.term.Load(); term != nil {
		return term.Commit(ctx, commands)
	}
	// With no leader, stay out of the queue: a wait that ends inside it leaves the outcome in doubt.
	if id, _ := r.cluster.Leader(); id == "" {
		return nil, errNoLeader
	}
	return r.writes.Do(ctx, commands, leader.Size(commands))
}

func (r *Relay) forward(ctx context.Context, commands []*pb.Command) ([]*pb.Result, error) {
	answer, err := r.CallOnce(ctx, &pb.Call{Request: &pb.Call_Propose{Propose: &pb.Entry{Commands: commands}}})
	if err == nil && len(answer.Results) != len(commands) {
		err = errMiscounted
	}
	return answer.GetResults(), err
}

var errMiscounted = api.ErrOutcomeUnknown.Errorf("the leader's answer does not match the call")
