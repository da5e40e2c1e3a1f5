package httpapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	maxIdempotencyKeyBytes = 255
	requestIDBytes         = 16
)

// call is one request, and its reply. The methods that decode the request keep
// its first mistake in err, and read and write return that in place of calling
// the service. So a handler decodes everything first, and checks one error.
type call struct {
	*API
	w       http.ResponseWriter
	r       *http.Request
	request *service.Request

	path  pathParams
	query url.Values
	body  []byte
	err   error

	// errorStatus, if set, overrides the status that goes with an error's code.
	errorStatus int
}

type handler func(context.Context, *call) error

func (c *call) fail(err error) { c.err = cmp.Or(c.err, err) }

// require makes the request invalid unless something holds.
func (c *call) require(holds bool, format string, args ...any) {
	if !holds {
		c.fail(api.ErrInvalid.Errorf(format, args...))
	}
}

// read returns the view from which to answer a query.
func (c *call) read(ctx context.Context, q service.Query) (*fsm.View, error) {
	consistency := c.consistency()
	if c.err != nil {
		return nil, c.err
	}
	view, err := c.request.Read(ctx, q, consistency)
	if err == nil {
		c.setPosition(view.Cluster(), view.Revision())
	}
	return view, err
}

// show replies with what a function finds in the view.
func show[T any](ctx context.Context, c *call, q service.Query, find func(*fsm.View) (T, error)) error {
	view, err := c.read(ctx, q)
	if err != nil {
		return err
	}
	found, err := find(view)
	if err != nil {
		return err
	}
	return reply(c, found)
}

// write commits a command, under whatever names the caller gave the request, or with ?dry_run= only tries it.
func (c *call) write(ctx context.Context, cmd *pb.Command) (*pb.Result, error) {
	message, dryRun := c.message(), c.flag("dry_run", false)
	if c.err != nil {
		return nil, c.err
	}
	if cmd.Message = message; dryRun {
		return c.request.DryRun(ctx, cmd)
	}
	var idErr, keyErr error
	cmd.Request, idErr = parseRequestID(c.r.Header.Get(api.HeaderRequestID))
	if key := c.r.Header.Get(api.HeaderIdempotencyKey); key != "" {
		target := fmt.Sprintf("%s %q %q %q %q", c.r.Method, c.r.URL.Path, c.query.Encode(), c.r.Header.Get("If-Match"), c.r.Header.Get("If-None-Match"))
		cmd.IdempotencyKey, keyErr = idempotencyKey(key, target, c.body)
	}
	if err := cmp.Or(idErr, keyErr); err != nil {
		return nil, err
	}
	result, err := c.request.Write(ctx, cmd)
	c.noteWritten(result.GetRevision())
	return result, err
}

// change is write, and replies with what a function makes of the result.
func change[T any](ctx context.Context, c *call, cmd *pb.Command, describe func(*pb.Result) T) error {
	result, err := c.write(ctx, cmd)
	if err != nil {
		return err
	}
	return reply(c, describe(result))
}

// commit is write for a route that replies with the revision alone.
func (c *call) commit(ctx context.Context, cmd *pb.Command) error {
	return change(ctx, c, cmd, func(r *pb.Result) api.WriteResult { return api.WriteResult{Revision: r.Revision} })
}

func (c *call) message() string {
	message, err := url.PathUnescape(c.r.Header.Get(api.HeaderMessage))
	c.require(err == nil, "%s is not percent-encoded; write %% as %%25", api.HeaderMessage)
	return message
}

// named says whether the caller has given the request a name under which to repeat it.
func (c *call) named() bool {
	return c.r.Header.Get(api.HeaderIdempotencyKey) != "" || c.r.Header.Get(api.HeaderRequestID) != ""
}

func parseRequestID(header string) (*pb.RequestID, error) {
	if header == "" {
		return nil, nil
	}
	revision, random, _ := strings.Cut(header, ".")
	seen, seenErr := strconv.ParseUint(revision, 10, 64)
	id, idErr := hex.DecodeString(random)
	if seenErr != nil || idErr != nil || len(id) != requestIDBytes {
		return nil, api.ErrInvalid.Errorf("%s must be a revision, a dot and 32 hex digits", api.HeaderRequestID)
	}
	return &pb.RequestID{Id: id, Seen: seen}, nil
}

// idempotencyKey digests a caller's key, and the request that it names.
func idempotencyKey(key, target string, body []byte) (*pb.IdempotencyKey, error) {
	if len(key) > maxIdempotencyKeyBytes {
		return nil, api.ErrInvalid.Errorf("%s is %d bytes long; the limit is %d", api.HeaderIdempotencyKey, len(key), maxIdempotencyKeyBytes)
	}
	id, request := sha256.Sum256([]byte(key)), sha256.New()
	request.Write([]byte(target))
	request.Write(body)
	return &pb.IdempotencyKey{Id: id[:16], Fingerprint: request.Sum(nil)[:16]}, nil
}
