package httpapi

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/node/internal/listener"
	"github.com/tenure/tenure/node/internal/service"
)

// pipes is a listener in memory, so that its server can run on a test's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

// send connects, and sends all or a part of a request.
func (p pipes) send(text string) net.Conn {
	near, far := net.Pipe()
	p <- far
	if text != "" {
		_, _ = io.WriteString(near, text) // The server may have closed it, which the caller will see.
	}
	synctest.Wait()
	return near
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n" }

// statusOf returns 0 if the connection is closed without a reply.
func statusOf(conn net.Conn) int {
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // That would wait for the end of a watch.
	if err != nil {
		return 0
	}
	return reply.StatusCode
}

func serveInMemory(t *testing.T, connections int, watches int) (fixture, pipes, *listener.Connections) {
	f, port, open := fixtureWith(t, service.Config{MaxWatches: watches}), make(pipes), listener.NewConnections(connections)
	server := listener.NewServer(f.API, listener.Rules{Connections: open, Logger: slog.New(slog.DiscardHandler)})
	go func() { _ = server.Serve(port) }()
	t.Cleanup(func() { _ = server.Close() })
	return f, port, open
}

func TestLimitsOnConnectionsAndWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, server, _ := serveInMemory(t, 2, 1)
		want := func(what string, conn net.Conn, status int) {
			t.Helper()
			if got := statusOf(conn); got != status {
				t.Errorf("%s: got %d, want %d", what, got, status)
			}
			synctest.Wait()
		}
		want("a watch", server.send(get("/v1/watch")), 200)
		silent := server.send("")
		want("a probe at the limit", server.send(get("/healthz")), 200)
		want("the silent client whose place it took", silent, 0)
		want("one watch too many", server.send(get("/v1/watch")), 429)
		server.send("PUT /v1/kv/a HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf")
		want("a probe while all are busy", server.send(get("/healthz")), 0)
	})
}

func TestSlowClientsAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, server, open := serveInMemory(t, 100, 100)
		f.want(200, "", "PUT /v1/kv/big", strings.Repeat("x", 200_000))
		for _, text := range []string{
			"", "GET /healthz HT", "PUT /v1/kv/a HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf",
			get("/v1/kv/big"), get("/v1/watch"), get("/v1/snapshot"), get("/v1/backup"),
		} {
			server.send(text)
		}
		reader := server.send(get("/v1/watch"))
		go func() { _, _ = io.Copy(io.Discard, reader) }()
		time.Sleep(5 * time.Minute)
		if open.Len() != 1 || f.service.Watches() != 1 {
			t.Errorf("%d connections and %d watches are open; want only the one that reads", open.Len(), f.service.Watches())
		}
	})
}

func TestUploadsThatStallShutNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, server, _ := serveInMemory(t, 100, 100)
		const txn = "POST /v1/txn HTTP/1.1\r\nHost: x\r\n"
		value := strings.Repeat("v", 20_000)
		for range 20 {
			server.send(txn + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n")
		}
		f.want(200, "revision", "PUT /v1/kv/k", value)

		var stalled net.Conn
		for range 8 {
			stalled = server.send(txn + "Content-Length: 33554432\r\n\r\n{")
		}
		f.want(429, "large requests", "PUT /v1/kv/k", value)
		time.Sleep(time.Second / 2)
		f.want(429, "large requests", "PUT /v1/kv/k", value)
		time.Sleep(time.Second)
		if got := statusOf(stalled); got != 429 {
			t.Errorf("a stalled upload got %d", got)
		}
		f.want(200, "revision", "PUT /v1/kv/k", value)
		time.Sleep(5 * time.Minute) // The server lingers over each connection that it closes.
	})
}
