package client

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Page selects a part of a listing. The zero Page is the first one.
type Page struct {
	// Limit is the most entries to return. The default is 1,000. A page may be
	// shorter, and says whether more follow.
	Limit int
	// After is the last key, name or TYPE/ID of the page before.
	After string
}

// ReadOption changes which state a read sees. Without one, a read is linearizable.
type ReadOption struct{ apply func(*request) }

// Stale reads the answering node's own state, which may lag. It needs no leader.
func Stale() ReadOption {
	return ReadOption{func(r *request) { r.param("consistency", "stale") }}
}

// AtRevision has Get, List or Items read the store as it was at a past
// revision. One that is no longer kept is [api.ErrCompacted].
func AtRevision(revision uint64) ReadOption {
	return ReadOption{func(r *request) { r.revision("revision", revision) }}
}

// InCluster has a read fail with [api.ErrCompacted] in any other cluster, such as
// one that was rebuilt on the same addresses. [Client.Status] gives the id. A read
// that names a revision or a later page is by default for the cluster that last answered.
func InCluster(id string) ReadOption {
	return ReadOption{func(r *request) { r.inCluster(id) }}
}

func (r *request) reading(opts []ReadOption) *request {
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(r)
		}
	}
	return r
}

// WriteOption changes a write. A call refuses an option that means nothing to it.
type WriteOption struct {
	name  string
	needs writeScope
	apply func(*request)
	// inTxn says the same in the write's transaction. Without it, the write joins no batch.
	inTxn func(*pb.Txn)
}

// writeScope orders writes by the options that they take: each takes those of the ones before.
type writeScope int

const (
	anyWrite writeScope = iota
	keyWrite            // Put and Delete
	putWrite
)

// IdempotencyKey names a write in the caller's own words. Repeated under the
// same key, by any client, it is answered as before and not applied again. That
// makes it safe to repeat a write after [api.ErrOutcomeUnknown].
func IdempotencyKey(key string) WriteOption {
	return WriteOption{"IdempotencyKey", anyWrite, func(r *request) {
		if key == "" || key != strings.TrimSpace(key) || strings.ContainsFunc(key, unicode.IsControl) {
			r.fail(api.ErrInvalid.Errorf("the idempotency key %q must be text with no control character, and no space at its ends", key))
		}
		r.header.Set(api.HeaderIdempotencyKey, key)
	}, nil}
}

// IfRevision has Put or Delete fail with [api.ErrPreconditionFailed] unless the
// key was last written at the revision. The revision 0 means that it is absent.
func IfRevision(revision uint64) WriteOption {
	return WriteOption{"IfRevision", keyWrite, func(r *request) {
		r.header.Add("If-Match", fmt.Sprintf(`"%d"`, revision))
	}, func(txn *pb.Txn) {
		txn.Conditions = append(txn.Conditions, &pb.Condition{Key: txn.Then[0].Key, Test: &pb.Condition_Revision{Revision: revision}})
	}}
}

// IfAbsent has Put fail with [api.ErrPreconditionFailed] if the key exists.
func IfAbsent() WriteOption {
	return WriteOption{"IfAbsent", putWrite, func(r *request) {
		r.header.Set("If-None-Match", "*")
	}, func(txn *pb.Txn) {
		txn.Conditions = append(txn.Conditions, &pb.Condition{Key: txn.Then[0].Key, Test: &pb.Condition_Exists{Exists: false}})
	}}
}

// WithLease has Put tie the key to a lease. The key is deleted when the lease ends.
func WithLease(lease string) WriteOption {
	if lease == "" {
		return WriteOption{"WithLease", putWrite, func(r *request) {
			r.fail(api.ErrInvalid.Errorf("the lease is empty; give the id of a running one"))
		}, nil}
	}
	return WriteOption{"WithLease", putWrite, func(r *request) { r.param("lease", lease) }, func(txn *pb.Txn) { txn.Then[0].Lease = lease }}
}

// WithTTL has the key of a Put deleted after that time, unless it is written
// again. The TTL is at least a second, and counts only while the cluster has a leader.
func WithTTL(ttl time.Duration) WriteOption {
	return WriteOption{"WithTTL", putWrite, func(r *request) { r.param("ttl", ttl.String()) }, nil}
}

func (r *request) writing(scope writeScope, opts []WriteOption) *request {
	for _, opt := range opts {
		switch {
		case opt.needs > scope:
			r.fail(api.ErrInvalid.Errorf("%s does not apply to this call; say it in a transaction", opt.name))
		case opt.apply != nil:
			opt.apply(r)
		}
	}
	return r
}
