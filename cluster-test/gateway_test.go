package clustertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const gatewayProgram = "examples/gateway"

func TestTheExampleGatewayFollowsARouteAndItsRollback(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	backend := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " ", r.URL) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	blue, green := backend("blue"), backend("green")
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr()})
	put := func(key, value string) uint64 {
		result, err := rig.JSON[api.WriteResult](s.Nodes[0].Do("PUT", "/v1/kv"+key, value))
		check(t, err)
		return result.Revision
	}
	awaitPublished(t, s.Leader(), put("/routes/broken", "not a URL"))

	addr := rig.Addr(t)
	command := func(broker string) []string {
		return []string{rig.Build(t, gatewayProgram), "-listen", addr, "-cache", filepath.Join(s.Dir, "routes.cache"),
			"-endpoints", strings.Join(s.Endpoints(), ","), "-kafka-brokers", broker}
	}
	await := func(path string, status int, body string) {
		t.Helper()
		wait.For(t, fmt.Sprintf("%s to give %d %s", path, status, body), func() error {
			reply, err := rig.Endpoint("http://"+addr).Do("GET", path, "")
			if reply.Status != status || !strings.HasPrefix(string(reply.Body), body) {
				return fmt.Errorf("it gives %d %q (%v)", reply.Status, reply.Body, err) //nolint:errorlint // err may be nil.
			}
			return nil
		})
	}
	gateway := s.Spawn("gateway", command(s.broker)...)
	await("/shop/cart", http.StatusNotFound, "no route")
	await("/broken", http.StatusBadGateway, "")

	good := put("/routes/shop", blue)
	await("/shop/cart?id=1", http.StatusOK, "blue /shop/cart?id=1")
	await("/shopping", http.StatusNotFound, "no route")
	put("/routes/shop", green)
	await("/shop/cart", http.StatusOK, "green /shop/cart")
	rig.Output(t, "", s.CLI("rollback", "/routes/", "--to", fmt.Sprint(good))...)
	await("/shop/cart", http.StatusOK, "blue /shop/cart")
	await("/_health", http.StatusOK, "fresh")

	// With the cluster gone, and no broker where it looks for one, it starts from its cache.
	gateway.Stop()
	s.KillAll()
	s.Spawn("gateway-alone", command(rig.Addr(t))...)
	await("/shop/cart", http.StatusOK, "blue /shop/cart")
}
