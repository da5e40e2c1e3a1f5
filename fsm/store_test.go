package fsm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func TestTransactionSeesItsOwnWritesAndTakesOneRevision(t *testing.T) {
	r := newReplica(t)
	get := &pb.Op{Kind: pb.Op_GET, Key: "/a"}
	result := r.want(nil, ops(get, putOp("/a", ""), get, &pb.Op{Kind: pb.Op_DELETE, Key: "/a"}, get, putOp("/b", "2")))
	var found []bool
	for _, op := range result.Ops {
		found = append(found, op.Found)
	}
	if want := []bool{false, false, true, true, false, false}; !slices.Equal(found, want) || result.Revision != 1 {
		t.Errorf("found %v at revision %d, want %v at 1", found, result.Revision, want)
	}
	r.holds("/b=2")
}

func TestConditions(t *testing.T) {
	r := newReplica(t)
	r.must(put("/empty", ""), openWorker("w", "lease"))
	token := r.want(nil, register("e", "w")).Entity.Token
	fence := func(token uint64) *pb.Condition {
		return &pb.Condition{Test: &pb.Condition_Fence{Fence: &pb.Fence{Entity: candidacy("e", "").Entity, Token: token}}}
	}
	check := func(holds bool, c *pb.Condition) {
		t.Helper()
		if got := !r.want(nil, txnOf(&pb.Txn{Conditions: []*pb.Condition{c}, HasOtherwise: true})).Otherwise; got != holds {
			t.Errorf("%v: got %t", c, got)
		}
	}
	for key, exists := range map[string]bool{"/empty": true, "/absent": false} {
		check(exists, &pb.Condition{Key: key, Test: &pb.Condition_Value{Value: []byte{}}})
		check(false, &pb.Condition{Key: key, Test: &pb.Condition_Value{Value: []byte("x")}})
		check(exists, &pb.Condition{Key: key, Test: &pb.Condition_Revision{Revision: 1}})
		check(!exists, &pb.Condition{Key: key, Test: &pb.Condition_Revision{Revision: 0}})
		check(exists, &pb.Condition{Key: key, Test: &pb.Condition_Exists{Exists: true}})
		check(!exists, &pb.Condition{Key: key, Test: &pb.Condition_Exists{Exists: false}})
	}
	check(true, fence(token))
	check(false, fence(token-1))
	r.must(stopLease("w", "lease"))
	r.want(api.ErrPreconditionFailed, txnOf(&pb.Txn{Conditions: []*pb.Condition{fence(token)}, Then: []*pb.Op{putOp("/k", "v")}}))
	r.holds("/empty=")
}

func TestARefusedTransactionWritesNothing(t *testing.T) {
	r := newReplica(t)
	r.want(api.ErrLeaseLost, ops(putOp("/a", "1"), &pb.Op{Key: "/b", Lease: "unknown"}))
	reads := slices.Repeat([]*pb.Op{{Kind: pb.Op_GET, Key: "/big"}}, api.MaxTxnBytes/api.MaxValueBytes+1)
	r.want(api.ErrTooLarge, ops(append([]*pb.Op{putOp("/big", strings.Repeat("v", api.MaxValueBytes))}, reads...)...))
	r.holds("")
}

func TestKeysEndWithTheirLease(t *testing.T) {
	r := newReplica(t)
	r.must(openWorker("w", "l"), openWorker("x", "l2"), putLeased("/tied", "1", "l"), putLeased("/freed", "1", "l"), putLeased("/other", "1", "l2"))
	before := r.View().Revision()
	r.must(put("/freed", "2"))
	r = r.restarted()
	r.must(stopLease("w", "l"))
	r.holds("/freed=2 /other=1")
	r.must(del("/other"), rollBack("/", before))
	r.holds("/other=1")
}

func TestALargeDeletionTakesSeveralRevisions(t *testing.T) {
	r := newReplica(t)
	var puts []*pb.Command
	for i := range api.MaxRevisionEvents + 1 {
		puts = append(puts, put(fmt.Sprint("/a/", i), ""))
	}
	r.commit(append(puts, put("/a", "kept"))...)
	before := r.View().Revision()
	deleted := r.want(nil, delPrefix("/a/")).Changed
	changes, _ := r.View().Changes(before)
	var sizes []int
	for events := range changes {
		sizes = append(sizes, len(events))
	}
	if want := []int{api.MaxRevisionEvents, 1}; !slices.Equal(sizes, want) || deleted != api.MaxRevisionEvents+1 {
		t.Errorf("deleted %d in revisions of %v, want %v", deleted, sizes, want)
	}
	r.want(api.ErrTooLarge, rollBack("/a/", before))
	r.holds("/a=kept")
}

