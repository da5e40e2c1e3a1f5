package holder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
)

// signal wakes one goroutine. Raising it never blocks, and raises that have not been received merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await waits until done is closed. That wins over a context that has ended too.
func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		if !closed(done) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

const minPause = 20 * time.Millisecond

func newBackoff() backoff.Backoff { return backoff.Backoff{Min: minPause, Max: 500 * time.Millisecond} }

// retry repeats an idempotent call until the cluster accepts or refuses it, or ctx ends.
func retry(ctx context.Context, call func() error) error {
	b := newBackoff()
	for {
		err := call()
		if err == nil || refused(err) {
			return err
		}
		if !b.Sleep(ctx) {
			if cause := context.Cause(ctx); !errors.Is(err, cause) {
				return fmt.Errorf("%w: %w", cause, err)
			}
			return err
		}
	}
}

// refused reports whether err is an answer that another attempt would get too.
func refused(err error) bool {
	code, ok := errors.AsType[api.Code](err)
	if !ok {
		return false
	}
	switch code {
	case api.ErrNoLeader, api.ErrOverloaded, api.ErrOutcomeUnknown, api.ErrRequestExpired:
		return false
	}
	return true
}
