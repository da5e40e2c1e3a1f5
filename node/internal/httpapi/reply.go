package httpapi

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
)

func (c *call) setPosition(cluster string, revision uint64) {
	c.w.Header().Set(api.HeaderRevision, formatRevision(revision))
	if cluster != "" {
		c.w.Header().Set(api.HeaderCluster, cluster)
	}
}

// noteWritten takes the revision of a write's result, which is 0 if it did not reach the log.
func (c *call) noteWritten(revision uint64) {
	if revision > 0 {
		cluster, _ := c.service.Position()
		c.setPosition(cluster, revision)
	}
}

func formatRevision(revision uint64) string { return strconv.FormatUint(revision, 10) }

// reply sends a JSON body. An error means that nothing was sent.
func reply[T any](c *call, body T) error {
	encoder := json.NewEncoder(writerFunc(func(whole []byte) (int, error) { return len(whole), c.send("application/json", whole) }))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(body)
}

// sendBinary is reply for the encodings that the Go client asks for.
func (c *call) sendBinary(contentType string, body proto.Message) error {
	encoded, err := proto.Marshal(body)
	if err != nil {
		return err
	}
	return c.send(contentType, encoded)
}

// send sends a whole body. An error means that nothing was sent.
func (c *call) send(contentType string, body []byte) error {
	if err := c.request.Fit(len(body)); err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = c.Write(body) // It fails only if the caller has gone.
	return nil
}

// Write sends a part of the reply, and lets the service cut off a reader that stalls.
func (c *call) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, service.PieceBytes) {
		sent := c.request.Sending(func() { c.setWriteTimeout(-time.Second) })
		_, err := c.w.Write(piece)
		if sent(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (c *call) setWriteTimeout(timeout time.Duration) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(timeout)) // Only a test's recorder has no deadlines.
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (c *call) sendError(e *api.Error) {
	c.request.Release()
	if e.RetryAfter > 0 {
		c.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(time.Duration(e.RetryAfter).Seconds()))))
	}
	if e.Code == api.ErrUnauthorized {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(cmp.Or(c.errorStatus, e.Code.HTTPStatus()))
	encoder := json.NewEncoder(c.w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(api.ErrorReply{Error: e}) // It fails only if the caller has gone.
}
