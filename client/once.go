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
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/holder"
	"github.com/tenure/tenure/internal/pb"
)

// revisionShelfLife is how long a revision that was seen is good for new request ids.
const revisionShelfLife = 2 * time.Second

// earlier is what a call brings along from its time in a batch. The zero value is a new call.
type earlier struct {
	deadline time.Time
	id       *pb.RequestID
	doubt    bool // the batch may have applied it
	// resumed says that the doubt is that of a holder's earlier call.
	resumed bool
}

// deadline returns when a call that begins now must end.
func (c *Client) deadline(ctx context.Context) time.Time {
	deadline := time.Now().Add(c.timeout)
	if d, ok := ctx.Deadline(); ok && d.Before(deadline) {
		return d
	}
	return deadline
}

// send takes one call to the cluster. A holder's write that is left in doubt
// keeps its id for the next call, until the cluster answers for that id or
// turns it away for good.
func (c *Client) send(ctx context.Context, r *request) (rep *reply, err error) {
	doubt := holder.PendingWriteOf(ctx)
	switch {
	case r.err != nil:
		return nil, r.err
	case doubt == nil || !r.write:
		return c.sendOnce(ctx, r)
	case doubt.RequestID == "":
		rep, err = c.sendOnce(ctx, r)
	default:
		r.header.Set(api.HeaderRequestID, doubt.RequestID)
		rep, err = c.failover(ctx, r.after(earlier{doubt: true, resumed: true}), c.deadline(ctx))
	}
	if doubt.RequestID = ""; errors.Is(err, api.ErrOutcomeUnknown) {
		doubt.RequestID = r.header.Get(api.HeaderRequestID)
	}
	return rep, err
}

// sendOnce gives a write the id under which every attempt is applied once.
func (c *Client) sendOnce(ctx context.Context, r *request) (*reply, error) {
	deadline := r.earlier.deadline
	if deadline.IsZero() {
		deadline = c.deadline(ctx)
	}
	if r.write && r.earlier.doubt {
		return c.failover(ctx, r.identify(r.earlier.id), deadline)
	}
	if !r.write {
		return c.failover(ctx, r, deadline)
	}
	if err := c.refreshRevision(ctx, deadline); err != nil {
		return nil, fmt.Errorf("the write was not applied: %w", err)
	}
	for pause := (backoff{}); ; {
		revision, _ := c.seen.get()
		rep, err := c.failover(ctx, r.identify(&newRequestIDs(1, revision)[0]), deadline)
		// The refusal comes back as such only if no attempt can have been applied,
		// and it has brought a newer revision.
		if !errors.Is(err, api.ErrRequestExpired) {
			return rep, err
		}
		wait := pause.next()
		if time.Until(deadline) < 2*wait || !ctxtime.Sleep(ctx, wait) {
			return nil, withCause(ctx, err)
		}
	}
}

// refreshRevision asks for a revision if the client has been idle. An id with an
// old one is refused. That is harmless on a first attempt, but after an attempt
// that was lost it leaves the outcome unknown for good.
func (c *Client) refreshRevision(ctx context.Context, deadline time.Time) error {
	if _, fresh := c.seen.get(); fresh {
		return nil
	}
	_, err := c.failover(ctx, newRead(http.MethodGet, "/healthz"), deadline)
	return err
}

func newRequestIDs(n int, revision uint64) []pb.RequestID {
	const idBytes = 16
	ids, random := make([]pb.RequestID, n), make([]byte, n*idBytes)
	_, _ = rand.Read(random) // never fails
	for i := range ids {
		ids[i].Id, ids[i].Seen = random[i*idBytes:][:idBytes], revision
	}
	return ids
}

func (r *request) identify(id *pb.RequestID) *request {
	r.header.Set(api.HeaderRequestID, fmt.Sprintf("%d.%x", id.GetSeen(), id.GetId()))
	return r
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
