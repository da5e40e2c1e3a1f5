package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"time"
)

// stallTimeout is how long a stream waits for its reader to take one buffer.
const stallTimeout = 10 * time.Second

// stream is a reply of any length, sent through a small buffer. It keeps its
// first error, and sends nothing after it.
type stream struct {
	out     *bufio.Writer
	control *http.ResponseController
	err     error
}

// openStream starts a reply. The context ends with the request, or when the
// node stops; it does not end with the request's timeout. Call done at the end.
func (a *API) openStream(c *call, contentType string, bufferBytes int) (_ context.Context, s *stream, done func()) {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Cache-Control", "no-store")
	ctx, cancel := context.WithCancel(c.r.Context())
	unwatch := context.AfterFunc(a.streams, cancel)
	s = &stream{control: http.NewResponseController(c.w)}
	s.out = bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		_ = s.control.SetWriteDeadline(time.Now().Add(stallTimeout)) // Only a test's recorder has no deadlines.
		return c.w.Write(p)
	}), bufferBytes)
	if c.r.Method == http.MethodHead {
		s.err = http.ErrBodyNotAllowed
	}
	return ctx, s, func() {
		s.flush()
		unwatch()
		cancel()
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (s *stream) text(text string) {
	if s.err == nil {
		_, s.err = s.out.WriteString(text)
	}
}

// bytes takes what a call to a marshaller returns.
func (s *stream) bytes(data []byte, err error) {
	if s.err == nil {
		if s.err = err; err == nil {
			_, s.err = s.out.Write(data)
		}
	}
}

func (s *stream) flush() {
	if s.err == nil {
		if s.err = s.out.Flush(); s.err == nil {
			s.err = s.control.Flush()
		}
	}
}

// field sends a comma and then one field of a JSON object.
func field[T any](s *stream, name string, value T) {
	s.text(`,"` + name + `":`)
	s.bytes(json.Marshal(value))
}

// array sends a JSON array. If ctx ends first, the stream is left unfinished, so that no reader takes it for whole.
func array[T any](ctx context.Context, s *stream, values iter.Seq[T], send func(T)) {
	s.text("[")
	separator := ""
	for v := range values {
		if s.err == nil {
			s.err = ctx.Err()
		}
		if s.err != nil {
			return
		}
		s.text(separator)
		send(v)
		separator = ","
	}
	s.text("]")
}
