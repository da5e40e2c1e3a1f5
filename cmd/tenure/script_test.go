package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/freeport"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/node"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tenure": main}) }

// TestScripts runs the program as a user does. Each script has a one-node
// cluster of its own, named n1; in $NOWHERE an address where nothing listens;
// and in $SPARE one on which it may listen.
func TestScripts(t *testing.T) {
	samples, err := filepath.Abs("internal/dump/testdata")
	if err != nil {
		t.Fatal(err)
	}
	runScripts(t, "testdata/script", samples, "")
}

// The release's own scripts, run by its own binary against today's node.
func TestTheReleasedCLIWorksAgainstThisNode(t *testing.T) {
	tier.Slow(t)
	release := released.Source(t)
	scripts := t.TempDir()
	check(t, os.CopyFS(scripts, os.DirFS(filepath.Join(release, "cmd/tenure/testdata/script"))))
	// Two things differ, as CHANGELOG.md says. The past outlasts the change log now.
	history, err := os.ReadFile(filepath.Join(scripts, "history.txtar"))
	check(t, err)
	history = regexp.MustCompile(`! (exec tenure get /app/k --revision \$GOOD\n)stderr 'compacted.*`).ReplaceAll(history, []byte("${1}stdout one"))
	check(t, os.WriteFile(filepath.Join(scripts, "history.txtar"), history, 0o600))
	// And the old CLI cannot verify a backup in the new format.
	check(t, os.WriteFile(filepath.Join(scripts, "backup.txtar"),
		[]byte("exec tenure put /a 1\n! exec tenure backup saved\nstderr 'format 2.*newer version'\n! exists saved\n"), 0o600))
	runScripts(t, scripts, filepath.Join(release, "internal/dump/testdata"), filepath.Dir(released.Tenure(t)))
}

// runScripts runs this program as "tenure", unless bin names a directory with another.
func runScripts(t *testing.T, dir, samples, bin string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			n := openNode(env.T().(testing.TB))
			for _, name := range []string{"NOWHERE", "SPARE"} {
				port, err := freeport.Reserve()
				if err != nil {
					return err
				}
				env.Defer(port.Release)
				env.Setenv(name, port.Addr())
			}
			if bin != "" {
				env.Setenv("PATH", bin+string(filepath.ListSeparator)+env.Getenv("PATH"))
			}
			env.Values[nodeKey{}] = n
			env.Setenv("TENURE_ENDPOINTS", n.Endpoint())
			env.Setenv("TENURE_TIMEOUT", "1m")
			env.Setenv("SAMPLES", samples)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"bytes": writeBytes,
			"field": keepField,
			"lease": openLease,
		},
	})
}

type nodeKey struct{}

func openNode(t testing.TB, brokers ...string) *node.Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	config := node.Config{
		Name: "n1", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		HTTPAddr: "127.0.0.1:0", RaftAddr: "127.0.0.1:0", GossipAddr: "127.0.0.1:0",
	}
	config.Kafka.Brokers = brokers
	n, err := node.Open(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	if err := n.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}
	return n
}

// writeBytes is "bytes FILE TEXT COUNT": it writes TEXT, with Go's escapes, COUNT times.
func writeBytes(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	count, err := strconv.Atoi(args[2])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat(text, count)), 0o600))
}

// keepField is "field NAME VARIABLE": it sets VARIABLE to a field of the JSON on stdout.
func keepField(ts *testscript.TestScript, _ bool, args []string) {
	var fields map[string]json.RawMessage
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &fields))
	if fields[args[0]] == nil {
		ts.Fatalf("stdout has no field %q", args[0])
	}
	ts.Setenv(args[1], string(fields[args[0]]))
}

// openLease is "lease NAME": it starts a worker, and sets $LEASE.
func openLease(ts *testscript.TestScript, _ bool, args []string) {
	c := ts.Value(nodeKey{}).(*node.Node).Client()
	lease, err := c.OpenLease(context.Background(), api.WorkerRequest{Name: args[0], TTL: api.Duration(time.Minute)})
	ts.Check(err)
	ts.Setenv("LEASE", lease.ID)
}
