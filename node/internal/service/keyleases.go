package service

import (
	"context"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

func writeSomeKey(t *api.Token) error {
	if len(t.Write) == 0 {
		return api.ErrForbidden.Errorf("the token %q may write no key, so it can have no lease for keys", t.Name)
	}
	return nil
}

// leaseOwner returns the name that the caller's leases have, or "" if it may use all.
func (c Caller) leaseOwner() string {
	if c.token == nil {
		return ""
	}
	return c.token.Name
}

// TimeKeyLeases returns how long each lease has left, even when the node is
// overloaded. Any token may ask that, and only a lease's owner may renew it.
func (r *Request) TimeKeyLeases(ctx context.Context, query *pb.KeyLeaseQuery) (times []*pb.KeyLeaseTime, revision uint64, err error) {
	if err := r.authorize(anyToken); err != nil {
		return nil, 0, err
	}
	query.Token = r.caller.leaseOwner()
	return r.service.backend.TimeKeyLeases(ctx, query)
}

// KeyLeases returns the ids of the caller's leases for keys.
func (r *Request) KeyLeases(ctx context.Context) (ids []int64, revision uint64, err error) {
	view, err := r.Read(ctx, Query{anyToken, scan}, Linearizable)
	if err != nil {
		return nil, 0, err
	}
	for lease := range view.KeyLeases(0) {
		if fsm.CheckLeaseOwner(lease, r.caller.leaseOwner()) == nil {
			ids = append(ids, lease.Id)
		}
	}
	if err := r.reserveAll(ctx, entryBytes*len(ids)); err != nil {
		return nil, 0, err
	}
	return ids, view.Revision(), nil
}

// LeasedKeys returns those keys of a lease that the caller may read, as the etcd API spells them.
func (r *Request) LeasedKeys(ctx context.Context, id int64) (keys []string, err error) {
	view, err := r.Read(ctx, Query{anyToken, scan}, Linearizable)
	if err != nil {
		return nil, err
	}
	scope, bytes := r.caller.Scope(), 0
	for item := range view.LeasedKeys(id) {
		if !scope.Reads(item.Key) {
			continue
		}
		if item.Spelling == api.SpellingBare {
			item.Key = item.Key[1:]
		}
		keys, bytes = append(keys, item.Key), bytes+entryBytes+len(item.Key)
	}
	if err := r.reserveAll(ctx, bytes); err != nil {
		return nil, err
	}
	return keys, nil
}
