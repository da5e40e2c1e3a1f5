package etcd

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/internal/testutil/wait"
)

// watchPair keeps the same watches on one stream to etcd, and on one to Tenure.
type watchPair struct {
	*differential
	want, got       *watchStream
	created, events int
}

// watchStream joins each watch's replies into one, since a server may batch them as it likes.
type watchStream struct {
	*differential
	stream  etcdserverpb.Watch_WatchClient
	replies chan *etcdserverpb.WatchResponse
	joined  map[int64]*etcdserverpb.WatchResponse
}

func newWatchPair(d *differential) *watchPair {
	open := func(conn *grpc.ClientConn) *watchStream {
		stream, err := etcdserverpb.NewWatchClient(conn).Watch(d.t.Context())
		check(d.t, err)
		s := &watchStream{d, stream, make(chan *etcdserverpb.WatchResponse, 1<<17), map[int64]*etcdserverpb.WatchResponse{}}
		go func() {
			for reply, err := stream.Recv(); err == nil; reply, err = stream.Recv() {
				s.replies <- reply
			}
		}()
		return s
	}
	return &watchPair{differential: d, want: open(d.etcd), got: open(d.tenure)}
}

// ask sends a request, and returns the first reply that answers it, or nil if none has within the time.
func (s *watchStream) ask(request *etcdserverpb.WatchRequest, within time.Duration, answers func(*etcdserverpb.WatchResponse) bool) *etcdserverpb.WatchResponse {
	check(s.t, s.stream.Send(request))
	for timeout := time.After(within); ; {
		select {
		case <-timeout:
			return nil
		case reply := <-s.replies:
			if answers(reply) {
				return reply
			}
			s.join(reply)
		}
	}
}

func (s *watchStream) join(reply *etcdserverpb.WatchResponse) {
	if reply.WatchId == -1 {
		return
	}
	joined := s.joined[reply.WatchId]
	if joined == nil {
		s.t.Fatalf("a reply for a watch that does not exist: %v", reply)
	}
	if n := len(joined.Events); n > 0 && len(reply.Events) > 0 && joined.Events[n-1].Kv.ModRevision >= reply.Events[0].Kv.ModRevision {
		s.t.Fatalf("a revision was split or repeated: %v, then %v", joined.Events[n-1], reply)
	}
	joined.Events = append(joined.Events, reply.Events...)
	joined.Canceled, joined.CompactRevision = reply.Canceled, reply.CompactRevision
}

func (p *watchPair) create() {
	request := p.watchRequest()
	compacted := request.StartRevision > 0 && request.StartRevision < p.compacted
	create := func(s *watchStream, request *etcdserverpb.WatchCreateRequest) *etcdserverpb.WatchResponse {
		reply := s.ask(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: request}},
			wait.Patience, (*etcdserverpb.WatchResponse).GetCreated)
		if !reply.GetCanceled() {
			s.joined[reply.GetWatchId()] = new(etcdserverpb.WatchResponse)
		}
		return reply
	}
	want := create(p.want, request)
	p.same(fmt.Sprintf("Watch {%v}", request), want, create(p.got, p.toTenure(request).(*etcdserverpb.WatchCreateRequest)))
	if p.created++; compacted && !want.Canceled {
		p.compareCompaction(want.WatchId)
	}
}

func (p *watchPair) compareCompaction(id int64) {
	end := func(s *watchStream) *etcdserverpb.WatchResponse {
		reply := s.ask(new(etcdserverpb.WatchRequest), wait.Patience, (*etcdserverpb.WatchResponse).GetCanceled)
		delete(s.joined, id)
		reply.Header = nil // etcd's has no revision.
		return reply
	}
	p.same("a watch from a compacted revision", end(p.want), end(p.got))
	p.want.cancel(id) // etcd keeps the id until then.
}

func (s *watchStream) cancel(id int64) *etcdserverpb.WatchResponse {
	request := &etcdserverpb.WatchRequest_CancelRequest{CancelRequest: &etcdserverpb.WatchCancelRequest{WatchId: id}}
	defer delete(s.joined, id)
	return s.ask(&etcdserverpb.WatchRequest{RequestUnion: request}, wait.Patience, (*etcdserverpb.WatchResponse).GetCanceled)
}

// catchUp asks for progress until it is told of the revision. etcd drops the question while a watch is behind.
func (s *watchStream) catchUp(revision int64) {
	request := &etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_ProgressRequest{ProgressRequest: new(etcdserverpb.WatchProgressRequest)}}
	wait.Until(s.t, "progress", func() bool {
		return len(s.joined) == 0 || s.ask(request, 50*time.Millisecond, func(reply *etcdserverpb.WatchResponse) bool {
			return reply.WatchId == -1 && reply.Header.Revision >= revision
		}) != nil
	})
}

func (p *watchPair) compareAndCancelSome() {
	// Neither tells of progress before every watch has begun.
	p.compare("KV/Put", &etcdserverpb.PutRequest{Key: []byte("a")}, new(etcdserverpb.PutResponse))
	p.want.catchUp(p.revision)
	p.got.catchUp(p.revisions[p.revision])
	for _, id := range slices.Sorted(maps.Keys(p.want.joined)) {
		p.events += len(p.want.joined[id].Events)
		for _, event := range p.got.joined[id].Events {
			if event.Kv.ModRevision == p.revisions[p.compacted] {
				event.PrevKv = nil // Tenure still has what etcd has compacted.
			}
		}
		p.same(fmt.Sprint("the events of watch ", id), p.want.joined[id], p.got.joined[id])
		p.want.joined[id].Events, p.got.joined[id].Events = nil, nil
		if p.oneIn(2) {
			p.same("a cancellation", p.want.cancel(id), p.got.cancel(id))
		}
	}
}
