package main

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/testutil/feedtest"
)

// feedCommand runs the commands that read Kafka against a scripted feed, in a directory of their own.
type feedCommand struct {
	*feedtest.Feed
	t     *testing.T
	flags []string
}

func newFeedCommand(t *testing.T) feedCommand {
	t.Chdir(t.TempDir())
	feed := feedtest.New(t)
	node := httptest.NewServer(feed)
	t.Cleanup(node.Close)
	return feedCommand{feed, t, []string{"--endpoints", node.URL, "--kafka-brokers", strings.Join(feed.Kafka().Brokers, ",")}}
}

// run sends the command's output to the files stdout and stderr.
func (f feedCommand) run(ctx context.Context, args ...string) error {
	stdout, err := os.Create("stdout")
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := os.Create("stderr")
	if err != nil {
		return err
	}
	defer stderr.Close()
	root := newRootCommand()
	root.SetArgs(append(args, f.flags...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.ExecuteContext(ctx)
}

func (f feedCommand) start(args ...string) {
	done := make(chan error)
	go func() { done <- f.run(f.t.Context(), args...) }()
	f.t.Cleanup(func() {
		if err := <-done; err != nil {
			f.t.Errorf("the command ended with %v", err)
		}
	})
}

func (f feedCommand) read(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

func (f feedCommand) await(file, want string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(f.read(file), want); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("%s holds %q, want %q; stderr:\n%s", file, f.read(file), want, f.read("stderr"))
		}
	}
}

func TestMirrorKeepsTheFileAndReloads(t *testing.T) {
	f := newFeedCommand(t)
	if err := os.WriteFile("out.json", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f.start("mirror", "--prefix", "/r/", "--out", "out.json", "--status-file", "status.json",
		"--exec", `echo "at $TENURE_MIRROR_REVISION $(cat "$TENURE_MIRROR_FILE")" >> seen`)
	f.await("seen", `at 0 {"revision":0,"items":[]}`)

	f.Write("/r/$(touch hit)=`touch hit`; <b>", "/r/bin=\xff", "/other=1")
	f.Checkpoint()
	f.await("seen", `at 1 {"revision":1,"items":[{"key":"/r/$(touch hit)","value":"`+"`touch hit`"+`; <b>","revision":1},`+
		`{"key":"/r/bin","value_base64":"/w==","revision":1}]}`)
	if _, err := os.Stat("hit"); err == nil {
		t.Error("a key or a value was run by the shell")
	}
	if info, err := os.Stat("out.json"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file's permissions were not kept: %v, %v", info.Mode(), err)
	}

	f.Write("/other=2")
	f.Checkpoint()
	f.await("status.json", `{"revision":2,`)
	if runs := strings.Count(f.read("seen"), "\n"); runs != 2 {
		t.Errorf("the command ran %d times for two versions of the file", runs)
	}
}

func TestMirrorRetriesAFailedReload(t *testing.T) {
	f := newFeedCommand(t)
	f.start("mirror", "--out", "out.json", "--exec", `test -e failed || { touch failed; echo bad config; exit 7; }`)
	f.await("stderr", "bad config")
	f.await("stderr", "the --exec command failed: exit status 7")
	f.await("stderr", "msg=updated")
}

func TestMirrorKillsAHungReload(t *testing.T) {
	f := newFeedCommand(t)
	f.start("mirror", "--out", "out.json", "--exec", "sleep 600", "--exec-timeout", "50ms", "--stale-after", "1ms")
	f.await("stderr", "killed after 50ms")
	f.await("stderr", "the mirror is stale")
	f.Write("/a=1")
	f.Checkpoint()
	f.await("out.json", `"/a"`)
}

func TestMirrorRefusesBadFlags(t *testing.T) {
	f := newFeedCommand(t)
	f.Checkpoint()
	for want, args := range map[string][]string{
		"name the file to keep":  {},
		"is not a regular file":  {"--out", "."},
		"is named twice":         {"--out", "a", "--cache", "./a"},
		"must be positive":       {"--out", "a", "--exec-timeout", "0s"},
		"write missing/out.json": {"--out", filepath.Join("missing", "out.json")},
		"is not compacted":       {"--out", "a", "--kafka-only"},
	} {
		if err := f.run(t.Context(), append([]string{"mirror"}, args...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("mirror %v = %v, want %q", args, err, want)
		}
	}
}

func TestTailOutput(t *testing.T) {
	f := newFeedCommand(t)
	const record = `{"type":"PUT", "key":"/a` + "\u202e" + `","value":"x\u001b[2J\n","later":true,"revision":1,"index":0}`
	f.SendRaw(feedtest.Topic, 0, "/a", []byte(record))
	f.Checkpoint()

	if err := f.run(t.Context(), "tail", "--until-end", "--json"); err != nil || f.read("stdout") != record+"\n" {
		t.Errorf("tail --json printed %q, %v", f.read("stdout"), err)
	}
	err := f.run(t.Context(), "tail", "--until-end")
	if text := f.read("stdout"); err != nil || !strings.HasPrefix(text, `1 PUT /a\u202e = `) || strings.Count(text, "\n") != 1 || strings.Contains(text, "\x1b") {
		t.Errorf("tail printed %q, %v", text, err)
	}
}
