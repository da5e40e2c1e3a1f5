package etcd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestTraefikBehindAMirror(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	rig.Need(t, "traefik", "etcdctl")
	broker := kafkatest.Start(t)
	c, addr, entry := rig.Start(t, rig.Config{Kafka: broker.Addr()}), rig.Addr(t), rig.Addr(t)
	put := func(key, value string) { rig.Output(t, "", c.CLI("put", "/canary/http/"+key, value)...) }
	const server = "services/s/loadBalancer/servers/0/url"
	put(server, backend(t, "blue"))
	put("routers/r/service", "s")
	put("routers/r/rule", "PathPrefix(`/`)")
	status, cache := filepath.Join(c.Dir, "status.json"), filepath.Join(c.Dir, "cache")
	mirror := c.Spawn("mirror", c.CLI("mirror", "--kafka-brokers", c.Brokers, "--prefix", "/canary/", "--as", "/traefik/", "--etcd-addr", addr,
		"--cache", cache, "--status-file", status, "--check", `! grep -q typo "$TENURE_MIRROR_FILE"`)...)
	traefik := spawnTraefik(c, entry, addr)
	defer traefik.Kill()
	wait.For(t, "the first route", func() error { return routesTo(entry, "blue") })

	client := newClient(t, addr)
	first, err := client.Get(t.Context(), "traefik/", clientv3.WithPrefix())
	check(t, err)
	green := backend(t, "green")
	put(server, green)
	wait.For(t, "the second route", func() error { return routesTo(entry, "green") })
	event := (<-client.Watch(t.Context(), "traefik", clientv3.WithPrefix(), clientv3.WithRev(first.Header.Revision+1))).Events[0]
	check(t, wait.Equal(fmt.Sprintf("%s=%s v%d", event.Kv.Key, event.Kv.Value, event.Kv.Version), "traefik/http/"+server+"="+green+" v2"))
	for want, args := range map[string][]string{
		"is healthy": {"endpoint", "health", "--cluster"}, "to the cluster " + c.Endpoints()[0]: {"put", "traefik/k", "v"},
		"only reads and watches": {"lease", "grant", "5"}, "does not know of": {"get", "/other"},
		"compacted": {"get", "traefik/k", "--rev", fmt.Sprint(first.Header.Revision)},
	} {
		result := rig.Exec(t, "", etcdctl("etcdctl", []string{addr}, args...)...)
		matches(t, result.Stdout+result.Stderr, want)
	}

	put("routers/r/typo", "x") // With this key Traefik would drop every route.
	for file, want := range map[string]string{status: "--check", cache: "typo", cache + ".passed": green} {
		wait.Until(t, want+" in "+file, func() bool {
			text, _ := os.ReadFile(file)
			return strings.Contains(string(text), want)
		})
	}
	c.KillAll()
	broker.Kill()
	check(t, routesTo(entry, "green"))

	traefik.Kill()
	mirror.Kill()
	traefik.Start()
	mirror.Start()
	wait.For(t, "the route after a restart", func() error { return routesTo(entry, "green") })
}
