package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// stubbornChild ignores SIGTERM, and does its work in a grandchild, which the kernel does not tie to tenure.
const stubbornChild = `trap '' TERM; (while :; do echo "$1 $TENURE_FENCING_TOKEN" >>"$2"; sleep 0.02; done) & wait`

// TestTwoRunsNeverRunTogether has the children of two "tenure run" append to one
// file. If both ever ran, an older token would follow a newer one.
func TestTwoRunsNeverRunTogether(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := rig.Start(t, rig.Config{Nodes: 1, Faults: true})
	journal := filepath.Join(c.Dir, "journal")
	spawn := func(name string) *rig.Process {
		return c.Spawn(name, append(c.CLI("run", "job/only", "--ttl", "4s"), "--", "sh", "-c", stubbornChild, "child", name, journal)...)
	}
	// awaitWork waits for a long run of lines by the process, which gives a predecessor time to show.
	awaitWork := func(p *rig.Process) {
		t.Helper()
		wait.For(t, p.Name+" to be at work", func() error {
			text, _ := os.ReadFile(journal)
			var newest, streak int
			for line := range strings.Lines(string(text)) {
				name, token, _ := strings.Cut(strings.TrimSpace(line), " ")
				n, _ := strconv.Atoi(token)
				if n < newest {
					t.Fatalf("%s wrote under the token %d after a write under %d", name, n, newest)
				}
				if newest, streak = n, streak+1; name != p.Name {
					streak = 0
				}
			}
			if streak < 15 {
				return fmt.Errorf("it has written the last %d lines", streak)
			}
			return nil
		})
	}
	a := spawn("a")
	awaitWork(a)
	b := spawn("b")
	b.WaitLog("waiting to own")

	t.Log("a clean stop")
	a.Stop()
	awaitWork(b)
	a.Start()

	t.Log("kill -9")
	b.Kill()
	awaitWork(a)
	b.Start()

	t.Log("a partition")
	heal := c.Net.Isolate(faultnet.AllPlanes, a.Name)
	awaitWork(b)
	heal()

	t.Log("a freeze")
	b.Freeze()
	awaitWork(a)
	b.Thaw()
	b.Stop()
	a.Stop()
	awaitWork(a)
}
