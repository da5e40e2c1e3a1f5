package clustertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/manual"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// The README's first block of shell starts the cluster. Each of the others is
// followed by a block with its output.
func TestTheREADMEsCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	rig.Need(t, "make", "curl")
	readme, err := manual.Read(filepath.Join(rig.Root(t), "README.md"))
	check(t, err)
	blocks := slices.DeleteFunc(readme.Blocks, func(b manual.Block) bool { return b.Language == "go" })
	if len(blocks) < 3 || len(blocks)%2 == 0 {
		t.Fatalf("the README has %d blocks of commands and output", len(blocks))
	}

	// Make only says what it would do, since "make test" is what runs this.
	plan := rig.Output(t, "", "sh", "-ec", `cd "$0"; make() { MAKEFLAGS= command make --dry-run RACE= "$@"; }`+"\n"+blocks[0].Text, rig.Root(t))
	start := regexp.MustCompile(`(?m)^exec bin/tenure .*$`).FindString(plan)
	if start == "" || !strings.Contains(plan, "go test") {
		t.Fatalf("the first block does not both run and test Tenure:\n%s", plan)
	}

	// A machine that stalls for much of a lease changes who owns what, and then the run
	// proves nothing. Only a stall that was measured apart from the cluster excuses that.
	gauge := rig.StartGauge(t)
	for range 3 {
		began := time.Now()
		if newReader(t, start).follow(blocks[1:]) {
			return
		}
		if !slices.ContainsFunc(gauge.Stalls(), func(s rig.Stall) bool { return s.To.After(began) && gauge.Stalled(s.From, memberTTL) > memberTTL/3 }) {
			t.Fatal("a node that nobody killed became unreachable, though the machine did not stall")
		}
		t.Log("the machine stalled, and a node that nobody killed became unreachable; starting again")
	}
	t.Error("the machine stalled in every run")
}

// A reader is someone with a fresh clone, whose cluster is on ports of its own.
type reader struct {
	devSetup
	dev *rig.Process
}

func newReader(t *testing.T, start string) *reader {
	r := &reader{devSetup: newDevSetup(t)}
	check(t, os.MkdirAll(filepath.Join(r.dir, "bin"), 0o700))
	check(t, os.Symlink(rig.Tenure(t), filepath.Join(r.dir, "bin", "tenure")))
	check(t, os.WriteFile(filepath.Join(r.dir, ".curlrc"), []byte("fail\nsilent\nshow-error\nnoproxy = *\n"), 0o600))
	r.dev = rig.Spawn(t, "dev", r.shell(start, "TENURE_PORT="+strconv.Itoa(r.port), "TENURE_KAFKA_PORT="+strconv.Itoa(r.kafkaPort))...)
	r.dev.WaitLog("Ctrl-C")
	return r
}

// shell returns the command that runs a script in the clone, with the default ports moved.
func (r *reader) shell(script string, env ...string) []string {
	script = strings.NewReplacer("127.0.0.1:7420", loopback(r.port), "127.0.0.1:7423", loopback(r.port+3),
		"127.0.0.1:7430", loopback(r.port+10), "127.0.0.1:7440", loopback(r.port+20)).Replace(script)
	return slices.Concat([]string{"env", "CURL_HOME=" + r.dir}, env, []string{"sh", "-ec", `cd "$0"; ` + script, r.dir})
}

// follow reports false if a node became unreachable that the README does not kill.
func (r *reader) follow(blocks []manual.Block) (undisturbed bool) {
	defer interrupt(r.t, r.dev)
	env := []string{
		fmt.Sprintf("TENURE_ENDPOINTS=%s,%s,%s", r.node(0), r.node(1), r.node(2)),
		"TENURE_KAFKA_BROKERS=" + loopback(r.kafkaPort),
	}
	began := r.awaitAllAlive()
	for pair := range slices.Chunk(blocks, 2) {
		if _, err := exec.LookPath("etcdctl"); err != nil && strings.HasPrefix(pair[0].Text, "etcdctl") {
			r.t.Run("etcdctl", func(t *testing.T) { rig.Lacks(t, err) })
			continue
		}
		lines := strings.Split(strings.TrimSpace(pair[0].Text), "\n")
		first, last := strings.Join(lines[:len(lines)-1], "\n"), lines[len(lines)-1]
		before, want := rig.Output(r.t, "", r.shell(first, env...)...), outputPattern(pair[1].Text)

		// The last line only reads, so it is repeated until the cluster has got that far. It may also run for ever.
		reading, disturbed := rig.Spawn(r.t, "last-line", r.shell("exec "+last, env...)...), false
		wait.For(r.t, fmt.Sprintf("%q to print\n%s", pair[0].Text, pair[1].Text), func() error {
			ended, got := !reading.Running(), before+reading.Log()
			if want.MatchString(got) {
				return nil
			}
			if disturbed = r.someoneCameBack(began, env); disturbed {
				return nil
			}
			if ended {
				reading.Wait()
				reading = rig.Spawn(r.t, "last-line", r.shell("exec "+last, env...)...)
			}
			return fmt.Errorf("it printed\n%s", got)
		})
		reading.Abandon()
		if disturbed {
			return false
		}
	}
	return true
}

func (r *reader) awaitAllAlive() (revision uint64) {
	wait.For(r.t, "three members that are alive", func() error {
		list, err := rig.JSON[api.MemberList](r.node(0).Do(http.MethodGet, "/v1/members", ""))
		revision = list.Revision
		alive := slices.DeleteFunc(list.Members, func(m api.Member) bool { return m.Status != api.Alive })
		return errors.Join(err, wait.Equal(len(alive), 3))
	})
	return revision
}

// someoneCameBack reports whether a member has become alive, which none that the README kills does.
func (r *reader) someoneCameBack(after uint64, env []string) bool {
	feed := rig.Exec(r.t, "", r.shell("exec bin/tenure tail --ownership --until-end --json", env...)...)
	for line := range strings.Lines(feed.Stdout) {
		var event api.Event
		check(r.t, json.Unmarshal([]byte(line), &event))
		if event.Type == api.EventMemberChanged && event.Status == api.Alive && event.Revision > after {
			return true
		}
	}
	return false
}

// outputPattern matches the text with any revision, token or time, and any width of columns.
func outputPattern(text string) *regexp.Regexp {
	pattern := regexp.MustCompile(`\b\d[\dT:.\\-]*Z?`).ReplaceAllLiteralString(regexp.QuoteMeta(text), `[\dTZ:.-]+`)
	// Other lines may come between.
	return regexp.MustCompile("(?m)^" + regexp.MustCompile(` +`).ReplaceAllString(strings.ReplaceAll(pattern, "\n", `\n(?:.*\n)*?`), " +"))
}
