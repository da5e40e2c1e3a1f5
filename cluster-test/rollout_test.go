package clustertest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func wantOutput(t *testing.T, result rig.Result, status int, phrases ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	for _, phrase := range phrases {
		if result.Status != status || !strings.Contains(output, phrase) {
			t.Fatalf("want the status %d and %q; got %d and:\n%s", status, phrase, result.Status, output)
		}
	}
}

func (s *site) awaitGateways(want api.GatewayCounts) (list api.GatewayList) {
	s.t.Helper()
	wait.For(s.t, "the gateways", func() (err error) {
		if list, err = s.store.Gateways(s.t.Context(), api.GatewayFilter{}, client.Page{}); err != nil {
			return err
		}
		return wait.Equal(list.Counts, want)
	})
	return list
}

// values returns the keys and values of the whole store.
func (s *site) values() string {
	var all strings.Builder
	for item, err := range s.store.Items(s.t.Context(), "/") {
		check(s.t, err)
		fmt.Fprintf(&all, "%s=%s ", item.Key, item.Value)
	}
	return all.String()
}

func TestTwentyGatewaysRefuseAChangeAndItIsReverted(t *testing.T) {
	tier.Slow(t)
	rig.Need(t, "/usr/sbin/nginx", "jq")
	const gateways, key = 20, "/traefik/http/services/shop/loadBalancer/servers/0/url"
	s := startSite(t, rig.Config{Kafka: sharedKafka.Broker(t).Addr()})
	script, backend := filepath.Join(rig.Root(t), "examples/rollout/nginx.sh"), string(s.Nodes[0].Endpoint)
	awaitPublished(t, s.Leader(), s.commit(api.Put(key, []byte(backend)), api.Put("/traefik/pruned", []byte("kept"))))

	var fronts []rig.Endpoint
	for i := range gateways {
		name, addr := fmt.Sprintf("edge-%02d", i), rig.Addr(t)
		dir := filepath.Join(s.Dir, name)
		check(t, os.Mkdir(dir, 0o755))
		// The first worker takes requests for a moment after the first reload, so it needs the route too.
		check(t, os.WriteFile(filepath.Join(dir, "routes.conf"), fmt.Appendf(nil, "location / { proxy_pass %s; }", backend), 0o644))
		s.Spawn(name, script, "serve", dir, addr)
		s.Spawn(name+"-mirror", s.CLI("mirror", "--kafka-brokers", s.Brokers, "--name", name, "--prefix", "/traefik/", "--out", filepath.Join(dir, "view.json"),
			"--check", fmt.Sprintf("%q check", script), "--exec", fmt.Sprintf("%q reload %q", script, dir))...)
		fronts = append(fronts, rig.Endpoint("http://"+addr))
	}
	s.awaitGateways(api.GatewayCounts{Current: gateways})
	for _, front := range fronts {
		wait.For(t, "a gateway to route", front.Ready)
	}

	var requests atomic.Int64
	var stopped atomic.Bool
	var traffic sync.WaitGroup
	stop := func() { stopped.Store(true); traffic.Wait() }
	defer stop()
	for _, front := range fronts {
		traffic.Go(func() {
			for ; !stopped.Load(); time.Sleep(50 * time.Millisecond) {
				if reply, err := front.Do("GET", "/healthz", "", "Connection: close"); err != nil || reply.Status != 200 {
					t.Errorf("a request through %s gave %d, %v", front, reply.Status, err)
					return
				}
				requests.Add(1)
			}
		})
	}
	before := s.values()
	result := rig.Exec(t, key+": not a URL\n/traefik/added: x\n", s.CLI("apply", "-", "--prefix", "/traefik/", "--prune", "--wait", "--revert")...)
	for i := range gateways {
		wantOutput(t, result, 4, fmt.Sprintf("edge-%02d ", i), "refused it", "is not http://HOST:PORT", "Reverted")
	}
	check(t, wait.Equal(s.values(), before))
	s.awaitGateways(api.GatewayCounts{Current: gateways})
	if stop(); requests.Load() < gateways {
		t.Errorf("only %d requests were made", requests.Load())
	}
	t.Logf("%d requests, and %d refusals", requests.Load(), strings.Count(result.Stderr, "refused it"))

	wantOutput(t, rig.Exec(t, key+": "+string(s.Nodes[1].Endpoint), s.CLI("apply", "-", "--wait", "--revert")...), 0, "is applied on 20 gateways")
	for _, front := range fronts {
		wait.For(t, "the new route", func() error {
			status, _ := front.Status()
			return wait.Equal(status.Name, "n2")
		})
	}
}

