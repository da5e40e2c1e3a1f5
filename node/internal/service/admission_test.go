package service_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

// fillReplies has requests reserve all the room for large replies. Each of their
// readers takes a piece in the given time. It counts those that are cut off.
func (f fixture) fillReplies(perPiece time.Duration) (cutOff *atomic.Int32) {
	cutOff = new(atomic.Int32)
	for range 8 {
		r := f.Begin(f.admin)
		if err := r.Reserve(f.Context(), service.PageBytes); err != nil {
			f.Fatal(err)
		}
		go func() {
			defer r.Release()
			for aborted := make(chan struct{}); ; {
				sent := r.Sending(func() { cutOff.Add(1); close(aborted) })
				select {
				case <-time.After(perPiece):
					sent()
					continue
				case <-aborted:
				case <-f.Context().Done():
				}
				sent()
				return
			}
		}()
	}
	return cutOff
}

func TestAStalledReaderIsCutOffOnlyWhenItsRoomIsWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		cutOff := f.fillReplies(time.Hour)
		time.Sleep(time.Minute)
		r := f.Begin(f.admin)
		if err := r.Reserve(t.Context(), api.MaxValueBytes); err != nil || cutOff.Load() != 0 {
			t.Fatalf("one value got %v, and %d readers were cut off", err, cutOff.Load())
		}
		if err := r.Reserve(t.Context(), service.PageBytes); err != nil || cutOff.Load() == 0 {
			t.Errorf("a page got %v, and %d readers were cut off", err, cutOff.Load())
		}
	})
}

func TestAWriteWithNoRoomForItsReplyIsNotApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		before := f.put("/big", strings.Repeat("v", api.MaxValueBytes))
		putAndGet := func() *pb.Command {
			cmd := txn(append(slices.Repeat([]*pb.Op{{Kind: pb.Op_GET, Key: "/big"}}, 16), &pb.Op{Key: "/big"})...)
			cmd.IdempotencyKey = &pb.IdempotencyKey{Id: []byte("once")}
			return cmd
		}
		cutOff := f.fillReplies(time.Second / 2)
		if _, err := f.Begin(f.admin).Write(t.Context(), putAndGet()); !errors.Is(err, api.ErrOverloaded) || f.node.View().Revision() != before {
			t.Fatalf("got %v, and the store is at revision %d", err, f.node.View().Revision())
		}
		must(f.Begin(service.Local()).Write(t.Context(), putAndGet()))
		// The value is empty now, so only the recorded result shows how large this reply is.
		if _, err := f.Begin(f.admin).Write(t.Context(), putAndGet()); !errors.Is(err, api.ErrOutcomeUnknown) {
			t.Errorf("a repeat of a write that was applied got %v", err)
		}
		if f.put("/small", "v"); cutOff.Load() != 0 {
			t.Errorf("%d readers that kept reading were cut off", cutOff.Load())
		}
	})
}

func TestTheZeroCallerMayDoNothing(t *testing.T) {
	r := newFixture(t).Begin(service.Caller{})
	_, writeErr := r.Write(t.Context(), txn(&pb.Op{Key: "/k"}))
	_, readErr := r.Read(t.Context(), service.Members, service.Stale)
	_, renewErr := r.Renew(t.Context(), "w", api.RenewRequest{})
	for _, err := range []error{writeErr, readErr, renewErr} {
		if !errors.Is(err, api.ErrUnauthorized) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAReplyOfManyRangesMayBeAsLargeAsOneOfOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.put("/big", strings.Repeat("v", api.MaxValueBytes))
		get := &pb.Op{Kind: pb.Op_RANGE, Range: &pb.Range{Keys: &pb.Interval{From: []byte("/big"), To: []byte("/big\x00")}}}
		r := f.Begin(f.admin)
		defer r.Release()
		if _, err := r.Evaluate(t.Context(), &pb.Txn{Then: slices.Repeat([]*pb.Op{get}, service.MaxReplyBytes/api.MaxValueBytes-1)}, service.Linearizable); err != nil {
			t.Fatal(err)
		}
		r.Sending(func() {})()
		other := f.Begin(f.admin)
		defer other.Release()
		if err := other.Reserve(t.Context(), api.MaxValueBytes); err != nil {
			t.Errorf("beside it, one value got %v", err)
		}
	})
}

func TestReadsThatWaitForALeaderLeaveStaleOnesTheirSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.node.Leaderless.Store(true)
		for range 100 {
			go func() { _, _ = f.Begin(f.admin).Read(t.Context(), service.Everything, service.Linearizable) }()
		}
		synctest.Wait()
		if _, err := f.Begin(f.admin).Read(t.Context(), service.Everything, service.Stale); err != nil {
			t.Error(err)
		}
	})
}
