package httpapi

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func TestABinaryBatchIsCountedBeforeItIsDecoded(t *testing.T) {
	f := newFixture(t)
	encode := func(requests, ops int) string {
		txn := &pb.Txn{Then: slices.Repeat([]*pb.Op{{Kind: pb.Op_DELETE, Key: "k"}}, ops), HasOtherwise: true}
		request := &pb.Batch_Request{Id: &pb.RequestID{Id: make([]byte, requestIDBytes), Seen: 1}, Txn: txn}
		body, _ := proto.Marshal(&pb.Batch{Requests: slices.Repeat([]*pb.Batch_Request{request}, requests)})
		return string(body)
	}
	const binary = "Content-Type: " + pb.BatchContentType
	f.want(200, "", "POST /v1/batch", encode(api.MaxBatchRequests, service.MaxBatchOps/api.MaxBatchRequests), binary)
	huge := encode(1, 100_000)
	if allocs := testing.AllocsPerRun(1, func() { f.want(413, "split it", "POST /v1/batch", huge, binary) }); allocs > 10_000 {
		t.Errorf("refusing it took %v allocations", allocs)
	}
}

func TestABatchCannotRepeatLongQueuesWithoutBound(t *testing.T) {
	f := newFixture(t)
	for i := range 100_000/api.MaxBatchRequests + 1 {
		f.want(200, "", "POST /v1/workers", fmt.Sprintf(`{"name":"w%d"}`, i))
		f.want(200, "", fmt.Sprintf("PUT /v1/entities/t/e/candidates/w%d", i), "")
	}
	for terse, status := range map[bool]int{true: 200, false: 413} {
		request := &pb.Batch_Request{Register: &pb.Candidacy{Entity: &pb.EntityRef{Type: "t", Id: "e"}, Name: "w0", Terse: terse}}
		body, _ := proto.Marshal(&pb.Batch{Requests: slices.Repeat([]*pb.Batch_Request{request}, api.MaxBatchRequests)})
		f.want(status, "", "POST /v1/batch", string(body), "Content-Type: "+pb.BatchContentType)
	}
}
