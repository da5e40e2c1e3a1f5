package client

import (
	"context"
	"io"
	"time"
)

// maxSilence is how long a stream may send nothing before its node is taken for
// frozen or cut off. A watch sends PROGRESS three times in that while.
const maxSilence = 6 * time.Second

// stream is a reply's body that fails when its node falls silent. Only time
// spent in Read counts, so a slow reader is not mistaken for a silent node.
type stream struct {
	body     io.ReadCloser
	cancel   context.CancelFunc
	watchdog *time.Timer
}

// newStream takes over a body, and the function that cancels its request.
func newStream(body io.ReadCloser, cancel context.CancelFunc) *stream {
	s := &stream{body: body, cancel: cancel, watchdog: time.AfterFunc(maxSilence, cancel)}
	s.watchdog.Stop()
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	s.watchdog.Reset(maxSilence)
	defer s.watchdog.Stop()
	return s.body.Read(p)
}

func (s *stream) Close() error {
	s.cancel()
	return s.body.Close()
}
