package etcd

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func urls(addrs []string, separator string) string {
	return "http://" + strings.Join(addrs, separator+"http://")
}

// backend returns the URL of a server that answers with its name.
func backend(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
	t.Cleanup(server.Close)
	return server.URL
}

func routesTo(entry, name string) error {
	reply, err := rig.Endpoint("http://"+entry).Do("GET", "/", "")
	if err != nil {
		return err
	}
	return wait.Equal(string(reply.Body), name)
}

func spawnTraefik(c *rig.Cluster, entry string, addrs ...string) *rig.Process {
	return c.Spawn("traefik", "traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+entry, "--providers.providersThrottleDuration=100ms", "--providers.etcd.endpoints="+strings.Join(addrs, ","))
}

func TestTraefik(t *testing.T) {
	rig.Need(t, "traefik")
	c, addrs := startThree(t)
	client, entry := newClient(t, addrs...), rig.Addr(t)
	const server = "traefik/http/services/s/loadBalancer/servers/0/url"
	mustPut(t, client, server, backend(t, "blue"))
	mustPut(t, client, "traefik/http/routers/r/service", "s")
	rig.Output(t, "", c.CLI("put", "/traefik/http/routers/r/rule", "PathPrefix(`/`)")...)
	defer spawnTraefik(c, entry, leaderFirst(c, addrs)...).Kill()
	wait.For(t, "the first route", func() error { return routesTo(entry, "blue") })

	killLeader(c)
	check(t, routesTo(entry, "blue"))
	mustPut(t, client, server, backend(t, "green"))
	wait.For(t, "the second route", func() error { return routesTo(entry, "green") })
}

func TestCoreDNS(t *testing.T) {
	rig.Need(t, "coredns")
	c, addrs := startThree(t)
	client, dns, corefile := newClient(t, addrs...), rig.Addr(t), filepath.Join(c.Dir, "Corefile")
	_, port, _ := net.SplitHostPort(dns)
	check(t, os.WriteFile(corefile, fmt.Appendf(nil, "example.test:%s {\nbind 127.0.0.1\netcd {\nendpoint %s\n}\n}\n", port, urls(leaderFirst(c, addrs), " ")), 0o600))
	defer c.Spawn("coredns", "coredns", "-conf", corefile).Kill()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, dns)
	}}
	resolves := func(ip string) {
		mustPut(t, client, "/skydns/test/example/www", fmt.Sprintf(`{"host":%q}`, ip))
		wait.For(t, "the address", func() error {
			found, err := resolver.LookupNetIP(t.Context(), "ip4", "www.example.test.")
			if err != nil {
				return err
			}
			return wait.Equal(found[0].Unmap().String(), ip)
		})
	}
	resolves("127.0.0.11")
	killLeader(c)
	resolves("127.0.0.12")
}

func TestPatroniKeepsOneLeader(t *testing.T) {
	rig.Need(t, "patroni")
	c, addrs := startThree(t)
	program, _ := exec.LookPath("patroni")
	script, err := os.ReadFile(program)
	check(t, err)
	python := matches(t, string(script), `^#!\s*(\S+)`)[1] // the one that has Patroni
	member := func(name string) *rig.Process {
		return c.Spawn(name, python, "-u", "testdata/patroni_member.py", name, strings.Join(leaderFirst(c, addrs), ","))
	}
	first := member("first")
	first.WaitLog("round \\d+: leading")
	second := member("second")
	defer second.Kill()
	second.WaitLog("following first")

	killLeader(c)
	rounds := strings.Count(first.Log(), "leading")
	wait.Until(t, "more rounds than fit in a TTL", func() bool { return strings.Count(first.Log(), "leading") > rounds+25 })
	if strings.Contains(first.Log(), "following") || strings.Contains(second.Log(), "leading") {
		t.Fatalf("the leader changed:\n%s\n%s", first.Log(), second.Log())
	}
	first.Kill()
	second.WaitLog("leading")
}

func TestJetcdLock(t *testing.T) {
	rig.Need(t, "java", "mvn")
	c, addrs := startThree(t)
	jars := filepath.Join(c.Dir, "jars")
	if out, err := exec.CommandContext(t.Context(), "mvn", "-B", "-q", "-f", "testdata/jetcd/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory="+jars).CombinedOutput(); err != nil {
		t.Fatalf("fetch jetcd: %v\n%s", err, out)
	}
	// jetcd does not repeat a call whose node has died, on etcd either. The holder keeps no call open.
	followers, kill := spareFollowers(c, addrs)
	locker := func(name, endpoints string) *rig.Process {
		return c.Spawn(name, "java", "-XX:TieredStopAtLevel=1", "-cp", jars+"/*", "testdata/jetcd/Locker.java", endpoints, filepath.Join(c.Dir, name+".release"))
	}
	holder := locker("holder", urls(addrs, ","))
	holder.WaitLog("locked")
	waiter := locker("waiter", urls(followers, ","))
	client := newClient(t, addrs...)
	wait.For(t, "the waiter", func() error {
		got, err := client.Get(t.Context(), "jetcd/", clientv3.WithPrefix())
		check(t, err)
		return wait.Equal(got.Count, 2)
	})

	kill()
	mustPut(t, client, "/still", "writable")
	if strings.Contains(waiter.Log(), "locked") {
		t.Fatal("two hold the lock")
	}
	for _, p := range []*rig.Process{holder, waiter} {
		p.WaitLog("locked")
		check(t, os.WriteFile(filepath.Join(c.Dir, p.Name+".release"), nil, 0o600))
		check(t, wait.Equal(p.Wait(), 0))
	}
}
