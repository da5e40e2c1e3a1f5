package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
)

// revisionShelfLife is how long a revision that was seen is good for new request ids.
const revisionShelfLife = 2 * time.Second

// send is the one way from a call to the cluster. It gives a write the id under
// which every attempt is applied once.
func (c *Client) send(ctx context.Context, r *request) (*reply, error) {
	if r.err != nil {
		return nil, r.err
	}
	deadline := time.Now().Add(c.timeout)
	if d, ok := ctx.Deadline(); ok && d.Before(deadline) {
		deadline = d
	}
	if !r.write {
		return c.failover(ctx, r, deadline)
	}
	// An id with an old revision is refused. That is harmless on a first attempt,
	// but after an attempt that was lost it leaves the outcome unknown for good.
	// So a client that has been idle first asks for a revision.
	if _, fresh := c.seen.get(); !fresh {
		if _, err := c.failover(ctx, newRead(http.MethodGet, "/healthz"), deadline); err != nil {
			return nil, fmt.Errorf("the write was not applied: %w", err)
		}
	}
	for pause := (backoff{}); ; {
		revision, _ := c.seen.get()
		r.header.Set(api.HeaderRequestID, newRequestID(revision))
		rep, err := c.failover(ctx, r, deadline)
		// The refusal comes back as such only if no attempt can have been applied,
		// and it has brought a newer revision.
		if !errors.Is(err, api.ErrRequestExpired) {
			return rep, err
		}
		wait := pause.next()
		if time.Until(deadline) < 2*wait || !sleep(ctx, wait) {
			return nil, withCause(ctx, err)
		}
	}
}

func newRequestID(revision uint64) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return fmt.Sprintf("%d.%x", revision, random)
}

// seenRevision is the newest revision that a node has lately reported.
type seenRevision struct {
	mu       sync.Mutex
	revision uint64
	at       time.Time
}

func (s *seenRevision) get() (revision uint64, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.revision, time.Since(s.at) < revisionShelfLife
}

// note takes the revision from a reply. A lower one comes from a node that
// lags, and is passed over; but if nothing else is heard, from a new cluster.
func (s *seenRevision) note(h http.Header) {
	revision, err := strconv.ParseUint(h.Get(api.HeaderRevision), 10, 64)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision >= s.revision || time.Since(s.at) >= revisionShelfLife {
		s.revision, s.at = revision, time.Now()
	}
}
