package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// scriptedCluster is nodes that do what a test says, behind the real net/http
// on both sides. They are joined by pipes, so that synctest's clock applies.
type scriptedCluster struct {
	*client.Client
	mu       sync.Mutex
	nodes    map[string]*scriptedNode
	requests []*http.Request // all but those for /healthz
}

type scriptedNode struct {
	conns  chan net.Conn
	closed chan struct{}
	refuse func() // further dials
}

func (n *scriptedNode) Addr() net.Addr { return &net.TCPAddr{} }
func (n *scriptedNode) Close() error   { n.refuse(); return nil }

func (n *scriptedNode) Accept() (net.Conn, error) {
	select {
	case conn := <-n.conns:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

// script starts the nodes n0, n1 and so on. One whose handler is nil is down.
// The others answer /healthz by themselves, at revision 7.
func script(t *testing.T, handlers ...http.HandlerFunc) *scriptedCluster {
	t.Helper()
	s := &scriptedCluster{nodes: map[string]*scriptedNode{}}
	transport := &http.Transport{DialContext: s.dial}
	t.Cleanup(transport.CloseIdleConnections)
	cfg := client.Config{HTTPClient: &http.Client{Transport: transport}}
	for i, handler := range handlers {
		name := fmt.Sprintf("n%d", i)
		cfg.Endpoints = append(cfg.Endpoints, name)
		node := &scriptedNode{conns: make(chan net.Conn), closed: make(chan struct{})}
		node.refuse = sync.OnceFunc(func() { close(node.closed) })
		s.nodes[name+":80"] = node
		if handler == nil {
			node.refuse()
			continue
		}
		server := &http.Server{Handler: s.record(handler)}
		go func() { _ = server.Serve(node) }()
		t.Cleanup(func() { _ = server.Close() })
	}
	var err error
	if s.Client, err = client.New(cfg); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *scriptedCluster) dial(_ context.Context, _, addr string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case s.nodes[addr].conns <- far:
		return near, nil
	case <-s.nodes[addr].closed:
		return nil, syscall.ECONNREFUSED
	}
}

func (s *scriptedCluster) record(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderRevision, "7")
		if r.URL.Path == "/healthz" {
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice a hang-up
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		handler(w, r)
	}
}

// seen returns one property of every request so far.
func (s *scriptedCluster) seen(property func(*http.Request) string) (values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		values = append(values, property(r))
	}
	return values
}

func hostOf(r *http.Request) string      { return r.Host }
func targetOf(r *http.Request) string    { return r.Host + " " + r.RequestURI }
func requestIDOf(r *http.Request) string { return r.Header.Get(api.HeaderRequestID) }

func says(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func accepts() http.HandlerFunc { return says(`{"revision":8}`) }

func refuses(code api.Code) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code.HTTPStatus())
		_ = json.NewEncoder(w).Encode(api.ErrorReply{Error: code.Errorf("as scripted")})
	}
}

func answersStatus(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "http://n0/elsewhere")
		http.Error(w, "<html>", status)
	}
}

func freezes(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func crashes(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// awaitsLeader waits for as long as the request allows, as a node without a quorum does.
func awaitsLeader(w http.ResponseWriter, r *http.Request) {
	timeout, _ := time.ParseDuration(r.Header.Get(api.HeaderTimeout))
	slowly(timeout, refuses(api.ErrNoLeader))(w, r)
}

func slowly(delay time.Duration, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(delay):
			handler(w, r)
		case <-r.Context().Done():
		}
	}
}

// startsThen sends the start of a body, and leaves the rest to another handler.
func startsThen(body string, rest http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		says(body)(w, r)
		_ = http.NewResponseController(w).Flush()
		rest(w, r)
	}
}

// inTurn gives each request to the next handler, and all further ones to the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		handler := handlers[0]
		if len(handlers) > 1 {
			handlers = handlers[1:]
		}
		mu.Unlock()
		handler(w, r)
	}
}

// wantCode checks that an error has this code, which is "" for none.
func wantCode(t *testing.T, err error, want api.Code) {
	t.Helper()
	if got, _ := errors.AsType[api.Code](err); got != want || (want == "" && err != nil) {
		t.Fatalf("got the error %v, want the code %q", err, want)
	}
}

func wantStrings(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}
