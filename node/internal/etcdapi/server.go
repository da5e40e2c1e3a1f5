// Package etcdapi speaks etcd's v3 API, as gRPC and as JSON, on one port. It
// decodes a request, calls the service, and encodes the reply. Its rule is to
// give the same answer as etcd, or a clear refusal.
//
// Both encodings are a [wire], under the one table of calls in methods.go.
package etcdapi

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/node/internal/service"
)

// version is the oldest etcd that has all that is served here. Clients parse it.
const version = "3.6.0"

// Protocols is what the port offers over TLS. A gRPC client asks for h2 alone, and all others get HTTP/1.1.
var Protocols = []string{"http/1.1", "h2"}

// Cluster is what the protocol tells of the nodes.
type Cluster interface {
	// Leadership returns the leader's id, or "", and the term. It is called for every reply.
	Leadership() (id string, term uint64)
	Members(*fsm.View) []Member
}

// Member is a node, as clients see it.
type Member struct {
	ID, Name string
	// URL is that of its etcd port, or "" if it has none.
	URL   string
	Voter bool
}

// Metrics counts calls as it does the requests of the HTTP API.
type Metrics interface {
	Served(method, route string, took time.Duration)
	Refused(api.Code)
}

// Config describes a server.
type Config struct {
	Service *service.Service
	Cluster Cluster
	// ID is this node's.
	ID string
	// Metrics may be nil.
	Metrics Metrics
	// MaxCalls bounds the calls in progress, streams included.
	MaxCalls int
	// Mirror is nil on a node.
	Mirror *Mirror
}

// Server is an [http.Handler] for the port. It also needs [Server.Attach] and [Server.Run].
type Server struct {
	config   Config
	memberID uint64
	grpc     *grpc.Server
	handover *handover
	calls    atomic.Int64

	// streams ends when the node begins to stop.
	streams context.Context
	// led ends once there has been no leader for leaderlessLimit, and is then replaced.
	led atomic.Pointer[context.Context]
}

// New returns a server whose streams end with the context.
func New(streams context.Context, config Config) *Server {
	s := &Server{config: config, memberID: numericID(config.ID), streams: streams, handover: newHandover()}
	s.grpc = newGRPCServer(s)
	s.led.Store(&streams)
	return s
}

// Attach has the port's HTTP server pass on its gRPC connections. Call it before that serves.
func (s *Server) Attach(server *http.Server) { s.handover.attach(server) }

// Run serves gRPC until the streams' context ends. Then it gives the calls in progress so long to finish.
func (s *Server) Run(drain time.Duration) {
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { _ = s.grpc.Serve(s.handover) }) // It ends only when it is stopped.
	s.followLeader()
	defer time.AfterFunc(drain, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	_ = s.handover.Close()
}

// leaderlessLimit is how long a stream that requires a leader outlasts one. An election takes less.
const leaderlessLimit = 3 * time.Second

// hasLeaderFor reports whether the node has a leader. A stream waits out an election,
// because etcd's client gives a watch up for good if it is refused.
func (s *Server) hasLeaderFor(ctx context.Context, m *method) bool {
	for began := time.Now(); !s.config.Service.HasLeader(); {
		if !m.traits.any(streaming) || time.Since(began) >= leaderlessLimit || !ctxtime.Sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

func (s *Server) followLeader() {
	for s.streams.Err() == nil {
		led, end := context.WithCancelCause(s.streams)
		s.led.Store(&led)
		for missed := time.Duration(0); missed < leaderlessLimit && ctxtime.Sleep(s.streams, time.Second); {
			if missed += time.Second; s.config.Service.HasLeader() {
				missed = 0
			}
		}
		end(rpctypes.ErrGRPCNoLeader)
	}
}

func (s *Server) header(revision uint64) *etcdserverpb.ResponseHeader {
	cluster, _ := s.config.Service.Position()
	_, term := s.config.Cluster.Leadership()
	return &etcdserverpb.ResponseHeader{ClusterId: numericID(cluster), MemberId: s.memberID, Revision: int64(revision), RaftTerm: term}
}

// newestHeader is the header of a reply that no read or write went into.
func (s *Server) newestHeader() *etcdserverpb.ResponseHeader {
	_, revision := s.config.Service.Position()
	return s.header(revision)
}

// numericID gives a node's or a cluster's id the form of etcd's, in which 0 is none.
func numericID(id string) uint64 {
	if id == "" {
		return 0
	}
	digest := sha256.Sum256([]byte(id))
	return binary.BigEndian.Uint64(digest[:])
}
