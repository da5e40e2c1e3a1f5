package etcdapi

import (
	"context"
	"crypto/sha256"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/listener"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/node/internal/service/servicetest"
)

const adminToken = "the admin's token"

// fixture is a port over a bare state machine. That it answers as etcd does is tested in cluster-test/etcd.
type fixture struct {
	*testing.T
	etcdserverpb.KVClient
	etcdserverpb.LeaseClient
	node    *servicetest.Node
	service *service.Service
	addr    string
	conn    *grpc.ClientConn
	admin   context.Context
}

type oneNode struct{}

func (oneNode) Leadership() (string, uint64) { return "n", 7 }
func (oneNode) Members(*fsm.View) []Member   { return []Member{{"n", "n1", "http://n1", true}} }

func start(t *testing.T) *fixture {
	f := &fixture{T: t}
	f.service, f.node = servicetest.Start(t, service.Config{
		MaxWatches: 3000, IsAdmin: func(d fsm.TokenDigest) bool { return d == fsm.DigestToken(adminToken) },
	})
	f.commit(fsm.RaiseFormat())
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	s := New(t.Context(), Config{Service: f.service, Cluster: oneNode{}, ID: "n", MaxCalls: 1000})
	server := listener.NewServer(s, listener.Rules{Connections: listener.NewConnections(100), Names: []string{}, Logger: slog.Default()})
	s.Attach(server)
	var serving sync.WaitGroup
	serving.Go(func() { s.Run(time.Millisecond) })
	serving.Go(func() { _ = server.Serve(socket) })
	t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
	f.addr = socket.Addr().String()
	f.conn, f.admin = f.dial(), f.as(adminToken)
	f.KVClient, f.LeaseClient = etcdserverpb.NewKVClient(f.conn), etcdserverpb.NewLeaseClient(f.conn)
	return f
}

func (f *fixture) dial() *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+f.addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)), grpc.WithStaticStreamWindowSize(64<<10))
	f.check(err)
	f.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) refused(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Errorf("got %v, want an error with %q", err, text)
	}
}

func (f *fixture) as(token string) context.Context {
	return metadata.AppendToOutgoingContext(f.Context(), "token", token)
}

func (f *fixture) commit(cmd *pb.Command) {
	f.Helper()
	f.check(f.node.WriteAll(f.Context(), []*pb.Command{cmd})[0].Refusal.Err())
}

// putOwn writes keys as Tenure's own API does, in one revision.
func (f *fixture) putOwn(value string, keys ...string) {
	f.Helper()
	txn, shared := new(pb.Txn), []byte(value)
	for _, key := range keys {
		txn.Then = append(txn.Then, &pb.Op{Key: key, Value: shared})
	}
	f.commit(&pb.Command{Op: &pb.Command_Txn{Txn: txn}})
}

func (f *fixture) token(name string, scope api.Scope) context.Context {
	secret := api.NewTokenSecret()
	digest := sha256.Sum256([]byte(secret))
	f.commit(&pb.Command{Op: &pb.Command_CreateToken{CreateToken: pb.NewToken(name, digest[:], scope)}})
	return f.as(secret)
}

func (f *fixture) put(ctx context.Context, key string, lease int64) error {
	_, err := f.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(key), Value: []byte("v"), Lease: lease})
	return err
}

func (f *fixture) list(ctx context.Context, key, end string) (string, error) {
	reply, err := f.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(key), RangeEnd: []byte(end)})
	var keys []string
	for _, kv := range reply.GetKvs() {
		keys = append(keys, string(kv.Key))
	}
	return strings.Join(keys, " "), err
}

func (f *fixture) lists(ctx context.Context, key, end, want string) {
	f.Helper()
	if got, err := f.list(ctx, key, end); err != nil || got != want {
		f.Errorf("from %q to %q: got %q and %v, want %q", key, end, got, err, want)
	}
}

func (f *fixture) watch(ctx context.Context, conn *grpc.ClientConn, requests ...*etcdserverpb.WatchCreateRequest) etcdserverpb.Watch_WatchClient {
	stream, err := etcdserverpb.NewWatchClient(conn).Watch(ctx)
	f.check(err)
	for _, request := range requests {
		f.check(stream.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: request}}))
	}
	return stream
}

func (f *fixture) next(stream etcdserverpb.Watch_WatchClient) *etcdserverpb.WatchResponse {
	f.Helper()
	reply, err := stream.Recv()
	f.check(err)
	return reply
}

func (f *fixture) post(path, body string, headers ...string) (status int, reply io.Reader) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, "http://"+f.addr+path, strings.NewReader(body))
	f.check(err)
	request.Header.Set("Authorization", adminToken)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	f.check(err)
	f.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

func (f *fixture) answers(path, body string, status int, text string, headers ...string) {
	f.Helper()
	answered, reply := f.post(path, body, headers...)
	got, err := io.ReadAll(reply)
	if err != nil || answered != status || !strings.Contains(string(got), text) {
		f.Errorf("%s: got %d %.300s (%v), want %d with %s", path, answered, got, err, status, text)
	}
}
