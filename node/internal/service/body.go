package service

import (
	"context"
	"io"

	"github.com/tenure/tenure/api"
)

// Body makes room for the length that a request's body announces, if any, and for the
// rest as it arrives. If the sender stalls while others want that room, abort is called
// from another goroutine, and must make the read fail. Both end the body with api.ErrOverloaded.
func (r *Request) Body(ctx context.Context, from io.Reader, announced int, abort func()) (io.Reader, error) {
	if err := r.Receive(ctx, announced); err != nil {
		return nil, err
	}
	return &body{ctx: ctx, request: r, from: from, abort: abort, room: max(announced, uncountedBytes)}, nil
}

type body struct {
	ctx     context.Context
	request *Request
	from    io.Reader
	abort   func()
	room    int // what may still arrive without taking more
}

// Read waits for a whole piece, so that a trickle does not count as progress.
func (b *body) Read(p []byte) (n int, err error) {
	stalled := false
	moved := b.request.unlessStalled(func() {
		stalled = true
		b.abort()
	})
	for p = p[:min(len(p), PieceBytes)]; n < len(p) && err == nil; {
		var more int
		more, err = b.from.Read(p[n:])
		n += more
	}
	if moved(); stalled {
		return 0, api.ErrOverloaded.Errorf("the body arrived too slowly, while other requests wanted its room; try again")
	}
	if b.room -= n; b.room < 0 {
		if err := take(b.ctx, &b.request.held, b.request.capacity.bodies, -b.room, 0); err != nil {
			return 0, err
		}
		b.room = 0
	}
	return n, err
}
