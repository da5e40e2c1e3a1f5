// Package leader is what a node does while it leads: it commits writes,
// confirms reads, times leases, keeps the membership true, and runs the
// publisher. All of it belongs to one [Term], and ends with it. Cancellation
// comes late, so safety rests on the term that each decision carries into the
// log, and on Kafka's fencing.
//
// It is a part of package node, and may import whatever that may.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/kafkaout"
	"github.com/tenure/tenure/node/internal/peer"
	"github.com/tenure/tenure/node/internal/replica"
)

// Parts is what a term works with.
type Parts struct {
	ID, Cluster string
	Machine     *fsm.Machine
	Replica     *replica.Replica
	Gossip      *gossip.Gossip
	Peers       *peer.Client
	// Publisher is nil on a node that was given no brokers.
	Publisher *kafkaout.Publisher
	// Feed is what the feed is turned on with, if it is off.
	Feed   *pb.Feed
	Logger *slog.Logger
}

// Term is one term of this node's leadership.
type Term struct {
	*log
	leases    *leases
	keyLeases *keyLeases
	members   *members
	feed      *feed
}

// Lead does a leader's work until the term ends. It calls ready once the term can answer calls.
func Lead(ctx context.Context, number uint64, parts Parts, ready func(*Term)) {
	var loops sync.WaitGroup
	defer loops.Wait()

	log, err := newLog(ctx, number, parts.Replica, parts.Machine)
	if err != nil {
		parts.Logger.Debug("the term ended before it began", "term", number, "error", err)
		return
	}
	t := &Term{
		log:     log,
		members: newMembers(log, parts),
		feed:    &feed{log, parts.Publisher},
	}
	loops.Go(func() { log.run(ctx) })
	if err := t.begin(ctx, parts); err != nil {
		parts.Logger.Debug("the term ended before it began", "term", number, "error", err)
		return
	}
	parts.Logger.Info("leading the cluster", "term", number)
	t.leases, t.keyLeases = newLeases(log, parts.Machine.View), newKeyLeases(log, parts.Machine.View)
	ready(t)
	loops.Go(func() { t.leases.run(ctx) })
	loops.Go(func() { t.keyLeases.run(ctx) })
	loops.Go(func() { t.members.run(ctx) })
	loops.Go(func() { t.feed.run(ctx) })
}

// begin adds what a new cluster lacks.
func (t *Term) begin(ctx context.Context, parts Parts) error {
	view, err := t.Confirm(ctx)
	if err == nil {
		err = t.members.raiseFormat(ctx)
	}
	if err == nil && view.Cluster() == "" {
		_, err = t.decide(ctx, &pb.Command{Op: &pb.Command_NameCluster{NameCluster: &pb.NameCluster{Id: parts.Cluster}}})
	}
	if err == nil && view.Feed().Topic == "" && parts.Publisher != nil {
		_, err = t.decide(ctx, &pb.Command{Op: &pb.Command_EnableFeed{EnableFeed: parts.Feed}})
	}
	return err
}

// Answer answers a call that is meant for the leader.
func (t *Term) Answer(ctx context.Context, call *pb.Call) (answer *pb.Answer, err error) {
	answer = new(pb.Answer)
	switch request := call.Request.(type) {
	case *pb.Call_Propose:
		answer.Results, err = t.Commit(ctx, request.Propose.Commands)
	case *pb.Call_ReadIndex:
		answer.Index, err = t.readIndex(ctx, call)
	case *pb.Call_Renew:
		var renewal api.Renewal
		renewal, err = t.leases.renew(ctx, request.Renew)
		answer.Renewal = pb.NewRenewal(renewal)
	case *pb.Call_KeyLeases:
		answer.KeyLeases, answer.Revision, err = t.keyLeases.answer(ctx, request.KeyLeases)
	case *pb.Call_Admit:
		err = t.members.admit(ctx, request.Admit)
	case *pb.Call_Promote:
		err = t.members.promote(ctx, request.Promote)
	case *pb.Call_CanRemove:
		err = t.members.checkQuorumWithout(ctx, request.CanRemove)
	case *pb.Call_Decide:
		var result *pb.Result
		result, err = t.complete(ctx, request.Decide)
		answer.Results = []*pb.Result{result}
	case *pb.Call_FeedStatus:
		answer.FeedStatus = pb.NewFeedStatus(t.feed.status())
	default:
		err = api.ErrInvalid.Errorf("the leader does not know this call; finish upgrading the cluster first")
	}
	return answer, err
}

func (t *Term) complete(ctx context.Context, cmd *pb.Command) (result *pb.Result, err error) {
	switch {
	case cmd.GetTakeover() != nil:
		result, err = t.feed.takeOver(ctx, cmd)
	case cmd.GetOwnership().GetRemoveMember() != nil:
		result, err = t.members.remove(ctx, cmd)
	default:
		result, err = t.commitOne(ctx, cmd)
	}
	// Only the log knows whether an earlier attempt succeeded, and it must know that this one did not.
	if errors.Is(err, api.ErrConflict) || errors.Is(err, api.ErrNotFound) {
		return t.commitOne(ctx, &pb.Command{
			Request: cmd.Request, IdempotencyKey: cmd.IdempotencyKey, Op: &pb.Command_Refuse{Refuse: pb.NewRefusal(err)},
		})
	}
	return result, err
}
