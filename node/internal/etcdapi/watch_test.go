package etcdapi

import (
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/metadata"

	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestThousandsOfWatchesOnOneStream(t *testing.T) {
	f := start(t)
	stream, refused := f.watch(f.admin, f.conn), 0
	for _, key := range numbered("/k", 3010) {
		create := &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: &etcdserverpb.WatchCreateRequest{Key: []byte(key)}}
		f.check(stream.Send(&etcdserverpb.WatchRequest{RequestUnion: create}))
		if reply := f.next(stream); reply.Canceled && strings.Contains(reply.CancelReason, "too many requests") {
			refused++
		}
	}
	f.putOwn("v", "/k2999")
	if reply := f.next(stream); refused != 10 || reply.WatchId != 2999 || len(reply.Events) != 1 {
		t.Errorf("%d watches were refused, and then came %v", refused, reply)
	}
	f.check(f.conn.Close())
	wait.Until(t, "the watches to end", func() bool { return f.service.Watches() == 0 })
}

func TestALargeRevisionStaysWholeOrComesInFragments(t *testing.T) {
	f := start(t)
	whole := f.watch(f.admin, f.conn, &etcdserverpb.WatchCreateRequest{Key: []byte("/"), RangeEnd: []byte("0"), StartRevision: 1})
	pieces := f.watch(f.admin, f.conn, &etcdserverpb.WatchCreateRequest{Key: []byte("/"), RangeEnd: []byte("0"), StartRevision: 1, Fragment: true})
	f.putOwn(strings.Repeat("x", 400<<10), numbered("/k", 8)...)
	f.putOwn("v", "/later")
	f.next(whole)
	if first, second := f.next(whole), f.next(whole); len(first.Events) != 8 || first.Header.Revision != 1 || len(second.Events) != 1 {
		t.Errorf("got %d events at revision %d, then %d", len(first.Events), first.Header.Revision, len(second.Events))
	}
	f.next(pieces)
	events, replies := 0, 0
	for more := true; more; replies++ {
		reply := f.next(pieces)
		events, more = events+len(reply.Events), reply.Fragment
	}
	if events != 8 || replies != 3 {
		t.Errorf("got %d events in %d fragments", events, replies)
	}
}

func TestAStreamThatIsNotReadFallsBehindAndIsToldSo(t *testing.T) {
	f := start(t)
	f.commit(&pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: &pb.Settings{ChangeLogBytes: 4 << 20}}})
	stream := f.watch(f.admin, f.conn, &etcdserverpb.WatchCreateRequest{Key: []byte("/k")})
	next := f.next(stream).Header.Revision + 1
	for range 100 {
		f.putOwn(strings.Repeat("x", 400<<10), "/k")
	}
	reply := f.next(stream)
	for ; !reply.Canceled; reply = f.next(stream) {
		for _, event := range reply.Events {
			if next++; event.Kv.ModRevision != next-1 {
				t.Fatalf("got revision %d, want %d", event.Kv.ModRevision, next-1)
			}
		}
	}
	if reply.CompactRevision <= next {
		t.Errorf("the watch needed revision %d, and ended with %v", next, reply)
	}
}

// gRPC would queue each of these replies, and keep it for as long as the connection lasts.
func TestUnreadRepliesGiveWayToOthers(t *testing.T) {
	f := start(t)
	f.putOwn(strings.Repeat("x", 500<<10), numbered("/k", 80)...) // two such replies do not fit
	idle := f.dial()
	stream, err := idle.NewStream(f.admin, &etcdserverpb.Watch_ServiceDesc.Streams[0], "/etcdserverpb.KV/Range")
	f.check(err)
	f.check(stream.SendMsg(&etcdserverpb.RangeRequest{Key: []byte("/"), RangeEnd: []byte("0")}))
	_, err = stream.Header()
	f.check(err)

	wait.For(t, "another client's range", func() error {
		_, err := f.list(f.admin, "/", "0")
		return err
	})
	if err := stream.RecvMsg(new(etcdserverpb.RangeResponse)); err == nil {
		t.Error("the node kept a reply that nobody read")
	}
}

func TestAWatchThatRequiresALeaderWaitsOutAnElection(t *testing.T) {
	f := start(t)
	ctx := metadata.AppendToOutgoingContext(f.admin, "hasleader", "true")
	f.node.Leaderless.Store(true)
	_, err := f.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("/k")})
	f.refused(err, "no leader")
	time.AfterFunc(200*time.Millisecond, func() { f.node.Leaderless.Store(false) })
	if reply := f.next(f.watch(ctx, f.conn, &etcdserverpb.WatchCreateRequest{Key: []byte("/k")})); !reply.Created || reply.Canceled {
		t.Errorf("got %v", reply)
	}
}
