// Package deploy_test holds the files in this directory to the program that they deploy.
package deploy_test

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func openNode(t *testing.T) *node.Node {
	t.Helper()
	n, err := node.Open(t.Context(), node.Config{
		Name: "n1", DataDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		HTTPAddr: "127.0.0.1:0", RaftAddr: "127.0.0.1:0", GossipAddr: "127.0.0.1:0",
	})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	check(t, n.WaitReady(t.Context()))
	return n
}

func scrape(t *testing.T, n *node.Node) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.Endpoint()+"/metrics", nil)
	check(t, err)
	reply, err := http.DefaultClient.Do(request)
	check(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	check(t, err)
	return string(text)
}

// series matches a metric's name, with its labels if it has any.
var series = regexp.MustCompile(`tenure_[a-z_]+(\{[^}]*\})?`)

func TestEverySeriesThatARuleNamesIsServed(t *testing.T) {
	served := scrape(t, openNode(t))
	named := series.FindAllString(read(t, "alerts.yml"), -1)
	if len(named) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range named {
		if !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `[ {]`).MatchString(served) {
			t.Errorf("%s is not served", name)
		}
	}
}

func TestMetricsFollowTheNode(t *testing.T) {
	n := openNode(t)
	c := n.Client()
	_, err := c.AddCandidate(t.Context(), api.Candidacy{Entity: api.EntityID{Type: "t", ID: "e"}, Name: "n1"})
	check(t, err)
	check(t, c.Declare(t.Context(), "t", "unwanted"))
	_, err = c.ChangeSettings(t.Context(), api.Settings{QuotaBytes: 4096})
	check(t, err)
	_, err = c.Put(t.Context(), "/small", nil)
	check(t, err)
	_, _ = c.Put(t.Context(), "/large", make([]byte, 4096))
	deadline := time.Now().Add(time.Minute)
	for _, line := range []string{
		`tenure_raft_is_leader 1`, `tenure_members{status="alive"} 1`, `tenure_keys 1`, `tenure_entities 2`, `tenure_unowned_entities 1`, `tenure_store_quota_bytes 4096`,
		`tenure_feed_state{state="off"} 1`, `tenure_http_connections 1`, `tenure_writes_total{result="quota_exceeded"} 1`,
		`tenure_owner_changes_total{reason="registered"} 1`, `tenure_http_request_seconds_count{method="PATCH",route="/v1/settings"} 1`,
	} {
		for served := scrape(t, n); !strings.Contains(served, "\n"+line+"\n"); served = scrape(t, n) {
			if time.Now().After(deadline) {
				t.Fatalf("there is no line %s in:\n%s", line, served)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func TestPromtoolAcceptsTheRulesAndTheMetrics(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	read(t, "alerts.yml") // Having read them, this test runs again when they change.
	read(t, "alerts_test.yml")
	served := scrape(t, openNode(t))
	for _, args := range []string{"check rules alerts.yml", "test rules alerts_test.yml", "check metrics"} {
		cmd := exec.CommandContext(t.Context(), "promtool", strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(served)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}
