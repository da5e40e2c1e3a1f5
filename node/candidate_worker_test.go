package node_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node"
)

func TestGoWorker(t *testing.T) {
	s, m1 := newScene(t), startActor(t, node.Config{Name: "m1"})
	c, err := client.New(client.Config{Endpoints: []string{m1.Endpoint()}})
	s.check(err)
	defer c.Close()
	open := func(name string) *client.Worker {
		t.Helper()
		w, err := c.OpenWorker(s.ctx, client.WorkerConfig{Name: name, TTL: time.Minute, RemoveAfter: -1})
		s.check(err)
		t.Cleanup(func() { _ = w.Close(context.Background()) })
		_, err = w.RegisterCandidate(s.ctx, s.entity("e"))
		s.check(err)
		return w
	}
	w1, w2 := open("w1"), open("w2")
	s.register(m1, "e")
	e1 := s.listen(m1)
	if status, err := c.WorkerStatus(s.ctx, "w1"); err != nil || status.TTL != api.Duration(time.Minute) || status.RemoveAfter != 0 {
		t.Errorf("w1 is %+v, %v", status, err)
	}
	for cfg, want := range map[client.WorkerConfig]error{
		{Name: "w1"}: api.ErrConflict, {Name: "m1"}: api.ErrConflict, {}: api.ErrInvalid, {Name: "w3", TTL: time.Hour}: api.ErrInvalid,
	} {
		if _, err := c.OpenWorker(s.ctx, cfg); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", cfg, err, want)
		}
	}

	// The TTL is as long as the scene's patience, so neither move can be waiting for it.
	_, err = c.Put(s.ctx, "/tied", nil, client.WithLease(w1.Lease().ID))
	s.check(errors.Join(err, w1.Close(s.ctx), w1.Err()))
	s.wantQueue(m1, "e", "w2 [w2 m1]")
	if _, err := c.Get(s.ctx, "/tied"); !errors.Is(err, api.ErrNotFound) {
		t.Errorf("the key tied to the closed worker: got %v, want not_found", err)
	}

	s.check(c.RemoveWorker(s.ctx, "w2", ""))
	e1.hears("e FFT", "e FFT", "e FTT")
	if <-w2.Done(); !errors.Is(w2.Err(), api.ErrLeaseLost) {
		t.Errorf("the removed worker ended with %v, want lease_lost", w2.Err())
	}
}

// TestShellWorkerFromTheDocs runs the script of docs/ownership.md as it stands there.
func TestShellWorkerFromTheDocs(t *testing.T) {
	for _, tool := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
			t.Skip(err)
		}
	}
	s, m1 := newScene(t), startActor(t, node.Config{Name: "m1"})
	s.entityType = "job"
	doc, err := os.ReadFile("../docs/ownership.md")
	s.check(err)
	script := regexp.MustCompile("(?s)```bash\n(.*?)```").FindSubmatch(doc)
	if script == nil {
		t.Fatal("the page has no bash script")
	}

	target, err := url.Parse(m1.Endpoint())
	s.check(err)
	var cut atomic.Bool
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	link := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cut.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	defer link.Close()

	start := func(args ...string) (cmd *exec.Cmd, says func(verb, id string, token uint64)) {
		cmd = exec.CommandContext(s.ctx, "bash", append([]string{"-c", string(script[1]), "worker.sh"}, args...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "TENURE_URL="+link.URL, "no_proxy=*"), os.Stderr
		stdout, err := cmd.StdoutPipe()
		s.check(errors.Join(err, cmd.Start()))
		lines := bufio.NewScanner(stdout)
		return cmd, func(verb, id string, token uint64) {
			t.Helper()
			if want := fmt.Sprintf("%s job/%s token %d", verb, url.PathEscape(id), token); !lines.Scan() || lines.Text() != want {
				t.Fatalf("the worker said %q, want %q", lines.Text(), want)
			}
		}
	}
	grant := func(id, owner string) (token uint64) {
		t.Helper()
		s.until(owner+" owns "+id, func() bool {
			entity, _ := m1.Client().Entity(s.ctx, s.entity(id))
			token = entity.FencingToken
			return entity.Owner == owner && entity.State == api.Owned
		})
		return token
	}

	const id = "nightly/db 1"
	first := s.register(m1, id)
	worker, says := start("w1", "job/"+url.PathEscape(id), "job/own")
	own := grant("own", "w1")
	says("start", "own", own)

	s.withdraw(first)
	token := grant(id, "w1")
	says("start", id, token)

	s.register(m1, id)
	asked := time.Now()
	_, err = m1.Client().RemoveCandidate(s.ctx, api.Candidacy{Entity: s.entity(id), Name: "w1"})
	s.check(err)
	says("stop", id, token)
	if grant(id, "m1"); time.Since(asked) >= 10*time.Second {
		t.Error("the handover took a whole TTL, so the worker did not confirm it")
	}

	cut.Store(true)
	says("stop", "own", own)
	cut.Store(false)
	says("start", "own", own)

	s.register(m1, "own")
	s.check(worker.Process.Signal(syscall.SIGTERM))
	says("stop", "own", own)
	s.check(worker.Wait())
	s.wantQueue(m1, "own", "m1 [m1]")

	worker, says = start("w1", "job/last")
	token = grant("last", "w1")
	says("start", "last", token)
	s.check(m1.Client().RemoveWorker(s.ctx, "w1", ""))
	says("stop", "last", token)
	if _ = worker.Wait(); worker.ProcessState.ExitCode() != 1 {
		t.Errorf("the removed worker ended with %v, want the status 1", worker.ProcessState)
	}
}
