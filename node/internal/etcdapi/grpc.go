package etcdapi

import (
	"cmp"
	"context"
	"net"
	"runtime"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/node/internal/service"
)

const (
	// maxNesting is deep enough for the transactions that etcd takes: each is two messages.
	maxNesting = 2*maxTxnOps + 8
	// Replies up to this size are left to gRPC's own buffer, which has a bound for each stream.
	bufferedBytes = 16 << 10
)

func newGRPCServer(s *Server) *grpc.Server {
	return grpc.NewServer(
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return s.serveGRPC(stream) }),
		grpc.ForceServerCodecV2(bytesCodec{}),
		grpc.MaxRecvMsgSize(maxRequestBytes+512<<10), // Between the two limits etcd has an error of its own.
		grpc.MaxConcurrentStreams(4096),
		grpc.MaxHeaderListSize(32<<10),
		grpc.StaticStreamWindowSize(128<<10), grpc.StaticConnWindowSize(4<<20),
		grpc.NumStreamWorkers(uint32(128*runtime.GOMAXPROCS(0))), // Their stacks have grown already.
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 4 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}),
	)
}

func (s *Server) serveGRPC(stream grpc.ServerStream) error {
	ctx := stream.Context()
	name, _ := grpc.MethodFromServerStream(stream)
	from, _ := peer.FromContext(ctx)
	conn := from.Addr.(connAddr).conn
	conn.beginCall()
	defer conn.endCall()
	header := func(key string) string { return cmp.Or(metadata.ValueFromIncomingContext(ctx, key)...) }
	h := headers{
		token:         cmp.Or(header(rpctypes.TokenFieldNameGRPC), header(rpctypes.TokenFieldNameSwagger)),
		requireLeader: header(rpctypes.MetadataRequireLeaderKey) == rpctypes.MetadataHasLeader,
	}
	return s.serve(ctx, "gRPC", name, h, grpcWire{stream, conn})
}

// bytesCodec leaves encoding to the wire, so that a message is admitted before it is decoded.
type bytesCodec struct{}

func (bytesCodec) Name() string { return "proto" }

func (bytesCodec) Marshal(v any) (mem.BufferSlice, error) { return v.(mem.BufferSlice), nil }

func (bytesCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*[]byte) = data.Materialize()
	return nil
}

type grpcWire struct {
	stream grpc.ServerStream
	conn   net.Conn
}

func (grpcWire) admit(context.Context, *service.Request) error { return nil }

func (w grpcWire) read() (data []byte, err error) {
	err = w.stream.RecvMsg(&data)
	return data, err
}

func (grpcWire) unmarshal(data []byte, m proto.Message) error {
	return proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxNesting}.Unmarshal(data, m)
}

func (grpcWire) marshal(m proto.Message) ([]byte, error) { return proto.Marshal(m) }

// write sends a large message in pieces, and waits for gRPC to let go of each.
// It queues a message of any size, and would keep it for a client that never reads.
func (w grpcWire) write(r *service.Request, data []byte) error {
	abort := func() { _ = w.conn.Close() }
	var written pieces
	message := mem.BufferSlice{mem.SliceBuffer(data)}
	if len(data) > bufferedBytes {
		written = make(pieces, len(data)/service.PieceBytes+1)
		message = written.split(data)
	}
	sent := r.Sending(abort)
	err := w.stream.SendMsg(message)
	sent()
	for i := 0; err == nil && i < cap(written); i++ {
		sent := r.Sending(abort)
		select {
		case <-written:
		case <-w.stream.Context().Done():
			err = w.stream.Context().Err()
		}
		sent()
	}
	return err
}

// pieces is a [mem.BufferPool] that tells of each buffer that is given back.
type pieces chan struct{}

func (pieces) Get(length int) *[]byte { return new(make([]byte, length)) }

func (p pieces) Put(*[]byte) { p <- struct{}{} }

// split makes pieces of one size, since gRPC does not give back a very small buffer.
func (p pieces) split(data []byte) (message mem.BufferSlice) {
	for left := cap(p); left > 0; left-- {
		piece := data[:len(data)/left]
		message, data = append(message, mem.NewBuffer(&piece, p)), data[len(piece):]
	}
	return message
}
