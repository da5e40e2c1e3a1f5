package etcdapi

import (
	"bytes"
	"cmp"
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/etcdapi/lockpb"
	"github.com/tenure/tenure/node/internal/service"
)

// These have etcd's own words, which its clients match.
var (
	errNoLeaderKey      = errors.New(`"leader" field must be provided`)
	errElectionLost     = errors.New("election: not leader")
	errElectionNoLeader = errors.New("election: no leader")
)

func (c *call) lockHeader(revision uint64) *lockpb.Header {
	h := c.header(revision)
	return &lockpb.Header{ClusterId: h.ClusterId, MemberId: h.MemberId, Revision: h.Revision, RaftTerm: h.RaftTerm}
}

func lock(c *call, request *lockpb.LockRequest) (*lockpb.LockResponse, error) {
	p, _, err := c.enqueue(request.Name, request.Lease, nil)
	if err != nil {
		return nil, err
	}
	revision, err := c.awaitTurn(p)
	return &lockpb.LockResponse{Header: c.lockHeader(revision), Key: p.key}, err
}

func unlock(c *call, request *lockpb.UnlockRequest) (*lockpb.Done, error) {
	deleted, err := deleteRange(c, &etcdserverpb.DeleteRangeRequest{Key: request.Key})
	return &lockpb.Done{Header: c.lockHeader(uint64(deleted.GetHeader().GetRevision()))}, err
}

func campaign(c *call, request *lockpb.CampaignRequest) (*lockpb.CampaignResponse, error) {
	p, had, err := c.enqueue(request.Name, request.Lease, request.Value)
	if err != nil {
		return nil, err
	}
	leader := &lockpb.LeaderKey{Name: p.name, Key: p.key, Rev: int64(p.created), Lease: p.lease}
	if had != nil && !bytes.Equal(had.Value, request.Value) {
		if _, err := proclaim(c, &lockpb.ProclaimRequest{Leader: leader, Value: request.Value}); err != nil {
			return nil, err
		}
	}
	revision, err := c.awaitTurn(p)
	return &lockpb.CampaignResponse{Header: c.lockHeader(revision), Leader: leader}, err
}

func placeOf(leader *lockpb.LeaderKey) (place, error) {
	if len(leader.GetKey()) == 0 {
		return place{}, errNoLeaderKey
	}
	return place{name: leader.Name, key: leader.Key, lease: leader.Lease, created: uint64(leader.Rev)}, nil
}

func proclaim(c *call, request *lockpb.ProclaimRequest) (*lockpb.Done, error) {
	p, err := placeOf(request.Leader)
	if err != nil {
		return nil, err
	}
	op := putOp(p.key, request.Value, p.lease)
	op.KeepLease = p.lease == 0
	result, err := c.transact(p.ifHeld(op), service.Linearizable)
	if err == nil && result.Otherwise {
		err = errElectionLost
	}
	return &lockpb.Done{Header: c.lockHeader(result.GetRevision())}, err
}

func resign(c *call, request *lockpb.ResignRequest) (*lockpb.Done, error) {
	p, err := placeOf(request.Leader)
	if err != nil {
		return nil, err
	}
	result, err := c.transact(p.leave(), service.Linearizable)
	return &lockpb.Done{Header: c.lockHeader(result.GetRevision())}, err
}

func showLeader(c *call, request *lockpb.LeaderRequest) (*lockpb.LeaderResponse, error) {
	response, err := c.leaderAt(request.Name, 0)
	if err == nil && response.Kv == nil {
		err = errElectionNoLeader
	}
	return response, err
}

// leaderAt finds the first in an election's queue at a past revision or, with 0 or one that is no longer kept, now.
func (c *call) leaderAt(name []byte, revision uint64) (*lockpb.LeaderResponse, error) {
	first := &pb.Range{Keys: folder(name), Revision: revision, SortBy: pb.Field_CREATE_REVISION, Order: pb.Range_ASCEND, Limit: 1}
	result, err := c.transact(only(rangeOp(first)), service.Consistency(revision != 0))
	if revision != 0 && errors.Is(err, api.ErrCompacted) {
		return c.leaderAt(name, 0)
	} else if err != nil {
		return nil, err
	}
	response := &lockpb.LeaderResponse{Header: c.lockHeader(cmp.Or(revision, result.Revision))}
	if kv := encodeKey(firstKey(result.Ops[0])); kv != nil {
		response.Kv = &lockpb.KeyValue{
			Key: kv.Key, CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Version: kv.Version, Value: kv.Value, Lease: kv.Lease,
		}
	}
	return response, nil
}

// observe sends each leader in turn, and each value that it proclaims.
func observe(c *call) error {
	request := new(lockpb.LeaderRequest)
	if err := c.receive(request); err != nil {
		return err
	}
	var sent *lockpb.KeyValue
	for revision := uint64(0); ; {
		response, err := c.leaderAt(request.Name, revision)
		if err != nil {
			return err
		}
		if response.Kv != nil && !proto.Equal(response.Kv, sent) {
			if err := c.sendOne(response); err != nil {
				return err
			}
			sent = response.Kv
		}
		if revision, err = c.awaitChange(folder(request.Name).Spans(), uint64(response.Header.Revision)); err != nil {
			return err
		}
	}
}
