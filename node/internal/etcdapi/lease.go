package etcdapi

import (
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	// These are etcd's bounds on a TTL, in seconds. A shorter one is raised.
	minTTL, maxTTL = 2, 9_000_000_000
	// maxRenewals bounds the renewals of one stream that share a call to the leader.
	maxRenewals = 256
)

func grantLease(c *call, request *etcdserverpb.LeaseGrantRequest) (*etcdserverpb.LeaseGrantResponse, error) {
	if request.TTL > maxTTL {
		return nil, rpctypes.ErrGRPCLeaseTTLTooLarge
	}
	ttl := max(request.TTL, minTTL)
	result, err := c.write(&pb.Command{Op: &pb.Command_GrantKeyLease{GrantKeyLease: &pb.KeyLease{Id: request.ID, Ttl: ttl * int64(time.Second)}}})
	if result != nil && errors.Is(err, api.ErrConflict) {
		return nil, rpctypes.ErrGRPCLeaseExist
	} else if err != nil {
		return nil, err
	}
	return &etcdserverpb.LeaseGrantResponse{Header: c.header(result.Revision), ID: result.KeyLease, TTL: ttl}, nil
}

func revokeLease(c *call, request *etcdserverpb.LeaseRevokeRequest) (*etcdserverpb.LeaseRevokeResponse, error) {
	result, err := c.write(&pb.Command{Op: &pb.Command_RevokeKeyLease{RevokeKeyLease: request.ID}})
	if err != nil {
		return nil, err
	}
	return &etcdserverpb.LeaseRevokeResponse{Header: c.header(result.Revision)}, nil
}

func keepAlive(c *call) error {
	requests, failed := receiveAll[etcdserverpb.LeaseKeepAliveRequest](c, maxRenewals)
	for {
		select {
		case <-c.ctx.Done():
			return c.ctx.Err()
		case first, open := <-requests:
			if !open {
				return errorOf(failed)
			}
			ids := []int64{first.ID}
			for range min(len(requests), maxRenewals-1) {
				ids = append(ids, (<-requests).ID)
			}
			if err := c.renew(ids); err != nil {
				return err
			}
		}
	}
}

// errorOf returns what ended a stream's requests, once they have.
func errorOf(failed <-chan error) error {
	select {
	case err := <-failed:
		return err
	default:
		return nil
	}
}

func (c *call) renew(ids []int64) error {
	ctx, cancel := c.timed()
	defer cancel()
	times, revision, err := c.request.TimeKeyLeases(ctx, &pb.KeyLeaseQuery{Ids: ids, Renew: true})
	header := c.header(revision)
	for i := 0; err == nil && i < len(times); i++ {
		err = c.sendOne(&etcdserverpb.LeaseKeepAliveResponse{Header: header, ID: ids[i], TTL: seconds(times[i].Ttl)})
	}
	return err
}

func seconds(nanoseconds int64) int64 { return nanoseconds / int64(time.Second) }

func timeToLive(c *call, request *etcdserverpb.LeaseTimeToLiveRequest) (*etcdserverpb.LeaseTimeToLiveResponse, error) {
	ctx, cancel := c.timed()
	defer cancel()
	times, revision, err := c.request.TimeKeyLeases(ctx, &pb.KeyLeaseQuery{Ids: []int64{request.ID}})
	if err != nil {
		return nil, err
	}
	response := &etcdserverpb.LeaseTimeToLiveResponse{Header: c.header(revision), ID: request.ID, TTL: -1}
	if times[0].Ttl == 0 {
		return response, nil
	}
	response.TTL, response.GrantedTTL = seconds(times[0].Remaining), seconds(times[0].Ttl)
	if !request.Keys {
		return response, nil
	}
	keys, err := c.request.LeasedKeys(ctx, request.ID)
	for _, key := range keys {
		response.Keys = append(response.Keys, []byte(key))
	}
	return response, err
}

func listLeases(c *call, _ *etcdserverpb.LeaseLeasesRequest) (*etcdserverpb.LeaseLeasesResponse, error) {
	ctx, cancel := c.timed()
	defer cancel()
	ids, revision, err := c.request.KeyLeases(ctx)
	response := &etcdserverpb.LeaseLeasesResponse{Header: c.header(revision)}
	for _, id := range ids {
		response.Leases = append(response.Leases, &etcdserverpb.LeaseStatus{ID: id})
	}
	return response, err
}
