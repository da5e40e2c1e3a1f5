package clustertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestANodeThatRestartsWithoutAMajoritySaysThatItHasNotLoaded(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	n := o.Nodes[0]
	o.must(n, "PUT", "/v1/kv/k", "v")
	o.must(n, "GET", "/v1/kv/k", "")
	o.KillAll()
	n.Start()
	var status api.Status
	wait.For(t, "a status", func() (err error) {
		status, err = n.Status()
		return err
	})
	if !status.Loading || !strings.Contains(fmt.Sprint(status.Problems), "has not loaded") {
		t.Errorf("status = %+v", status)
	}

	for _, path := range []string{
		"/v1/kv/k?", "/v1/kv?prefix=/&", "/v1/watch?initial=true&", "/v1/entities?", "/v1/members?", "/v1/backup?",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		reply, err := n.DoContext(ctx, "GET", path+"consistency=stale", "")
		cancel()
		if !errors.Is(err, api.ErrNoLeader) || !strings.Contains(err.Error(), "has not loaded") {
			t.Errorf("%s: got %.100q, %v", path, reply.Body, err)
		}
	}
	if metrics := string(o.must(n, "GET", "/metrics", "").Body); strings.Contains(metrics, "tenure_keys") || !strings.Contains(metrics, "tenure_ready 0") {
		t.Error("the metrics count the keys, or do not say that the node is not ready")
	}
	file := filepath.Join(o.Dir, "backup")
	result := rig.Exec(t, "", rig.Tenure(t), "backup", file, "--stale", "--timeout", "2s", "--endpoints", string(n.Endpoint))
	if _, err := os.Stat(file); err == nil || result.Status == 0 || !strings.Contains(result.Stderr, "has not loaded") {
		t.Errorf("backup --stale: %+v", result)
	}

	o.Nodes[1].Start()
	n.WaitReady()
	o.Nodes[1].Kill()
	check(t, wait.Equal(string(o.must(n, "GET", "/v1/kv/k?consistency=stale", "").Body), "v"))
}

func TestANodeWithNoLeaderListsTheMembersAsItSeesThem(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	leader, follower, survivor := o.roles()
	for _, n := range o.Nodes {
		o.awaitMember(survivor, n.Name, aliveVoter)
	}
	leader.Kill()
	follower.Kill()
	wait.Within(t, 30*time.Second, "the dead to be unreachable", func() error {
		list, err := rig.JSON[api.MemberList](survivor.Do("GET", "/v1/members?consistency=stale", ""))
		for _, m := range list.Members {
			if (m.Status == api.Alive) != (m.Name == survivor.Name) {
				return fmt.Errorf("%s is %s", m.Name, m.Status)
			}
		}
		return errors.Join(err, wait.Equal(len(list.Members), 3))
	})
	status := rig.Exec(t, "", rig.Tenure(t), "status", "--endpoints", string(survivor.Endpoint))
	for _, dead := range []*rig.Node{leader, follower} {
		if !strings.Contains(status.Stdout, fmt.Sprintf("%q is unreachable", dead.Name)) {
			t.Errorf("tenure status says nothing of %s:\n%s", dead.Name, status.Stdout)
		}
	}
}
