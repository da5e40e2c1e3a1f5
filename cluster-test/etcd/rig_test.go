package etcd

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startTenure starts a cluster whose nodes all serve the etcd API, and returns the addresses of that.
func startTenure(t *testing.T, config rig.Config) (c *rig.Cluster, addrs []string) {
	t.Helper()
	c = rig.New(t, config)
	for _, n := range c.Nodes {
		addrs = append(addrs, rig.Addr(t))
		n.Flags = append(n.Flags, "--etcd-addr", addrs[len(addrs)-1])
	}
	c.StartAll()
	return c, addrs
}

// startEtcd starts one real etcd, and returns its address.
func startEtcd(t *testing.T, flags ...string) string {
	t.Helper()
	addr, peer := rig.Addr(t), "http://"+rig.Addr(t)
	rig.Spawn(t, "etcd", append([]string{
		rig.Tool(t, "go.etcd.io/etcd/server/v3", "etcd"), "--name", "e", "--data-dir", rig.TempDir(t), "--log-level", "error",
		"--listen-client-urls", "http://" + addr, "--advertise-client-urls", "http://" + addr,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "e=" + peer,
	}, flags...)...)
	wait.For(t, "etcd", func() error {
		_, err := rig.JSON[struct{}](rig.Endpoint("http://"+addr).Do("GET", "/health", ""))
		return err
	})
	return addr
}

// dial returns a bare connection, without the retries of etcd's client.
func dial(t *testing.T, addr string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func putOp(request *etcdserverpb.PutRequest) *etcdserverpb.RequestOp {
	return &etcdserverpb.RequestOp{Request: &etcdserverpb.RequestOp_RequestPut{RequestPut: request}}
}

func rangeOp(request *etcdserverpb.RangeRequest) *etcdserverpb.RequestOp {
	return &etcdserverpb.RequestOp{Request: &etcdserverpb.RequestOp_RequestRange{RequestRange: request}}
}

func deleteOp(request *etcdserverpb.DeleteRangeRequest) *etcdserverpb.RequestOp {
	return &etcdserverpb.RequestOp{Request: &etcdserverpb.RequestOp_RequestDeleteRange{RequestDeleteRange: request}}
}

func txnOp(request *etcdserverpb.TxnRequest) *etcdserverpb.RequestOp {
	return &etcdserverpb.RequestOp{Request: &etcdserverpb.RequestOp_RequestTxn{RequestTxn: request}}
}

// startThree starts three nodes for one of the slow tests.
func startThree(t *testing.T) (*rig.Cluster, []string) {
	t.Helper()
	tier.Slow(t)
	t.Parallel()
	return startTenure(t, rig.Config{})
}

// leaderFirst returns the addresses with the leader's first, so that a client is likely to lose its node.
func leaderFirst(c *rig.Cluster, addrs []string) []string {
	i := slices.Index(c.Nodes, c.Leader())
	return slices.Concat(addrs[i:], addrs[:i])
}

// spareFollowers returns the followers' addresses, and a killLeader that spares them even if one has come to lead.
func spareFollowers(c *rig.Cluster, addrs []string) (followers []string, kill func()) {
	i := slices.Index(c.Nodes, c.Leader())
	return slices.Concat(addrs[:i], addrs[i+1:]), func() {
		c.Nodes[i].Kill()
		c.Leader()
	}
}

func killLeader(c *rig.Cluster) {
	c.Leader().Kill()
	c.Leader()
}

func newClient(t *testing.T, addrs ...string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: addrs, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// mustPut repeats a put, whose outcome is unknown if its node has just died.
func mustPut(t *testing.T, client *clientv3.Client, key, value string, options ...clientv3.OpOption) {
	t.Helper()
	wait.For(t, "a put of "+key, func() error {
		_, err := client.Put(t.Context(), key, value, options...)
		return err
	})
}

func newestEtcdctl(t *testing.T) string { return rig.Tool(t, "go.etcd.io/etcd/etcdctl/v3", "etcdctl") }

func etcdctl(program string, addrs []string, args ...string) []string {
	return append([]string{program, "--endpoints", strings.Join(addrs, ","), "--dial-timeout", "30s", "--command-timeout", "30s"}, args...)
}

func matches(t *testing.T, text, pattern string) []string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("got %q, want a match for %q", text, pattern)
	}
	return match
}