func TestTheChangeLogWaitsForKafkaUpToItsLimit(t *testing.T) {
	r := newReplica(t)
	r.must(logLimits(1<<10, 8<<10), feedOn())
	write := func(n int) {
		for range n {
			r.must(put(fmt.Sprint("/", r.View().Revision()), strings.Repeat("v", 800))) // just under 1 KiB of log
		}
	}
	oldest := func(want uint64) {
		t.Helper()
		if got := r.View().Oldest(); got != want {
			t.Fatalf("the oldest revision is %d, want %d", got, want)
		}
	}
	write(8)
	oldest(0)
	r.must(published(3))
	oldest(3)
	write(10)
	oldest(10)
	r.must(published(18))
	oldest(17)

	_, err := r.View().Changes(16)
	if e, _ := errors.AsType[*api.Error](err); !errors.Is(err, api.ErrCompacted) || e.OldestRevision != 17 {
		t.Errorf("below the floor: got %v", err)
	}
	if history := slices.Collect(r.View().History(HistoryQuery{Scope: Scope{Key: "/0"}})); len(history) != 1 || history[0].Revision != 1 || history[0].Time.IsZero() {
		t.Errorf("a key older than the log has the history %v, want its one write", history)
	}
}

func TestRoutes(t *testing.T) {
	r := newReplica(t)
	r.want(api.ErrConflict, route("/a/", "a", false))
	r.must(feedOn(), route("/b/", "b", true), route("/a/", "", false), route("/b/", "b", true))
	r.want(api.ErrConflict, route("/c/", "b", false))
	for _, topic := range []string{"t.checkpoint", "t.ownership", "a b", "..", "__consumer_offsets"} {
		r.want(api.ErrInvalid, route("/c/", topic, false))
	}
	want := api.Routes{{Prefix: "/", Topic: "t"}, {Prefix: "/a/"}, {Prefix: "/b/", Topic: "b", Compact: true}}
	if got := r.View().Feed().Routes; !slices.Equal(got, want) || r.View().Revision() != 2 {
		t.Errorf("got %v at revision %d, want %v at 2", got, r.View().Revision(), want)
	}
}

func TestTheTopicOfReportsTakesNoNewRoute(t *testing.T) {
	r := newReplica(t)
	r.must(feedOn(), route("/old/", "t.gateways", false), RaiseFormat(), route("/other/", "u.gateways", false))
	r.want(api.ErrInvalid, route("/new/", "t.gateways", false))
}

func TestRoutesAreFewerWithManyPartitions(t *testing.T) {
	for partitions, most := range map[uint32]int{1: 200, 256: 16} {
		r, on := newReplica(t), feedOn()
		on.GetEnableFeed().Partitions = partitions
		r.must(on)
		for i := 1; i < most; i++ {
			r.must(route(fmt.Sprintf("/%d/", i), "t", false))
		}
		r.want(api.ErrTooLarge, route("/more/", "t", false))
	}
}

func TestATakeoverLiftsTheRevisionAndLastsUntilTheNextCheckpoint(t *testing.T) {
	r := newReplica(t)
	r.must(&pb.Command{Op: &pb.Command_Takeover{Takeover: &pb.Takeover{Epoch: "theirs", Revision: 500}}})
	if v := r.View(); v.Takeover() != "theirs" || v.Revision() <= 500 {
		t.Errorf("takeover %q at revision %d", v.Takeover(), v.Revision())
	}
	if r.must(published(501)); r.View().Takeover() != "" {
		t.Error("the takeover outlived the checkpoint")
	}
}

func TestADecisionHoldsOnlyInItsTerm(t *testing.T) {
	r := newReplica(t)
	for term, code := range map[uint64]error{testTerm - 1: api.ErrNoLeader, testTerm: nil} {
		cmd := put(fmt.Sprint("/", term), "")
		cmd.Term = term
		r.want(code, cmd)
	}
	r.holds("/7=")
}
