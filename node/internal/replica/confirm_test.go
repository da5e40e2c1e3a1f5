package replica

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/testutil/wait"
)

func (n *node) confirmer(t *testing.T) *Confirmer { return must(n.NewConfirmer(t.Context(), n.Term())) }

func TestAConfirmationWritesNothingAndNamesTheLastCommand(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader := c.settle()
	confirmer := leader.confirmer(t)
	if index := must(confirmer.Confirm(t.Context())); index != 0 {
		t.Errorf("before any command, the index = %d", index)
	}
	applied := must(leader.Apply(t.Context(), []byte("a")))
	if err := leader.Barrier(t.Context()); err != nil { // The FSM never sees this one.
		t.Fatal(err)
	}
	last := leader.raft.LastIndex()
	for _, n := range c.nodes {
		n.hangDisk(t)
	}
	frozen := c.link(leader, c.others(leader)[0])
	frozen.set(silent)
	dials := frozen.dials.Load()
	const reads = 200
	for range reads {
		if index := must(confirmer.Confirm(t.Context())); index != applied.Index {
			t.Fatalf("index = %d, want %d", index, applied.Index)
		}
	}
	if dialled := frozen.dials.Load() - dials; leader.raft.LastIndex() != last || dialled > reads/10 {
		t.Errorf("%d reads logged %d entries, and dialled a silent follower %d times", reads, leader.raft.LastIndex()-last, dialled)
	}
}

func TestANonvoterConfirmsNothing(t *testing.T) {
	t.Parallel()
	c, leader, nonvoter := startWithLoneNonvoter(t)
	confirmer := leader.confirmer(t)
	if _, ok := confirmer.ConfirmWith(nonvoter.id, leader.Term()); ok {
		t.Error("a non-voter's term was enough")
	}
	c.setLinksBetween(leader, c.others(leader, nonvoter), silent)
	if _, err := confirmer.Confirm(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("Confirm without the voters = %v", err)
	}
}

func TestAFollowersOwnTermCountsOnlyWhereItMakesAMajority(t *testing.T) {
	t.Parallel()
	for size, enough := range map[int]bool{3: true, 5: false} {
		c := startCluster(t, size)
		leader := c.settle()
		confirmer, term, follower := leader.confirmer(t), leader.Term(), c.others(leader)[0]
		applied := must(leader.Apply(t.Context(), []byte("a")))
		if index, ok := confirmer.ConfirmWith(follower.id, term); ok != enough || ok && index != applied.Index {
			t.Errorf("among %d: got %d, %v", size, index, ok)
		}
		if _, ok := confirmer.ConfirmWith(follower.id, term+1); ok {
			t.Error("a follower in a later term confirmed the leader")
		}
		if err := leader.StepDown(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, ok := confirmer.ConfirmWith(follower.id, term); ok {
			t.Error("a former leader confirmed a read")
		}
	}
}

// The puppet keeps raft content, and answers the heartbeats of reads as the test says.
func TestOnlyAnAnswerInTheTermToALaterHeartbeatConfirms(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 2)
	leader, voter := c.nodes[0], c.puppet(c.nodes[1])
	probes := make(chan raft.RPC, 1)
	go func() {
		for {
			select {
			case rpc := <-voter.inbox:
				switch req := rpc.Command.(type) {
				case *raft.RequestPreVoteRequest:
					rpc.Respond(&raft.RequestPreVoteResponse{Term: req.Term, Granted: true}, nil)
				case *raft.RequestVoteRequest:
					rpc.Respond(&raft.RequestVoteResponse{Term: req.Term, Granted: true}, nil)
				case *raft.AppendEntriesRequest:
					if req.PrevLogEntry == 0 && req.Leader == nil { //nolint:staticcheck // Only raft's own heartbeats have it.
						probes <- rpc
					} else {
						rpc.Respond(&raft.AppendEntriesResponse{Term: req.Term, LastLog: 99, Success: true}, nil)
					}
				}
			case <-t.Context().Done():
				return
			}
		}
	}()
	c.start(leader)
	wait.Until(t, "the node leads", leader.leads)
	confirmer, term := leader.confirmer(t), leader.Term()
	read := func(ctx context.Context) <-chan error {
		outcome := make(chan error, 1)
		go func() {
			_, err := confirmer.Confirm(ctx)
			outcome <- err
		}()
		return outcome
	}
	agree := &raft.AppendEntriesResponse{Term: term, LastLog: 99, Success: true}

	ctx, giveUp := context.WithCancel(t.Context())
	first := read(ctx)
	early := <-probes
	giveUp()
	if <-first == nil {
		t.Fatal("a read passed with no answer")
	}
	second := read(t.Context())
	next := func(after string) raft.RPC {
		select {
		case rpc := <-probes:
			return rpc
		case err := <-second:
			t.Fatalf("after %s, the read ended with %v", after, err)
		case <-time.After(patience):
			t.Fatalf("after %s, the voter was not asked again", after)
		}
		return raft.RPC{}
	}
	early.Respond(agree, nil)
	later := next("an answer to an earlier heartbeat")
	later.Respond(&raft.AppendEntriesResponse{Term: term + 1, LastLog: 99}, nil)
	last := next("an answer in a later term")
	last.Respond(agree, nil)
	if err := <-second; err != nil {
		t.Error(err)
	}
}
