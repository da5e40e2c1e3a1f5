package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A node is what the tests change and inspect behind the page's back.
type node struct {
	*rig.Node
	t     *testing.T
	token string
}

func startCluster(t *testing.T, config rig.Config) *rig.Cluster {
	t.Helper()
	findChromium(t)
	return rig.Start(t, config)
}

func startNode(t *testing.T, flags ...string) node {
	t.Helper()
	return node{Node: startCluster(t, rig.Config{Nodes: 1, Flags: flags}).Nodes[0], t: t}
}

const adminToken = "the-admin-token-of-the-test"

// startGuardedNode starts a node that needs a token.
func startGuardedNode(t *testing.T) node {
	t.Helper()
	file := filepath.Join(t.TempDir(), "admin-token")
	check(t, os.WriteFile(file, []byte(adminToken), 0o600))
	n := startNode(t, "--admin-token-file", file)
	n.token = adminToken
	return n
}

// call makes a request such as "PUT /v1/kv/a", again if a busy machine has cost the cluster its leader.
func (n node) call(request, body string, headers ...string) (reply rig.Reply) {
	n.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	var err error
	wait.For(n.t, request, func() error {
		reply, err = n.Do(method, path, body, append(headers, api.HeaderTimeout+": 1m", "Authorization: Bearer "+n.token)...)
		if errors.Is(err, api.ErrNoLeader) || errors.Is(err, api.ErrOutcomeUnknown) {
			return err
		}
		return nil
	})
	check(n.t, err)
	return reply
}

func ask[T any](n node, request, body string) T {
	n.t.Helper()
	result, err := rig.JSON[T](n.call(request, body), nil)
	check(n.t, err)
	return result
}

func (n node) put(key, value string) (revision uint64) {
	n.t.Helper()
	return ask[api.WriteResult](n, "PUT /v1/kv?key="+url.QueryEscape(key), value).Revision
}

// putAll writes the keys that are a format with the numbers below count, in one revision.
func (n node) putAll(format string, count int) {
	n.t.Helper()
	ops := make([]string, count)
	for i := range ops {
		ops[i] = fmt.Sprintf(`{"op":"put","key":"`+format+`","value":"v"}`, i)
	}
	n.call("POST /v1/txn", `{"then":[`+strings.Join(ops, ",")+`]}`)
}

// passRevisions makes so many thousand revisions that concern no entity.
func (n node) passRevisions(thousands int) {
	n.t.Helper()
	requests := slices.Repeat([]string{`{"then":[{"op":"put","key":"/filler","value":""}]}`}, 100)
	want := ask[api.Status](n, "GET /v1/status", "").Revision + uint64(thousands)*1000
	for ask[api.Status](n, "GET /v1/status", "").Revision < want {
		n.call("POST /v1/batch", `{"requests":[`+strings.Join(requests, ",")+`]}`)
	}
}

func (n node) wantValue(key, want string) {
	n.t.Helper()
	if got := string(n.call("GET /v1/kv?key="+url.QueryEscape(key), "").Body); got != want {
		n.t.Fatalf("%s is %q, want %q", key, got, want)
	}
}

// declare declares entities whose ids are a format with the numbers below count.
func (n node) declare(entityType, format string, count int) {
	n.t.Helper()
	for first := 0; first < count; first += api.MaxDeclared {
		var declaration api.Declaration
		for i := first; i < min(count, first+api.MaxDeclared); i++ {
			declaration.IDs = append(declaration.IDs, fmt.Sprintf(format, i))
		}
		body, err := json.Marshal(declaration)
		check(n.t, err)
		n.call("POST /v1/entities/"+url.PathEscape(entityType), string(body))
	}
}

// pool starts workers in a type's pool. They do no work, so they hand over at once.
func (n node) pool(entityType string, names ...string) (workers []*client.Worker) {
	n.t.Helper()
	c, err := client.New(client.Config{Endpoints: []string{string(n.Endpoint)}, Token: n.token, Timeout: wait.Patience})
	check(n.t, err)
	n.t.Cleanup(c.Close)
	n.call("PUT /v1/policies/"+url.PathEscape(entityType), `{"strategy":"least-loaded"}`)
	for _, name := range names {
		worker, err := c.OpenWorker(n.t.Context(), client.WorkerConfig{Name: name, TTL: time.Minute})
		check(n.t, err)
		n.t.Cleanup(func() {
			// The node is about to be killed, and need not hear of it.
			gone, cancel := context.WithCancel(context.Background())
			cancel()
			_ = worker.Close(gone)
		})
		n.call("PUT /v1/pools/"+url.PathEscape(entityType)+"/"+name, "")
		workers = append(workers, worker)
	}
	return workers
}

func (n node) entity(entityType, id string) api.Entity {
	n.t.Helper()
	return ask[api.Entity](n, "GET /v1/entities/"+url.PathEscape(entityType)+"/"+url.PathEscape(id), "")
}

// named selects the row or the tile of a member or a worker.
func named(name string) string { return fmt.Sprintf("[data-name=%q]", name) }
