package etcdapi

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A method is one call of the API.
type method struct {
	// name is gRPC's, and paths are the JSON gateway's, below /v3.
	name   string
	paths  []string
	handle func(*call) error
	traits traits
}

type traits uint8

const (
	// public calls need no token.
	public traits = 1 << iota
	// streaming calls send any number of replies.
	streaming
	// waiting calls, like streams, have no timeout and end when the node stops.
	waiting
	// mirrored calls are also served from a mirror.
	mirrored
)

func (t traits) any(of traits) bool { return t&of != 0 }

var methods = []method{
	{"/etcdserverpb.KV/Range", []string{"/kv/range"}, unary(getRange), mirrored},
	{"/etcdserverpb.KV/Put", []string{"/kv/put"}, unary(put), 0},
	{"/etcdserverpb.KV/DeleteRange", []string{"/kv/deleterange"}, unary(deleteRange), 0},
	{"/etcdserverpb.KV/Txn", []string{"/kv/txn"}, unary(txn), mirrored},
	{"/etcdserverpb.KV/Compact", []string{"/kv/compaction"}, unary(compact), 0},
	{"/etcdserverpb.Watch/Watch", []string{"/watch"}, serveWatches, streaming | mirrored},

	{"/etcdserverpb.Lease/LeaseGrant", []string{"/lease/grant"}, unary(grantLease), 0},
	{"/etcdserverpb.Lease/LeaseRevoke", []string{"/lease/revoke", "/kv/lease/revoke"}, unary(revokeLease), 0},
	{"/etcdserverpb.Lease/LeaseKeepAlive", []string{"/lease/keepalive"}, keepAlive, streaming},
	{"/etcdserverpb.Lease/LeaseTimeToLive", []string{"/lease/timetolive", "/kv/lease/timetolive"}, unary(timeToLive), 0},
	{"/etcdserverpb.Lease/LeaseLeases", []string{"/lease/leases", "/kv/lease/leases"}, unary(listLeases), 0},

	{"/v3lockpb.Lock/Lock", []string{"/lock/lock"}, unary(lock), waiting},
	{"/v3lockpb.Lock/Unlock", []string{"/lock/unlock"}, unary(unlock), 0},
	{"/v3electionpb.Election/Campaign", []string{"/election/campaign"}, unary(campaign), waiting},
	{"/v3electionpb.Election/Proclaim", []string{"/election/proclaim"}, unary(proclaim), 0},
	{"/v3electionpb.Election/Leader", []string{"/election/leader"}, unary(showLeader), 0},
	{"/v3electionpb.Election/Observe", []string{"/election/observe"}, observe, streaming},
	{"/v3electionpb.Election/Resign", []string{"/election/resign"}, unary(resign), 0},

	{"/etcdserverpb.Cluster/MemberList", []string{"/cluster/member/list"}, unary(listMembers), mirrored},
	{"/etcdserverpb.Maintenance/Status", []string{"/maintenance/status"}, unary(showStatus), mirrored},
	{"/etcdserverpb.Maintenance/Alarm", []string{"/maintenance/alarm"}, unary(alarm), mirrored},
	{"/etcdserverpb.Auth/Authenticate", []string{"/auth/authenticate"}, unary(authenticate), public | mirrored},
	{"/etcdserverpb.Auth/AuthStatus", []string{"/auth/status"}, unary(authStatus), public | mirrored},
}

// methodsByName finds a method by its name, or by a path.
var methodsByName = func() map[string]*method {
	byName := map[string]*method{}
	for i, m := range methods {
		for _, name := range append([]string{m.name}, m.paths...) {
			byName[name] = &methods[i]
		}
	}
	return byName
}()

// alternatives names what does the job of the calls that are not served, by a part of their names and paths.
var alternatives = [][2]string{
	{"auth", `Tenure has tokens in place of users and roles: see "tenure token", and give the token as the password`},
	{"member", `a node joins with "tenure serve --join", and leaves with "tenure member remove"`},
	{"snapshot", `use "tenure backup"`},
	{"defragment", "Tenure needs no defragmentation"},
	{"hash", "compare replicas by GET /v1/hash"},
	{"leader", `a leader hands over when "tenure serve" is stopped`},
	{"rangestream", "use Range with a limit"},
}

func errUnimplemented(name string) error {
	cure := "see Tenure's docs/etcd.md for what is"
	for _, alternative := range alternatives {
		if strings.Contains(strings.ToLower(name), alternative[0]) {
			cure = alternative[1]
			break
		}
	}
	return status.Errorf(codes.Unimplemented, "tenure: %.100q is not served; %s", name, cure)
}
