package dev

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/child"
)

// A node is one "tenure serve".
type node struct {
	name, url string
	etcdAddr  string
	dir, log  string
	pidFile   string // exists while the process runs
	argv      []string
	process   *child.Process // the newest; nil before the first start
	mourned   bool           // its exit has been reported
}

func (c *Config) newNode(i int) *node {
	name := "n" + strconv.Itoa(i+1)
	dir := filepath.Join(c.DataDir, name)
	var join []string
	for other := range size {
		if other != i {
			join = append(join, c.addr(other, gossipPort))
		}
	}
	return &node{
		name:     name,
		url:      "http://" + c.addr(i, httpPort),
		etcdAddr: c.addr(i, etcdPort),
		dir:      dir,
		log:      dir + ".log",
		pidFile:  dir + ".pid",
		argv: append([]string{
			c.Program, "serve", "--name", name, "--data-dir", dir,
			"--http-addr", c.addr(i, httpPort), "--raft-addr", c.addr(i, raftPort), "--gossip-addr", c.addr(i, gossipPort),
			"--etcd-addr", c.addr(i, etcdPort), "--join", strings.Join(join, ","), "--bootstrap-expect", strconv.Itoa(size),
			"--kafka-brokers", c.brokers(),
		}, c.ServeFlags...),
	}
}

func (n *node) start() error {
	process, err := child.StartLogged(exec.Command(n.argv[0], n.argv[1:]...), n.log)
	if err != nil {
		return fmt.Errorf("start %s: %w", n.name, err)
	}
	n.process, n.mourned = process, false
	return os.WriteFile(n.pidFile, fmt.Appendln(nil, process.Pid()), 0o600)
}

// mourn notes that the process is gone, so that nobody kills the next holder of its id.
func (n *node) mourn() {
	n.mourned = true
	_ = os.Remove(n.pidFile) // It may never have been written.
}

func (n *node) stop() error {
	defer n.mourn()
	if n.process == nil || !n.process.Running() {
		return nil
	}
	if err := n.process.Stop(stopTime); err != nil {
		return fmt.Errorf("%s did not stop cleanly (%w); see %s", n.name, err, n.log)
	}
	return nil
}

func (n *node) awaitReady(ctx context.Context) error {
	for !n.ready(ctx) {
		select {
		case <-n.process.Done():
			return fmt.Errorf("%s exited: %s", n.name, n.lastWords())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready after %v; see %s", n.name, startTime, n.log)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func (n *node) ready(ctx context.Context) bool {
	_, ok := n.get(ctx, "/readyz")
	return ok
}

// saysRemoved reports whether this node knows the named member to be out of the cluster.
func (n *node) saysRemoved(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	var list api.MemberList
	body, ok := n.get(ctx, "/v1/members?consistency=stale")
	return ok && json.Unmarshal(body, &list) == nil &&
		slices.ContainsFunc(list.Members, func(m api.Member) bool { return m.Name == name && m.Status == api.Removed })
}

func (n *node) get(ctx context.Context, path string) (body []byte, ok bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url+path, nil)
	if err != nil {
		return nil, false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return body, err == nil && response.StatusCode == http.StatusOK
}

// lastWords returns the last line of the log, where a node that fails says why.
func (n *node) lastWords() string {
	log, err := os.Open(n.log)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	_, _ = log.Seek(-4096, io.SeekEnd) // a shorter log is read from its start
	end, err := io.ReadAll(log)
	if err != nil {
		return err.Error()
	}
	text := strings.TrimSpace(string(end))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
