// Package peer carries calls between nodes: a pb.Call one way and a pb.Answer
// back, as HTTP over connections that share the Raft port.
//
// It imports api and internal/pb.
package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	maxCallBytes = api.MaxLargeTxnBytes + 1<<20
	// An answer can list every grant of a holder, or what many transactions read.
	maxAnswerBytes = 1 << 30
	// callTimeout bounds a call on both sides, whatever its context allows.
	callTimeout = 30 * time.Second
	dialTimeout = 2 * time.Second
	idleTimeout = time.Minute
)

// Client calls other nodes.
type Client struct{ transport *http.Transport }

// dialError marks a call that never left this node.
type dialError struct{ error }

// NewClient returns a client that reaches a node by its Raft id.
func NewClient(dial func(ctx context.Context, id string) (net.Conn, error)) *Client {
	return &Client{&http.Transport{
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			id, _, _ := strings.Cut(addr, ":")
			conn, err := dial(ctx, id)
			if err != nil {
				return nil, dialError{err}
			}
			return conn, nil
		},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     idleTimeout / 2,
		DisableCompression:  true,
	}}
}

// Call returns the node's answer, or its refusal as an error. A call that was
// never sent fails with api.ErrNoLeader, and one that was sent and not answered
// with api.ErrOutcomeUnknown.
func (c *Client) Call(ctx context.Context, id string, call *pb.Call) (*pb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := proto.Marshal(call)
	if err != nil {
		return nil, api.ErrInvalid.Errorf("the request cannot be encoded: %v", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+id, bytes.NewReader(body))
	if err != nil {
		return nil, api.ErrNoLeader.Errorf("node %q cannot be called: %v", id, err)
	}
	// The transport repeats a POST only if none of it was written.
	response, err := c.transport.RoundTrip(request)
	if _, unsent := errors.AsType[dialError](err); unsent {
		return nil, api.ErrNoLeader.Errorf("the other node cannot be reached: %v", err)
	}
	answer := new(pb.Answer)
	if err == nil {
		defer response.Body.Close()
		err = read(response.Body, response.ContentLength, maxAnswerBytes, answer)
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	if err != nil {
		return nil, api.ErrOutcomeUnknown.Errorf("the other node did not answer: %v", err)
	}
	return answer, answer.Refusal.Err()
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// NewServer returns a server that passes each call to answer.
func NewServer(answer func(context.Context, *pb.Call) (*pb.Answer, error), logger *slog.Logger) *http.Server {
	handle := func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		call := new(pb.Call)
		if err := read(r.Body, r.ContentLength, maxCallBytes, call); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		reply, err := answer(ctx, call)
		if err != nil {
			reply = &pb.Answer{Refusal: pb.NewRefusal(err)}
		}
		body, err := proto.Marshal(reply)
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body) // A caller that misses it sees a failed call.
	}
	return &http.Server{
		Handler:      http.HandlerFunc(handle),
		ReadTimeout:  2 * callTimeout,
		WriteTimeout: 2 * callTimeout,
		IdleTimeout:  idleTimeout,
		ErrorLog:     slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
}

func read(body io.Reader, length, limit int64, into proto.Message) error {
	if length < 0 || length > limit {
		return errors.New("the message has no length, or is too long")
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(body, data); err != nil {
		return err
	}
	return proto.Unmarshal(data, into)
}
