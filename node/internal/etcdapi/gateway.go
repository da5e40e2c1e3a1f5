package etcdapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	// maxJSONBytes allows for base64 and for the names of the fields.
	maxJSONBytes = 2 * maxRequestBytes
	// writeTimeout is how long a client may take over one piece of a reply.
	writeTimeout = 30 * time.Second
)

// ServeHTTP serves all on the port that is not gRPC.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == "PRI" {
		s.handover.hijack(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	prefix, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case r.URL.Path == "/version":
		writeJSON(w, http.StatusOK, versionReply{version, version})
	case r.URL.Path == "/health":
		s.serveHealth(w, r)
	case !slices.Contains([]string{"v3", "v3beta", "v3alpha"}, prefix):
		writeError(w, status.New(codes.NotFound, "tenure: this port serves etcd's v3 API, below /v3/"))
	case r.Method != http.MethodPost:
		writeError(w, status.New(codes.Unimplemented, "tenure: every call of etcd's API is a POST"))
	default:
		s.serveJSON(w, r, "/"+rest)
	}
}

type versionReply struct {
	Server  string `json:"etcdserver"`
	Cluster string `json:"etcdcluster"`
}

type healthReply struct {
	Health bool   `json:"health,string"`
	Reason string `json:"reason"`
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	if err := s.config.Service.Ready(r.Context()); err != nil {
		writeJSON(w, http.StatusServiceUnavailable, healthReply{Reason: err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, healthReply{Health: true})
}

func (s *Server) serveJSON(w http.ResponseWriter, r *http.Request, path string) {
	wire := &jsonWire{w: w, control: http.NewResponseController(w), body: io.LimitedReader{R: r.Body}}
	wire.decoder = json.NewDecoder(&wire.body)
	if m := methodsByName[path]; m != nil && m.traits.any(streaming) {
		wire.streaming = true
		_ = wire.control.EnableFullDuplex()
		_ = wire.control.SetReadDeadline(time.Time{})
		w.Header().Set("Connection", "close")
		defer wire.stopReading()
	} else {
		wire.announced = int(min(r.ContentLength, maxJSONBytes))
	}
	h := headers{
		token:         r.Header.Get("Authorization"),
		requireLeader: r.Header.Get("Grpc-Metadata-"+rpctypes.MetadataRequireLeaderKey) == rpctypes.MetadataHasLeader,
	}
	err := s.serve(r.Context(), r.Method, path, h, wire)
	_ = wire.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	switch {
	case err == nil, wire.wrote && !wire.streaming:
	case wire.streaming:
		failure := describe(status.Convert(err))
		if !wire.wrote {
			w.WriteHeader(failure.HTTPCode)
		}
		_ = json.NewEncoder(w).Encode(streamError{failure})
	default:
		writeError(w, status.Convert(err))
	}
}

// jsonError has the fields of every version of etcd's gateway, since clients read one or another.
type jsonError struct {
	Error    string     `json:"error"`
	Message  string     `json:"message"`
	Code     codes.Code `json:"code"`
	GRPCCode codes.Code `json:"grpc_code"`
	HTTPCode int        `json:"http_code"`
}

type streamError struct {
	Error jsonError `json:"error"`
}

func describe(s *status.Status) jsonError {
	return jsonError{s.Message(), s.Message(), s.Code(), s.Code(), runtime.HTTPStatusFromCode(s.Code())}
}

func writeError(w http.ResponseWriter, s *status.Status) {
	failure := describe(s)
	writeJSON(w, failure.HTTPCode, failure)
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // Only a client that has gone fails it.
}

type jsonWire struct {
	w                http.ResponseWriter
	control          *http.ResponseController
	streaming, wrote bool
	announced        int

	reading sync.Mutex
	body    io.LimitedReader
	decoder *json.Decoder // nil once the call has ended
}

func (w *jsonWire) admit(ctx context.Context, r *service.Request) (err error) {
	if !w.streaming {
		w.body.R, err = r.Body(ctx, w.body.R, w.announced, func() { _ = w.control.SetReadDeadline(time.Now()) })
	}
	return err
}

func (w *jsonWire) read() ([]byte, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	if w.decoder == nil {
		return nil, io.EOF
	}
	if w.body.N = maxJSONBytes; w.streaming {
		w.body.N = 2 * maxStreamRequestBytes
	}
	var data json.RawMessage
	switch err := w.decoder.Decode(&data); {
	case err == nil:
		return data, nil
	case w.body.N == 0:
		return nil, rpctypes.ErrGRPCRequestTooLarge
	case errors.Is(err, api.ErrOverloaded):
		w.w.Header().Set("Connection", "close")
		return nil, err
	case errors.Is(err, io.EOF):
		return nil, err
	default:
		return nil, errMalformed(err)
	}
}

// stopReading ends a stream's read, which must not outlive the handler.
func (w *jsonWire) stopReading() {
	_ = w.control.SetReadDeadline(time.Now())
	w.reading.Lock()
	defer w.reading.Unlock()
	w.decoder = nil
}

func (*jsonWire) unmarshal(data []byte, m proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxNesting}.Unmarshal(data, m)
}

// marshal compacts, because protojson adds spaces at random, and scripts search the text.
func (w *jsonWire) marshal(m proto.Message) ([]byte, error) {
	spaced, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if w.streaming {
		out.WriteString(`{"result":`)
	}
	if err = json.Compact(&out, spaced); w.streaming {
		out.WriteString("}\n")
	}
	return out.Bytes(), err
}

// write makes each message of a stream one chunk, as far as it fits a piece: some clients parse by chunks.
func (w *jsonWire) write(r *service.Request, data []byte) (err error) {
	w.wrote = true
	for piece := range slices.Chunk(data, service.PieceBytes) {
		_ = w.control.SetWriteDeadline(time.Now().Add(writeTimeout))
		sent := r.Sending(func() { _ = w.control.SetWriteDeadline(time.Now()) })
		if _, err = w.w.Write(piece); err == nil && w.streaming {
			err = w.control.Flush()
		}
		if sent(); err != nil {
			return err
		}
	}
	return nil
}
