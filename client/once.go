package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/holder"
	"github.com/tenure/tenure/internal/pb"
)

// revisionMaxAge is how long a revision that was seen is good for new request ids.
const revisionMaxAge = 2 * time.Second

// earlier is what a call brings along from its time in a batch. The zero value is a new call.
type earlier struct {
	deadline     time.Time
	id           *pb.RequestID
	cluster      string // that the id is for
	maybeApplied bool   // the batch may have applied it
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
	pending := holder.PendingWriteOf(ctx)
	switch {
	case r.err != nil:
		return nil, r.err
	case pending == nil || !r.write:
		return c.sendOnce(ctx, r)
	case pending.RequestID == "":
		rep, err = c.sendOnce(ctx, r)
	default:
		id, cluster, _ := strings.Cut(pending.RequestID, "@")
		r.inCluster(cluster).header.Set(api.HeaderRequestID, id)
		rep, err = c.failover(ctx, r.after(earlier{maybeApplied: true, resumed: true}), c.deadline(ctx))
	}
	if pending.RequestID = ""; errors.Is(err, api.ErrOutcomeUnknown) {
		pending.RequestID = r.header.Get(api.HeaderRequestID) + "@" + r.header.Get(api.HeaderCluster)
	}
	return rep, err
}

// sendOnce gives a write the id under which every attempt is applied once.
func (c *Client) sendOnce(ctx context.Context, r *request) (*reply, error) {
	deadline := r.earlier.deadline
	if deadline.IsZero() {
		deadline = c.deadline(ctx)
	}
	if r.write && r.earlier.maybeApplied {
		return c.failover(ctx, r.identify(r.earlier.id, r.earlier.cluster), deadline)
	}
	if !r.write {
		if r.resumes() && r.header.Get(api.HeaderCluster) == "" {
			r.inCluster(c.seen.get().cluster)
		}
		return c.failover(ctx, r, deadline)
	}
	if err := c.refreshRevision(ctx, deadline); err != nil {
		return nil, fmt.Errorf("the write was not applied: %w", err)
	}
	for pause := newBackoff(); ; {
		seen := c.seen.get()
		rep, err := c.failover(ctx, r.identify(&newRequestIDs(1, seen.revision)[0], seen.cluster), deadline)
		// The refusal comes back as such only if no attempt can have been applied,
		// and it has brought a newer revision.
		if !errors.Is(err, api.ErrRequestExpired) {
			return rep, err
		}
		wait := pause.Next()
		if time.Until(deadline) < 2*wait || !ctxtime.Sleep(ctx, wait) {
			return nil, withCause(ctx, err)
		}
	}
}

// refreshRevision asks for a revision if the client has been idle. An id with an
// old one is refused. That is harmless on a first attempt, but after an attempt
// that was lost it leaves the outcome unknown for good.
func (c *Client) refreshRevision(ctx context.Context, deadline time.Time) error {
	if c.seen.get().fresh() {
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

// identify names a write. Only the cluster that it is for knows whether it has been applied.
func (r *request) identify(id *pb.RequestID, cluster string) *request {
	r.header.Set(api.HeaderRequestID, fmt.Sprintf("%d.%x", id.GetSeen(), id.GetId()))
	return r.inCluster(cluster)
}

// position is a cluster and its revision, as a node reported them at some time.
type position struct {
	cluster  string
	revision uint64
	at       time.Time
}

func (p position) fresh() bool { return time.Since(p.at) < revisionMaxAge }

// seenPosition is the newest position that a node has lately reported.
type seenPosition struct {
	mu   sync.Mutex
	last position
}

func (s *seenPosition) get() position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// note takes the position from a reply. A lower revision of the same cluster
// comes from a node that lags, and is passed over unless nothing else is heard.
func (s *seenPosition) note(h http.Header) {
	revision, err := strconv.ParseUint(h.Get(api.HeaderRevision), 10, 64)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	cluster := cmp.Or(h.Get(api.HeaderCluster), s.last.cluster)
	if revision >= s.last.revision || cluster != s.last.cluster || !s.last.fresh() {
		s.last = position{cluster, revision, time.Now()}
	}
}
