package etcdapi

import (
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/service"
)

func (c *call) read(q service.Query, consistency service.Consistency) (*fsm.View, error) {
	ctx, cancel := c.timed()
	defer cancel()
	return c.request.Read(ctx, q, consistency)
}

func listMembers(c *call, request *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	view, err := c.read(service.Members, service.Consistency(!request.Linearizable))
	if err != nil {
		return nil, err
	}
	response := &etcdserverpb.MemberListResponse{Header: c.header(0)}
	for _, m := range c.config.Cluster.Members(view) {
		member := &etcdserverpb.Member{ID: numericID(m.ID), Name: m.Name, IsLearner: !m.Voter}
		if m.URL != "" {
			member.ClientURLs = []string{m.URL}
		}
		response.Members = append(response.Members, member)
	}
	return response, nil
}

func showStatus(c *call, _ *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	view, err := c.read(service.Health, service.Stale)
	if err != nil {
		return nil, err
	}
	leader, term := c.config.Cluster.Leadership()
	usage := view.Usage()
	response := &etcdserverpb.StatusResponse{
		Header: c.header(view.Revision()), Version: version, StorageVersion: version,
		DbSize: usage.StoreBytes, DbSizeInUse: usage.StoreBytes, DbSizeQuota: usage.QuotaBytes,
		Leader: numericID(leader), RaftTerm: term, RaftIndex: view.Index(), RaftAppliedIndex: view.Index(),
	}
	for _, m := range c.config.Cluster.Members(view) {
		response.IsLearner = response.IsLearner || m.ID == c.config.ID && !m.Voter
	}
	if leader == "" {
		response.Errors = []string{rpctypes.ErrNoLeader.Error()}
	}
	return response, nil
}

// alarm lists none: a full store takes writes again as soon as it has room.
func alarm(c *call, request *etcdserverpb.AlarmRequest) (*etcdserverpb.AlarmResponse, error) {
	if request.Action == etcdserverpb.AlarmRequest_ACTIVATE {
		return nil, errUnimplemented("raising an alarm")
	}
	return &etcdserverpb.AlarmResponse{Header: c.newestHeader()}, nil
}

// authenticate takes a token as the password, whatever the name, and gives it back to be shown with each call.
func authenticate(c *call, request *etcdserverpb.AuthenticateRequest) (*etcdserverpb.AuthenticateResponse, error) {
	if !c.config.Service.AsksForTokens() {
		return nil, rpctypes.ErrGRPCAuthNotEnabled
	}
	if _, err := c.config.Service.Authenticate(c.ctx, request.Password); errors.Is(err, api.ErrUnauthorized) {
		return nil, rpctypes.ErrGRPCAuthFailed
	} else if err != nil {
		return nil, err
	}
	return &etcdserverpb.AuthenticateResponse{Header: c.newestHeader(), Token: request.Password}, nil
}

func authStatus(c *call, _ *etcdserverpb.AuthStatusRequest) (*etcdserverpb.AuthStatusResponse, error) {
	return &etcdserverpb.AuthStatusResponse{Header: c.newestHeader(), Enabled: c.config.Service.AsksForTokens(), AuthRevision: 1}, nil
}
