package httpapi

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/node/internal/listener"
)

func TestFailedHandshakesDoNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		port, server := make(pipes), listener.NewServer(http.NotFoundHandler(), listener.Rules{Connections: listener.NewConnections(1000), Logger: slog.New(slog.NewTextHandler(&logged, nil))})
		go func() { _ = server.Serve(tls.NewListener(port, new(tls.Config))) }()
		defer server.Close()
		attempt := func(text string) {
			_ = port.send(text).Close()
			synctest.Wait()
		}
		want := func(when string, lines int, part string) {
			t.Helper()
			if got := logged.String(); strings.Count(got, "\n") != lines || !strings.Contains(got, part) {
				t.Errorf("%s: want %d lines with %q, got:\n%s", when, lines, part, got)
			}
			logged.Reset()
		}
		attempt("")
		want("after a check of the port", 0, "")
		for range 10 {
			attempt(get("/healthz"))
		}
		want("after ten requests without TLS", 1, "HTTP request to an HTTPS server")
		time.Sleep(time.Minute)
		attempt(get("/healthz"))
		want("a while later", 1, "failures=10")
		server.ErrorLog.Print("http: Accept error")
		want("after another kind of error", 1, "Accept error")
	})
}