func TestApplyWaitsOnlyForWhatItCanKnow(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr()})
	apply := func(file string, flags ...string) rig.Result {
		return rig.Exec(t, file, s.CLI(append([]string{"apply", "-"}, flags...)...)...)
	}
	s.route(api.Route{Prefix: "/a/private/"})
	first := s.commit(api.Put("/a/k", []byte("old")))
	awaitPublished(t, s.Leader(), first)
	s.openMirror(mirror.Config{Name: "other", Prefix: "/b/"})
	stuck := s.openMirror(mirror.Config{Name: "stuck", Prefix: "/a/", ManualReport: true})
	stuck.Report(mirror.Outcome{Applied: first})
	s.awaitGateways(api.GatewayCounts{Current: 2})

	wantOutput(t, apply("/c/k: v", "--wait"), 1, "nothing was written", "no live gateway")
	wantOutput(t, apply("/a/private/k: v", "--wait"), 1, "nothing was written", "no route publishes")
	wantOutput(t, apply("/a/k: v", "--revert"), 1, "--revert needs --wait")
	wantOutput(t, apply("/a/k: v", "--wait", "5m"), 1, "write --wait=5m")
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways", "--wait-timeout", "1s")...), 1, "needs --wait")
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways", "--prefix", "/c/")...), 0, "mirrors keys under /c/")
	rig.Output(t, "", s.CLI("rule", "set", "/a/", "--key-pattern", "new")...)
	wantOutput(t, apply("/a/new: v", "--prefix", "/a/", "--prune", "--wait", "--revert"), 1, "could not put the old values back", "breaks the rule")
	rig.Output(t, "", s.CLI("rule", "set", "/a/", "--key-pattern", ".*")...)
	check(t, wait.Equal(s.values(), "/a/k=old "))
	wantOutput(t, apply("/b/k: v", "--wait"), 0, "is applied on 1 gateway.")

	wantOutput(t, apply("/a/k: late", "--wait=1s"), 4, "stuck has not confirmed it (behind", "stays in the store")
	wantOutput(t, apply("/a/k: late", "--wait=1s", "--revert"), 4, "already matches", "stuck has not confirmed it")
	late := fmt.Sprint(s.awaitGateways(api.GatewayCounts{Current: 1, Behind: 1}).Revision)
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways", "--wait", late, "--wait-timeout", "1s")...), 4, "stuck has not confirmed it")
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways", "--wait", late, "--prefix", "/b/")...), 0, "is applied on 1 gateway.")

	// Someone else writes the key before the gateway refuses.
	file := filepath.Join(s.Dir, "file.yaml")
	check(t, os.WriteFile(file, []byte("/a/k: mine"), 0o600))
	applying := s.Spawn("apply", s.CLI("apply", file, "--wait", "--revert", "--json")...)
	wait.For(t, "the apply", func() error { return wait.Equal(s.values(), "/a/k=mine /b/k=v ") })
	stuck.Report(mirror.Outcome{Applied: first, Failed: s.commit(api.Put("/a/k", []byte("theirs"))), Err: fmt.Errorf("no%c[2J", 0x1b)})
	status := applying.Wait()
	wantOutput(t, rig.Result{Status: status, Stderr: applying.Log()}, 4, "stuck refused it", "Not reverted: someone has changed")
	check(t, wait.Equal(s.values(), "/a/k=theirs /b/k=v "))
	var printed struct {
		Gateways struct{ Unconfirmed []api.Gateway }
	}
	check(t, json.Unmarshal([]byte(applying.WaitLog(`(?m)^\{.*`)[0]), &printed))
	check(t, wait.Equal(len(printed.Gateways.Unconfirmed), 1))
	if shown := applying.Log() + rig.Output(t, "", s.CLI("gateways")...); strings.Contains(shown, "\x1b") {
		t.Errorf("a gateway's escape sequence is printed: %q", shown)
	}
}

func TestTheRolloutExample(t *testing.T) {
	tier.Slow(t)
	rig.Need(t, "/usr/sbin/nginx", "traefik", "jq", "curl")
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr()})
	var addrs []string
	for range 8 {
		addrs = append(addrs, rig.Addr(t))
	}
	result := rig.Exec(t, "", "env", "TENURE="+rig.Tenure(t), "ADDRS="+strings.Join(addrs, " "), "TENURE_ENDPOINTS="+s.Endpoints()[0], "TENURE_KAFKA_BROKERS="+s.Brokers,
		filepath.Join(rig.Root(t), "examples/rollout/run.sh"))
	wantOutput(t, result, 0, "nginx-canary refused it", "traefik-canary refused it", "apply exited with 4",
		"The canaries answer green, and the rest blue.", "The canaries answer green, and the rest green.")
	t.Log(result.Stdout, result.Stderr)
}
