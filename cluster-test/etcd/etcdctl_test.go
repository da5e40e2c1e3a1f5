package etcd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestEtcdctl(t *testing.T) {
	rig.Need(t, "etcdctl")
	c, addrs := startThree(t)
	for _, program := range []string{"etcdctl", newestEtcdctl(t)} {
		t.Log(matches(t, rig.Output(t, "", program, "version"), `etcdctl version: \S+`)[0])
		c.StartAll()
		run := func(stdin, want string, args ...string) []string {
			t.Helper()
			result := rig.Exec(t, stdin, etcdctl(program, addrs, args...)...)
			return matches(t, result.Stdout+result.Stderr, want)
		}
		run("", `(?s)(is healthy.*){3}`, "endpoint", "health")
		run("", `(?s)n\d, , http://.*\n.*\n.*\n$`, "member", "list")
		run("", `3\.6\.0`, "endpoint", "status", "--cluster")
		run("", `tenure token`, "user", "list")
		revision := run("", `"revision":(\d+)`, "put", "a/1", "one", "-w", "json")[1]
		lease := run("", `lease (\w+) granted with TTL\(60s\)`, "lease", "grant", "60")[1]
		run("", `^OK`, "put", "a/2", "two", "--lease", lease)
		first := leaderFirst(c, addrs)
		watcher := c.Spawn("watch-"+revision, etcdctl(program, first, "watch", "--prefix", "a/", "--rev", revision)...)
		holder := c.Spawn("lock-"+revision, etcdctl(program, first, "lock", "--ttl", "60", "l")...)
		watcher.WaitLog("two")
		holder.WaitLog(`l/\w+`)

		killLeader(c)
		run("", `keepalived with TTL\(60\)`, "lease", "keep-alive", "--once", lease)
		run("", `attached keys\(\[a/2\]\)`, "lease", "timetolive", "--keys", lease)
		run("value(\"a/1\") = \"one\"\n\nput a/1 uno\n\nget a/1\n\n", `^SUCCESS`, "txn")
		run("", `^a/2\ntwo\na/1\nuno\n$`, "get", "--prefix", "a/", "--order", "DESCEND")
		run("", `^a/1\none\n$`, "get", "a/1", "--rev", revision)
		run("", `revoked`, "lease", "revoke", lease)
		run("", `^1\n$`, "del", "--prefix", "a/")
		watcher.WaitLog(`^PUT\na/1\none\nPUT\na/2\ntwo\nPUT\na/1\nuno\nDELETE\na/2\n\nDELETE\na/1\n`)
		run("", `^l/\w+\n\n$`, "get", "", "--prefix", "--keys-only")
		holder.Stop()
		run("", `got it`, "lock", "l", "echo", "got it")
		watcher.Kill()
	}
}

func TestBothProtocolsShareOneStore(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	rig.Need(t, "etcdctl", "curl")
	c, addrs := startTenure(t, rig.Config{Kafka: kafkatest.Start(t).Addr()})
	revision := matches(t, rig.Output(t, "", etcdctl("etcdctl", addrs, "put", "app/mode", "good", "-w", "json")...), `"revision":(\d+)`)[1]
	watcher := c.Spawn("watch", etcdctl("etcdctl", addrs, "watch", "--prefix", "app/", "--rev", revision)...)
	rig.Output(t, "", etcdctl("etcdctl", addrs, "put", "app/mode", "bad")...)
	matches(t, rig.Output(t, "", c.CLI("history", "/app/mode")...), `(?s)bad.*good`)
	rig.Output(t, "", c.CLI("rollback", "/app/mode", "--to", revision)...)
	rig.Output(t, "", "curl", "-fsS", "-X", "PUT", c.Endpoints()[1]+"/v1/kv/app/brief?ttl=1s", "-d", "soon gone")
	watcher.WaitLog(`^PUT\napp/mode\ngood\nPUT\napp/mode\nbad\nPUT\napp/mode\ngood\nPUT\napp/brief\nsoon gone\nDELETE\napp/brief\n`)
	watcher.Kill()

	rig.Consume(t, c.Brokers, c.Topic).Await("each change once", func(records []rig.Record) error {
		var got []string
		for _, r := range records {
			if e := r.Event; e.Type == api.EventPut || e.Type == api.EventDelete {
				got = append(got, fmt.Sprintf("%s %s=%s v%d %s %t", e.Type, e.Key, e.Value, e.Version, e.Spelling, fmt.Sprint(e.CreateRevision) == revision))
			}
		}
		return wait.Equal(strings.Join(got, "; "), "PUT /app/mode=good v1 bare true; PUT /app/mode=bad v2 bare true; PUT /app/mode=good v3 bare true; "+
			"PUT /app/brief=soon gone v1  false; DELETE /app/brief= v0  false")
	})
}

