package fsm

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func TestAMirrorsWatchersGetTheDifferenceBetweenViews(t *testing.T) {
	item := func(key string, revision uint64) api.Item {
		return api.Item{Key: key, Value: []byte("v"), Revision: revision}
	}
	holds := func(what string, ok bool) {
		t.Helper()
		if !ok {
			t.Error(what)
		}
	}
	m := NewMirrored()
	m.Advance(10, slices.Values([]api.Item{item("/a", 1), item("/b", 2), item("/c", 3), item("/z", 4)}))
	m.Advance(20, slices.Values([]api.Item{item("/a", 18), item("/c", 3), item("/d", 12), item("/routed", 5)}))
	m.Advance(15, slices.Values([]api.Item{}))
	m.Advance(30, slices.Values([]api.Item{item("/a", 18), item("/c", 3), item("/d", 12), item("/routed", 5)}))

	all := &pb.Interval{From: []byte{0}}
	for after, want := range map[uint64]string{
		10: "[/d@12 /a@18 /routed@20 /b@0 /z@0]", 18: "[/routed@20 /b@0 /z@0]", 20: "[]", 99: "[]",
	} {
		changes, err := m.View().KeyChanges(all.Spans(), after)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for c := range changes {
			got = append(got, fmt.Sprint(c.Key, "@", c.After().GetModRevision()))
		}
		holds(fmt.Sprint("after ", after, " came ", got, ", not ", want), fmt.Sprint(got) == want)
	}
	_, err := m.View().KeyChanges(all.Spans(), 9)
	holds("a watch from before the first view is not compacted", errors.Is(err, api.ErrCompacted))

	readAt := func(revision uint64) *pb.Result {
		return m.View().Evaluate(&pb.Txn{Then: []*pb.Op{{Kind: pb.Op_RANGE, Range: &pb.Range{Keys: all, Revision: revision}}}})
	}
	holds("a read from after the last change lacks keys", len(readAt(25).Ops[0].Keys) == 4)
	holds("a read between two views is not compacted", errors.Is(readAt(19).Refusal.Err(), api.ErrCompacted))
}
