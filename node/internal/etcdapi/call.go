package etcdapi

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	// requestTimeout bounds each read and write.
	requestTimeout = 10 * time.Second
	// maxRequestBytes is etcd's default.
	maxRequestBytes = 3 << 19
	// maxStreamRequestBytes bounds a message on a stream, which at most holds two keys.
	maxStreamRequestBytes = 8 << 10
	// txnExpansion is how much larger than its encoding a transaction of empty operations is in memory.
	txnExpansion = 48
)

// A wire carries the messages of one call, in one encoding. Its reading and its writing may overlap.
type wire interface {
	// admit has the request count the call's only message while that arrives, if the wire can.
	admit(context.Context, *service.Request) error
	// read returns the next message, or io.EOF.
	read() ([]byte, error)
	unmarshal([]byte, proto.Message) error
	marshal(proto.Message) ([]byte, error)
	// write returns once the message no longer takes this node's memory, bar a small buffer.
	write(*service.Request, []byte) error
}

// call is one call of a method.
type call struct {
	*Server
	ctx     context.Context
	wire    wire
	request *service.Request
}

// headers is what a client sends beside its messages.
type headers struct {
	token         string
	requireLeader bool
}

// serve runs a call, and returns a gRPC status error or nil.
func (s *Server) serve(ctx context.Context, encoding, name string, h headers, w wire) error {
	m, known := methodsByName[name]
	if !known {
		return errUnimplemented(name)
	}
	began := time.Now()
	ctx, end := s.bound(ctx, m, h)
	defer end()
	err := s.run(ctx, m, h, w)
	if metrics := s.config.Metrics; metrics != nil {
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			metrics.Refused(refusal.Code)
		}
		if !m.traits.any(streaming | waiting) {
			metrics.Served(encoding, m.name, time.Since(began))
		}
	}
	if err != nil && m.traits.any(streaming|waiting) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return etcdError(err)
}

// bound gives a call its timeout or, if it has none, its other reasons to end.
func (s *Server) bound(ctx context.Context, m *method, h headers) (context.Context, func()) {
	if !m.traits.any(streaming | waiting) {
		return ctx, func() {} // Each of its reads and writes has a timeout.
	}
	limit := s.streams
	if h.requireLeader {
		limit = *s.led.Load()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(limit, func() {
		if s.streams.Err() != nil {
			cancel(rpctypes.ErrGRPCStopped)
		}
		cancel(context.Cause(limit))
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *Server) run(ctx context.Context, m *method, h headers, w wire) (err error) {
	defer s.calls.Add(-1)
	switch {
	case s.calls.Add(1) > int64(s.config.MaxCalls):
		return api.ErrOverloaded.Errorf("this node has too many calls in progress")
	case s.config.Mirror != nil && !m.traits.any(mirrored):
		return s.config.Mirror.Refusal
	case h.requireLeader && !s.hasLeaderFor(ctx, m):
		return rpctypes.ErrGRPCNoLeader
	}
	var caller service.Caller
	if !m.traits.any(public) {
		secret := strings.TrimPrefix(h.token, "Bearer ")
		if secret == "" && s.config.Service.AsksForTokens() {
			return rpctypes.ErrGRPCUserEmpty
		}
		if caller, err = s.config.Service.Authenticate(ctx, secret); err != nil {
			return err
		}
	}
	c := &call{Server: s, ctx: ctx, wire: w, request: s.config.Service.Begin(caller)}
	defer c.request.Release()
	return m.handle(c)
}

// message is a pointer to a protobuf message of type T.
type message[T any] interface {
	*T
	proto.Message
}

// unary makes a method of a function from its request to its reply.
func unary[T any, Request message[T], Reply proto.Message](answer func(*call, Request) (Reply, error)) func(*call) error {
	return func(c *call) error {
		request := Request(new(T))
		if err := c.receive(request); err != nil {
			return err
		}
		reply, err := answer(c, request)
		if err != nil {
			return err
		}
		return c.send(reply)
	}
}

// receive reads the only message of a call.
func (c *call) receive(request proto.Message) error {
	if err := c.wire.admit(c.ctx, c.request); err != nil {
		return err
	}
	data, err := c.wire.read()
	if errors.Is(err, io.EOF) {
		return nil // as an empty message
	} else if err != nil {
		return err
	}
	decoded := len(data)
	if _, nests := request.(*etcdserverpb.TxnRequest); nests {
		decoded *= txnExpansion
	}
	if err := c.request.Receive(c.ctx, decoded); err != nil {
		return err
	}
	if err := c.wire.unmarshal(data, request); err != nil {
		return errMalformed(err)
	}
	if len(data) > maxRequestBytes && proto.Size(request) > maxRequestBytes {
		return rpctypes.ErrGRPCRequestTooLarge
	}
	return nil
}

// receiveAll passes on a stream's requests. It sends the error that ends them,
// unless that is io.EOF, and then closes the first channel.
func receiveAll[T any, Request message[T]](c *call, buffer int) (<-chan Request, <-chan error) {
	requests, failed := make(chan Request, buffer), make(chan error, 1)
	next := func(request Request) error {
		data, err := c.wire.read()
		if err != nil {
			return err
		}
		if len(data) > maxStreamRequestBytes {
			return rpctypes.ErrGRPCRequestTooLarge
		}
		if err := c.wire.unmarshal(data, request); err != nil {
			return errMalformed(err)
		}
		return nil
	}
	go func() {
		defer close(requests)
		for {
			request := Request(new(T))
			if err := next(request); err != nil {
				if !errors.Is(err, io.EOF) {
					failed <- err
				}
				return
			}
			select {
			case requests <- request:
			case <-c.ctx.Done():
				return
			}
		}
	}()
	return requests, failed
}

func (c *call) send(reply proto.Message) error {
	data, err := c.wire.marshal(reply)
	if err != nil {
		return err
	}
	if err := c.request.Fit(len(data)); err != nil {
		return err
	}
	return c.wire.write(c.request, data)
}

// sendOne sends a message of a stream, and gives back what it took.
func (c *call) sendOne(reply proto.Message) error {
	defer c.request.Release()
	return c.send(reply)
}

// timed returns the context for one read or write.
func (c *call) timed() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, requestTimeout)
}
