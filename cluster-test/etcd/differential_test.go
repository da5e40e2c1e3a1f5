package etcd

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

var (
	seed     = flag.Uint64("seed", 0, "of the requests; 0 picks one")
	requests = flag.Int("requests", 4000, "how many requests to send to both")
)

// A long run: go test -C cluster-test ./etcd -run TestSameAnswersAsEtcd -requests 100000
func TestSameAnswersAsEtcd(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	chosen := cmp.Or(*seed, rand.Uint64())
	t.Logf("seed %d", chosen)
	cluster, addrs := startTenure(t, rig.Config{Nodes: 1})
	d := &differential{
		t: t, generator: &generator{Rand: rand.New(rand.NewPCG(chosen, 0)), revision: 1},
		etcd: dial(t, startEtcd(t, "--unsafe-no-fsync")), tenure: dial(t, addrs[0]), outcomes: map[string]int{},
	}
	d.revisions = []int64{0, d.tenureRevision()}
	watches := newWatchPair(d)

	for i := range *requests {
		d.compare(d.request())
		if d.oneIn(40) { // Ownership takes revisions too, which leaves holes.
			_, err := rig.JSON[struct{}](cluster.Nodes[0].Do("PUT", fmt.Sprintf("/v1/entities/t/e%d/candidates/n1", i), ""))
			check(t, err)
		}
		if d.oneIn(50) {
			watches.create()
		}
		if d.oneIn(300) || i == *requests-1 {
			watches.compareAndCancelSome()
			d.compact()
		}
	}
	holes := d.revisions[d.revision] - d.revisions[1] - (d.revision - 1)
	t.Logf("%d requests, %d revisions, %d holes, %d watches with %d events; outcomes: %v", *requests, d.revision, holes, watches.created, watches.events, d.outcomes)
	if holes == 0 || watches.events == 0 || len(d.outcomes) < 20 {
		t.Error("the run covered too little")
	}
}

type differential struct {
	*generator
	t            *testing.T
	etcd, tenure *grpc.ClientConn
	// revisions has, for each of etcd's, Tenure's.
	revisions []int64
	outcomes  map[string]int
}

func (d *differential) tenureRevision() int64 {
	reply, err := etcdserverpb.NewKVClient(d.tenure).Range(d.t.Context(), &etcdserverpb.RangeRequest{Key: []byte("a")})
	check(d.t, err)
	return reply.Header.Revision
}

func (d *differential) compact() {
	request := &etcdserverpb.CompactionRequest{Revision: d.someRevision(), Physical: true}
	if d.compare("KV/Compact", request, new(etcdserverpb.CompactionResponse)) {
		d.compacted = request.Revision
	}
}

// compare sends a request to both, and reports whether it succeeded.
func (d *differential) compare(method string, request, reply proto.Message) bool {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), wait.Patience)
	defer cancel()
	// One request and one reply are all that a stream of renewals needs, too.
	call := func(conn *grpc.ClientConn, request, reply proto.Message) error {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/etcdserverpb."+method)
		if err == nil {
			_, _ = stream.SendMsg(request), stream.CloseSend() // RecvMsg says why they failed.
			err = stream.RecvMsg(reply)
		}
		return err
	}
	want, got, translated := reply, proto.Clone(reply), d.toTenure(request)
	var wantErr error
	var etcd sync.WaitGroup
	etcd.Go(func() { wantErr = call(d.etcd, request, want) })
	gotErr := call(d.tenure, translated, got)
	etcd.Wait()

	d.outcomes[method+": "+cmp.Or(status.Convert(wantErr).Message(), "ok")]++
	if fmt.Sprint(wantErr) != fmt.Sprint(gotErr) {
		d.t.Fatalf("%s {%v}\n  etcd: %v\nTenure: %v", method, request, wantErr, gotErr)
	}
	if wantErr != nil {
		return false
	}
	if revisionOf(want) > d.revision {
		d.revision, d.revisions = d.revision+1, append(d.revisions, revisionOf(got))
	}
	alignLeases(want, got)
	d.same(fmt.Sprintf("%s {%v}", method, request), want, got)
	return true
}

func revisionOf(reply proto.Message) int64 {
	return reply.(interface {
		GetHeader() *etcdserverpb.ResponseHeader
	}).GetHeader().GetRevision()
}

// alignLeases removes what etcd leaves to chance: the order of lists, and the last seconds of a time.
func alignLeases(replies ...proto.Message) {
	for _, reply := range replies {
		switch reply := reply.(type) {
		case *etcdserverpb.LeaseLeasesResponse:
			slices.SortFunc(reply.Leases, func(a, b *etcdserverpb.LeaseStatus) int { return cmp.Compare(a.ID, b.ID) })
		case *etcdserverpb.LeaseTimeToLiveResponse:
			slices.SortFunc(reply.Keys, bytes.Compare)
			first := replies[0].(*etcdserverpb.LeaseTimeToLiveResponse)
			if apart := time.Duration(reply.TTL-first.TTL) * time.Second; reply.TTL > 0 && apart.Abs() <= 5*time.Second {
				reply.TTL = first.TTL
			}
		}
	}
}

// same compares two replies, after renumbering Tenure's. Only a header may name a hole.
func (d *differential) same(what string, want, got proto.Message) {
	d.t.Helper()
	eachRevision(want, func(_ protoreflect.Name, revision int64) int64 { return revision })
	eachRevision(got, func(field protoreflect.Name, revision int64) int64 {
		rank, exact := slices.BinarySearch(d.revisions, revision)
		switch {
		case exact:
			return int64(rank)
		case field == "revision":
			return int64(rank - 1)
		}
		return -revision
	})
	if !proto.Equal(want, got) {
		d.t.Fatalf("%s\n  etcd: %v\nTenure: %v", what, want, got)
	}
}

func (d *differential) toTenure(request proto.Message) proto.Message {
	request = proto.Clone(request)
	_, compaction := request.(*etcdserverpb.CompactionRequest)
	eachRevision(request, func(field protoreflect.Name, revision int64) int64 {
		switch {
		case revision < 0:
			return revision
		case revision > d.revision && field == "start_revision":
			return d.revisions[d.revision] + 1
		case revision == d.revision+1: // A transaction may make it, and then filter by it.
			return d.tenureRevision() + 1
		case revision > d.revision:
			return 1 << 40
		case revision < d.revision && field == "revision" && !compaction: // A read at a hole sees the revision before it.
			return d.revisions[revision+1] - 1
		}
		return d.revisions[revision]
	})
	return request
}

// eachRevision replaces every revision in a message, and clears what identifies a server.
func eachRevision(message proto.Message, replace func(protoreflect.Name, int64) int64) {
	_ = protorange.Range(message.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		field := last.Step.FieldDescriptor()
		if field == nil {
			return nil
		}
		switch parent, name := path.Index(-2).Value.Message(), field.Name(); {
		case name == "cluster_id", name == "member_id", name == "raft_term":
			parent.Clear(field)
		case strings.HasSuffix(string(name), "revision") && last.Value.Int() != 0:
			parent.Set(field, protoreflect.ValueOfInt64(replace(name, last.Value.Int())))
		}
		return nil
	})
}
