package clustertest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A rawWatch is a watch on a connection of its own, of which nothing is read until the test says so.
type rawWatch struct {
	conn  net.Conn
	lines *bufio.Reader
}

func openRawWatch(t *testing.T, n *rig.Node, after uint64) rawWatch {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*wait.Patience)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/v1/watch?prefix=/&after_revision=%d", n.Endpoint, after), nil)
	check(t, err)
	conn, err := net.Dial("tcp", n.Listen.HTTP)
	check(t, err)
	context.AfterFunc(ctx, func() { conn.Close() })
	check(t, request.Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // Closing the connection does it.
	check(t, err)
	check(t, wait.Equal(response.StatusCode, http.StatusOK))
	return rawWatch{conn, bufio.NewReader(response.Body)}
}

// revisions reads whole lines until it has the last revision, or the stream breaks.
func (w rawWatch) revisions(last uint64) (seen []uint64, _ error) {
	for !slices.Contains(seen, last) {
		line, err := w.lines.ReadBytes('\n')
		if err != nil {
			return seen, err
		}
		var event struct {
			Type     api.EventType
			Revision uint64
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return seen, err
		}
		if event.Type == api.EventPut {
			seen = append(seen, event.Revision)
		}
	}
	return seen, nil
}

func TestAWatcherThatStopsReadingIsCutOffCanResumeAndSlowsNobody(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Nodes: 1})
	n := o.Nodes[0]
	stalled, keen := openRawWatch(t, n, 0), openRawWatch(t, n, 0)

	// This is more than the kernel buffers for one connection.
	var written []uint64
	for range 24 {
		result, err := rig.JSON[api.WriteResult](n.Do("PUT", "/v1/kv/k", strings.Repeat("x", api.MaxValueBytes)))
		check(t, err)
		_, err = keen.revisions(result.Revision)
		check(t, err)
		written = append(written, result.Revision)
	}
	last := written[len(written)-1]

	// Reading would revive the watcher. A write to a connection that the node has closed fails.
	wait.For(t, "the node to hang up", func() error {
		if _, err := stalled.conn.Write([]byte("\n")); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			return fmt.Errorf("a write to it gives the error %w", err)
		}
		return nil
	})
	seen, err := stalled.revisions(last)
	if err == nil {
		t.Fatal("the watcher was sent everything, so it never stalled")
	}
	rest, err := openRawWatch(t, n, slices.Max(append([]uint64{0}, seen...))).revisions(last)
	check(t, err)
	if all := append(seen, rest...); !slices.Equal(all, written) {
		t.Errorf("the watcher saw the revisions %v, want %v", all, written)
	}
}
