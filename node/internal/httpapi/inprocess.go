package httpapi

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/tenure/tenure/node/internal/service"
)

// RoundTrip serves a request of the node's own process, as [service.Local], with no
// connection and no server. It makes the API the transport of the node's own client.
func (a *API) RoundTrip(r *http.Request) (*http.Response, error) {
	if a.streams.Err() != nil {
		if trace := httptrace.ContextClientTrace(r.Context()); trace != nil && trace.GetConn != nil {
			trace.GetConn(r.Host) // With no GotConn after it, the client knows that nothing was sent.
		}
		return nil, net.ErrClosed
	}
	body, pipe := io.Pipe()
	w := &pipedReply{pipe: pipe, header: http.Header{}, begun: make(chan struct{})}
	w.deadline = time.AfterFunc(maxTimeout+stallTimeout, func() { pipe.CloseWithError(io.ErrUnexpectedEOF) })
	unwatch := context.AfterFunc(r.Context(), func() { pipe.CloseWithError(r.Context().Err()) })
	go func() {
		a.serve(w, r, func(context.Context) (service.Caller, error) { return service.Local(), nil })
		w.Flush()
		w.deadline.Stop()
		unwatch()
		_ = pipe.Close()
	}()
	select {
	case <-w.begun:
		return &http.Response{StatusCode: w.status, Header: w.header, Body: body, ContentLength: -1}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

// pipedReply is an http.ResponseWriter that hands each write to its reader.
type pipedReply struct {
	pipe     *io.PipeWriter
	deadline *time.Timer
	header   http.Header
	status   int
	begin    sync.Once
	begun    chan struct{}
}

func (w *pipedReply) Header() http.Header { return w.header }

func (w *pipedReply) WriteHeader(status int) {
	w.begin.Do(func() {
		w.status = status
		close(w.begun)
	})
}

func (w *pipedReply) Flush() { w.WriteHeader(http.StatusOK) }

func (w *pipedReply) Write(p []byte) (int, error) {
	w.Flush()
	return w.pipe.Write(p)
}

func (w *pipedReply) SetWriteDeadline(deadline time.Time) error {
	w.deadline.Reset(time.Until(deadline))
	return nil
}
