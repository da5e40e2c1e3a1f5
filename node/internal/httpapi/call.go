package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

const (
	maxIdempotencyKeyBytes = 255
	requestIDBytes         = 16
)

// call is one request, and its reply.
type call struct {
	w       http.ResponseWriter
	r       *http.Request
	backend Backend

	caller
	// actsFor is the candidate in whose name a token with a scope writes, if any.
	actsFor string

	path  pathParams
	query url.Values
	body  []byte

	// errorStatus, if set, overrides the status that goes with an error's code.
	errorStatus int
}

// read returns the view that the request asks for: a linearizable one, unless it allows a stale one.
func (c *call) read(ctx context.Context) (view *fsm.View, err error) {
	switch consistency := c.query.Get("consistency"); consistency {
	case "stale":
		view = c.backend.View()
	case "", "linearizable":
		if view, err = c.backend.Read(ctx); err != nil {
			return nil, err
		}
	default:
		return nil, api.ErrInvalid.Errorf("consistency is %q; it must be \"linearizable\" or \"stale\"", consistency)
	}
	c.setRevision(view.Revision())
	if err := c.standsAt(view); err != nil {
		return nil, err
	}
	return view, nil
}

// write commits a command, under whatever names the caller gave the request.
func (c *call) write(ctx context.Context, cmd *pb.Command) (result *pb.Result, err error) {
	if err := c.mayRun(cmd); err != nil {
		return nil, err
	}
	if cmd.Request, err = parseRequestID(c.r.Header.Get(api.HeaderRequestID)); err != nil {
		return nil, err
	}
	if key := c.r.Header.Get(api.HeaderIdempotencyKey); key != "" {
		target := fmt.Sprintf("%s %q %q %q %q", c.r.Method, c.r.URL.Path, c.query.Encode(), c.r.Header.Get("If-Match"), c.r.Header.Get("If-None-Match"))
		if cmd.IdempotencyKey, err = idempotencyKey(key, target, c.body); err != nil {
			return nil, err
		}
	}
	c.sign(cmd)
	cmd.ActsFor = c.actsFor
	if result = c.backend.WriteAll(ctx, []*pb.Command{cmd})[0]; result.Revision > 0 {
		c.setRevision(result.Revision)
	}
	return result, result.Refusal.Err()
}

// commit is write for a route that replies with the revision alone.
func (c *call) commit(ctx context.Context, cmd *pb.Command) error {
	result, err := c.write(ctx, cmd)
	if err != nil {
		return err
	}
	return reply(c, api.WriteResult{Revision: result.Revision})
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

func (c *call) setRevision(revision uint64) {
	c.w.Header().Set(api.HeaderRevision, formatRevision(revision))
}

// reply sends a JSON body. It returns nil, as a handler does that has answered.
func reply[T any](c *call, body T) error {
	send(c.w, http.StatusOK, body)
	return nil
}

func send[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // It fails only if the caller has gone.
}

func (c *call) fail(err error) {
	e := asError(err)
	if e.RetryAfter > 0 {
		c.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(time.Duration(e.RetryAfter).Seconds()))))
	}
	if e.Code == api.ErrUnauthorized {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if c.errorStatus == 0 {
		c.errorStatus = e.Code.HTTPStatus()
	}
	send(c.w, c.errorStatus, api.ErrorReply{Error: e})
}

func asError(err error) *api.Error {
	if e, ok := errors.AsType[*api.Error](err); ok {
		return e
	}
	return api.ErrOutcomeUnknown.Errorf("%v", err)
}
