package clustertest

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// startWithPage starts a cluster that holds 8 MiB under /big/, and returns a follower.
func startWithPage(t *testing.T) (*rig.Cluster, *rig.Node) {
	c := rig.Start(t, rig.Config{})
	n := c.Except(c.Leader())[0]
	for i := range 16 {
		_, err := n.Do(http.MethodPut, fmt.Sprint("/v1/kv/big/", i), strings.Repeat("v", api.MaxValueBytes), "Tenure-Timeout: 1m")
		check(t, err)
	}
	return c, n
}

// sendAndStall sends a request, and leaves its reply unread.
func sendAndStall(t *testing.T, n *rig.Node, method, path, body string) net.Conn {
	conn, err := net.Dial("tcp", n.Listen.HTTP)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.(*net.TCPConn).SetReadBuffer(4096))
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: localhost\r\nTenure-Timeout: 30s\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body), body)
	check(t, err)
	return conn
}

// replyStatus reads no more than the start of a reply.
func replyStatus(t *testing.T, conn net.Conn) string {
	check(t, conn.SetReadDeadline(time.Now().Add(wait.Patience)))
	line, err := bufio.NewReaderSize(conn, 64).ReadString('\n')
	check(t, err)
	return strings.Fields(line)[1]
}

// memoryMiB returns a field of a process's status: VmRSS now, or VmHWM at its peak.
func memoryMiB(t *testing.T, n *rig.Node, field string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.Pid()))
	if err != nil {
		rig.Lacks(t, err)
	}
	kib, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]))
	check(t, err)
	return kib >> 10
}

func TestClientsThatNeverReadCostBoundedMemory(t *testing.T) {
	tier.Alone(t)
	c, n := startWithPage(t)
	store, err := client.New(client.Config{Endpoints: []string{n.Listen.HTTP}, Timeout: wait.Patience})
	check(t, err)
	worker, err := store.OpenWorker(t.Context(), client.WorkerConfig{Name: "w", TTL: 5 * time.Second})
	check(t, err)
	defer worker.Close(t.Context())
	before, err := store.Put(t.Context(), "/leased", nil, client.WithLease(worker.Lease().ID))
	check(t, err)
	idle := map[*rig.Node]int{}
	for _, n := range c.Nodes {
		idle[n] = memoryMiB(t, n, "VmRSS")
	}

	var gets []string
	for i := range 16 {
		gets = append(gets, fmt.Sprintf(`{"op":"get","key":"/big/%d"}`, i))
	}
	txn := `{"then":[` + strings.Join(gets, ",") + `]}`
	requests := [][3]string{
		{"POST", "/v1/txn", txn}, {"POST", "/v1/batch", `{"requests":[` + txn + `]}`},
		{"GET", "/v1/kv?prefix=/big/"}, {"GET", "/v1/watch?prefix=/big/&initial=true"},
	}
	began := time.Now()
	var stalled []net.Conn
	for i := range 1000 * len(requests) / (len(requests) - 1) { // 1,000, and the watches on top
		r := requests[i%len(requests)]
		stalled = append(stalled, sendAndStall(t, n, r[0], r[1], r[2]))
	}
	_, err = n.Do(http.MethodPut, "/v1/kv/small", "v", "Tenure-Timeout: 1m")
	check(t, err)
	statuses := map[string]int{}
	for i, conn := range stalled {
		if i%len(requests) != len(requests)-1 {
			statuses[replyStatus(t, conn)]++
		}
	}
	t.Logf("the replies after %v, by status: %v", time.Since(began).Round(time.Second), statuses)
	if statuses["200"] == 0 || statuses["429"] == 0 || len(statuses) != 2 {
		t.Error("want some requests answered, and the rest overloaded")
	}
	time.Sleep(time.Until(began.Add(2 * time.Duration(worker.Lease().TTL)))) // A lease that was not renewed has lapsed by then.

	for _, n := range c.Nodes {
		grown := memoryMiB(t, n, "VmHWM") - idle[n]
		t.Logf("%s peaked %d MiB above its idle %d MiB", n.Name, grown, idle[n])
		if grown > 512 {
			t.Errorf("%s grew by more than 512 MiB", n.Name)
		}
	}
	for events, err := range store.Watch(t.Context(), api.Watch{Ownership: true, AfterRevision: &before}) {
		check(t, err)
		if events[0].Type == api.EventProgress {
			break
		}
		for _, e := range events {
			if e.Status == api.Unreachable {
				t.Errorf("%s became unreachable", e.Name)
			}
		}
	}
	_, err = store.Get(t.Context(), "/leased")
	check(t, err)
}

func TestStalledListsShutNobodyOut(t *testing.T) {
	tier.Alone(t)
	_, n := startWithPage(t)
	var stalled []net.Conn
	for range 100 {
		stalled = append(stalled, sendAndStall(t, n, "GET", "/v1/kv?prefix=/big/", ""))
	}
	replyStatus(t, stalled[0]) // The node is at work on them.
	began := time.Now()
	listed := rig.Output(t, "", rig.Tenure(t), "ls", "/big/", "--endpoints", n.Listen.HTTP, "--timeout", "15s")
	took := time.Since(began)
	if t.Logf("tenure ls took %v", took); strings.Count(listed, "/big/") != 16 || took > 15*time.Second {
		t.Errorf("it listed:\n%s", listed)
	}
}