func TestTLSAndTokens(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	rig.Need(t, "etcdctl", "curl", "openssl")
	dir, addr := rig.TempDir(t), rig.Addr(t)
	admin, cert, key := filepath.Join(dir, "admin"), filepath.Join(dir, "crt"), filepath.Join(dir, "key")
	check(t, os.WriteFile(admin, []byte(rig.Output(t, "", rig.Tenure(t), "keygen")), 0o600))
	rig.Output(t, "", "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=tenure",
		"-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert)
	n := rig.New(t, rig.Config{Nodes: 1, Flags: []string{"--etcd-addr", addr, "--admin-token-file", admin, "--tls-cert", cert, "--tls-key", key}}).Nodes[0]
	n.Start()
	url := "https://" + addr
	wait.Until(t, "health", func() bool { return rig.Exec(t, "", "curl", "-fsS", "--cacert", cert, url+"/health").Status == 0 })
	tenure := []string{rig.Tenure(t), "--endpoints", "https://" + n.Listen.HTTP, "--tls-ca", cert, "--token-file", admin}
	token := strings.TrimSpace(rig.Output(t, "", append(tenure, "token", "create", "app", "--write", "/app/")...))
	rig.Output(t, `{"type":"integer"}`, append(tenure, "rule", "set", "/app/n/", "--schema", "-")...)
	run := func(password, want string, args ...string) {
		t.Helper()
		result := rig.Exec(t, "", etcdctl("etcdctl", []string{url}, append(args, "--cacert", cert, "--user", "anyone:"+password)...)...)
		matches(t, result.Stdout+result.Stderr, want)
	}
	run(token, `^OK`, "put", "app/k", "v")
	run(token, `^app/k\nv\n$`, "get", "--prefix", "app")
	run(token, `permission denied`, "get", "--prefix", "")
	run(token, `tenure: .*/app/n/1`, "put", "app/n/1", "one")
	run(token, url, "member", "list")
	run("wrong", `authentication failed`, "get", "app/k")
	matches(t, rig.Output(t, "", append(tenure, "history", "/app/k")...), `\sapp\s`)
	matches(t, rig.Output(t, "", "curl", "-sS", "--cacert", cert, "-H", "Authorization: "+token, url+"/v3/kv/range", "-d", `{"key":"YXBwL2s="}`), `"value":"dg=="`)
	matches(t, rig.Output(t, "", "curl", "-sS", "--cacert", cert, "-H", "Authorization: Bearer "+token, "https://"+n.Listen.HTTP+"/metrics"),
		`tenure_http_request_seconds_count{method="gRPC",route="/etcdserverpb.KV/Put"} 2`)
}

// The steps are those of docs/etcd.md.
func TestMovingFromEtcdAndBack(t *testing.T) {
	c, tenure := startThree(t)
	program, old, fresh := newestEtcdctl(t), startEtcd(t), startEtcd(t)
	dump := func(addr string) string {
		return rig.Output(t, "", etcdctl(program, []string{addr}, "get", "", "--prefix", "-w", "json")...)
	}
	difference := func(addr string) rig.Result {
		return rig.Exec(t, dump(addr), c.CLI("import", "-", "--prefix", "/", "--prune", "--dry-run", "--exit-code")...)
	}
	// move mirrors one store to the other under writes, which then stop.
	move := func(from, to string) {
		source, destination := newClient(t, from), newClient(t, to)
		mirror := c.Spawn("mirror-"+strings.ReplaceAll(to, ":", "-"), etcdctl(program, []string{from}, "make-mirror", to)...)
		passOn := func(key string) {
			mustPut(t, source, key, to)
			wait.Until(t, key+" to arrive", func() bool {
				got, err := destination.Get(t.Context(), key)
				return err == nil && len(got.Kvs) == 1 && string(got.Kvs[0].Value) == to
			})
		}
		passOn("/begun") // The first copy is in the order of keys. What follows this comes after it, in the order of writes.
		var writers sync.WaitGroup
		for _, prefix := range []string{"/live/", "bare/"} {
			writers.Go(func() {
				for i := range 200 {
					ops := []clientv3.Op{clientv3.OpPut(fmt.Sprint(prefix, i%50), fmt.Sprint(to, i)), clientv3.OpDelete(fmt.Sprint(prefix, (i+7)%50))}
					if _, err := source.Txn(t.Context()).Then(ops...).Commit(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		passOn("/moved")
		mirror.Kill()
	}

	source := newClient(t, old)
	for page := range 12 { // more than make-mirror reads at once
		var ops []clientv3.Op
		for i := range 100 {
			ops = append(ops, clientv3.OpPut(fmt.Sprintf("/old/%d/%d", page, i), "\x00\xff"))
		}
		_, err := source.Txn(t.Context()).Then(ops...).Commit()
		check(t, err)
	}
	lease, err := source.Grant(t.Context(), 3600)
	check(t, err)
	mustPut(t, source, "/services/a", "up", clientv3.WithLease(lease.ID))

	move(old, tenure[0])
	if result := difference(old); result.Status != 2 || !strings.Contains(result.Stdout, "/services/a") || strings.Contains(result.Stdout, "/live/") {
		t.Errorf("only the copy of the leased key should differ: %+v", result)
	}
	rig.Output(t, dump(old), c.CLI("import", "-", "--prefix", "/", "--prune")...)
	if result := difference(old); result.Status != 0 {
		t.Errorf("after the move: %+v", result)
	}

	rig.Output(t, "", c.CLI("put", "/own", "written with Tenure's API")...)
	move(tenure[1], fresh)
	if result := difference(fresh); result.Status != 0 {
		t.Errorf("after the move back: %+v", result)
	}
	keys := func(addr string) string {
		return rig.Output(t, "", etcdctl(program, []string{addr}, "get", "", "--prefix")...)
	}
	if keys(tenure[2]) != keys(fresh) {
		t.Error("etcdctl lists the two stores differently")
	}
}
