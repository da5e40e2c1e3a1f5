package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"math"
	"net/http"
	"time"
)

// stallTimeout is how long a stream waits for its reader to take one buffer.
const stallTimeout = 10 * time.Second

// stream is a reply of any length, sent through a small buffer. It keeps its
// first error, and sends nothing after it.
type stream struct {
	call *call
	// ctx ends with the request, or when the node stops. It does not end with the request's timeout.
	ctx   context.Context
	close func()
	out   *bufio.Writer
	err   error
}

// openStream starts a reply, which may last for ever if the limit is 0. Call close at its end.
func (c *call) openStream(contentType string, bufferBytes int, limit time.Duration) *stream {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Cache-Control", "no-store")
	ctx, cancel := context.WithTimeout(c.r.Context(), cmp.Or(limit, math.MaxInt64))
	unwatch := context.AfterFunc(c.streams, cancel)
	s := &stream{call: c, ctx: ctx}
	s.out = bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		c.setWriteTimeout(stallTimeout)
		return c.Write(p)
	}), bufferBytes)
	s.close = func() {
		s.flush()
		unwatch()
		cancel()
	}
	if c.r.Method == http.MethodHead {
		s.err = http.ErrBodyNotAllowed
	}
	return s
}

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
			s.err = http.NewResponseController(s.call.w).Flush()
		}
	}
}

// field sends a comma and then one field of a JSON object.
func field[T any](s *stream, name string, value T) {
	s.text(`,"` + name + `":`)
	s.bytes(json.Marshal(value))
}

// array sends a JSON array. If its context ends first, the stream is left unfinished, so that no reader takes it for whole.
func array[T any](s *stream, values iter.Seq[T], send func(T)) {
	s.text("[")
	separator := ""
	for v := range values {
		if s.err == nil {
			s.err = s.ctx.Err()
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
