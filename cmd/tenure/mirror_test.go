package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tenure/tenure/cmd/tenure/internal/sidecar"
	"github.com/tenure/tenure/internal/testutil/feedtest"
	"github.com/tenure/tenure/internal/testutil/wait"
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

func (f feedCommand) start(args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error)
	go func() { done <- f.run(ctx, args...) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			f.t.Errorf("the command ended with %v", err)
		}
	})
	f.t.Cleanup(stop)
	return stop
}

func (f feedCommand) read(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

func (f feedCommand) await(file, want string) {
	f.t.Helper()
	wait.For(f.t, fmt.Sprintf("%s to hold %q", file, want), func() error {
		if got := f.read(file); !strings.Contains(got, want) {
			return fmt.Errorf("it holds %q; stderr:\n%s", got, f.read("stderr"))
		}
		return nil
	})
}

// awaitStatus waits until status.json has these revisions, and an error with the text, or none.
func (f feedCommand) awaitStatus(revision, applied uint64, text string) {
	f.t.Helper()
	wait.For(f.t, fmt.Sprintf("revision %d, %d applied, and the error %q", revision, applied, text), func() error {
		var got sidecar.Status
		err := json.Unmarshal([]byte(f.read("status.json")), &got)
		if got.Revision != revision || got.AppliedRevision != applied || !strings.Contains(got.Error, text) || (text == "" && got.Error != "") {
			return fmt.Errorf("the status is %+v", got)
		}
		return err
	})
}

func (f feedCommand) publish(changes ...string) {
	f.Write(changes...)
	f.Checkpoint()
}

func (f feedCommand) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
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

func TestMirrorStatusTellsWhatTheGatewayHas(t *testing.T) {
	f := newFeedCommand(t)
	f.publish("/r/a=good")
	f.start("mirror", "--prefix", "/r/", "--out", "out.json", "--status-file", "status.json", "--exec", `! grep -q bad out.json`)
	f.awaitStatus(1, 1, "")
	f.publish("/elsewhere=1")
	f.awaitStatus(2, 2, "")
	f.publish("/r/a=bad")
	f.await("status.json", "the --exec command failed")
	if status := f.read("status.json"); !regexp.MustCompile(`"revision":3,.*"applied_revision":[12],`).MatchString(status) {
		t.Errorf("while the reload fails, the status is %s", status)
	}
	f.publish("/r/a=better")
	f.awaitStatus(4, 4, "")
}

func TestMirrorKeepsTheLastViewThatPassed(t *testing.T) {
	for name, cache := range map[string][]string{"in the file": nil, "beside the cache": {"--cache", "cache"}} {
		t.Run(name, func(t *testing.T) {
			f := newFeedCommand(t)
			args := append([]string{
				"mirror", "--out", "out.json", "--status-file", "status.json", "--exec", `cat out.json >> seen`,
				"--check", `! grep -q bad "$TENURE_MIRROR_FILE" || { echo "no such upstream"; exit 3; }`,
			}, cache...)
			const refused = "the --check command failed: exit status 3: no such upstream"
			f.publish("/a=bad")
			stop := f.start(args...)
			f.awaitStatus(1, 0, refused)
			if _, err := os.Stat("out.json"); err == nil {
				t.Fatal("a file was written before any view had passed")
			}
			f.publish("/a=good")
			f.awaitStatus(2, 2, "")
			good := f.read("out.json")
			f.publish("/a=bad", "/b=1")
			f.awaitStatus(3, 2, "revision 3 is not shown: "+refused)

			stop()
			f.must(os.Remove("status.json"))
			if cache != nil {
				f.must(os.Remove("out.json"))
			}
			f.start(args...)
			f.await("out.json", good)
			f.awaitStatus(3, 0, refused)
			f.must(os.Remove("out.json"))
			f.await("out.json", good)

			f.publish("/a=mended")
			f.awaitStatus(4, 4, "")
			if f.await("out.json", `"/b"`); strings.Contains(f.read("seen"), "bad") {
				t.Errorf("the gateway was shown a refused view:\n%s", f.read("seen"))
			}
		})
	}
}

func TestMirrorDoesNotTrustTheRevisionOfAnEarlierRun(t *testing.T) {
	f := newFeedCommand(t)
	f.must(os.WriteFile("out.json", []byte(`{"revision":27,"items":[{"key":"/a","value":"of another cluster"}]}`), 0o600))
	f.publish("/a=bad")
	f.start("mirror", "--out", "out.json", "--status-file", "status.json", "--check", `! grep -q bad "$TENURE_MIRROR_FILE"`)
	f.await("stderr", "msg=updated")
	f.publish("/b=1") // The status of this revision is written after the old view was shown.
	f.awaitStatus(2, 0, "revision 2 is not shown")
	f.publish("/a=good")
	f.awaitStatus(3, 3, "")
}

func TestMirrorTakesSeveralPrefixesOrRenamesOne(t *testing.T) {
	f := newFeedCommand(t)
	f.publish("/a,b/1=x", "/c/1=y", "/d/1=z")
	stop := f.start("mirror", "--prefix", "/a,b/", "--prefix", "c/", "--out", "out.json")
	f.await("out.json", `[{"key":"/a,b/1","value":"x","revision":1},{"key":"/c/1","value":"y","revision":1}]`)
	stop()
	f.start("mirror", "--prefix", "/d/", "--as", "/routes/", "--out", "out.json")
	f.await("out.json", `[{"key":"/routes/1","value":"z","revision":1}]`)
}

func TestMirrorWritesTheFileAgainOnSIGHUP(t *testing.T) {
	f := newFeedCommand(t)
	f.publish("/a=1")
	f.start("mirror", "--out", "out.json", "--exec", "printf x >> runs")
	f.await("stderr", "msg=updated")
	want := f.read("out.json")
	f.must(os.WriteFile("out.json", []byte("spoilt"), 0o600))
	f.must(syscall.Kill(os.Getpid(), syscall.SIGHUP))
	f.await("runs", "xx")
	f.must(wait.Equal(f.read("out.json"), want))
}

func TestMirrorFileKeepsItsOwnerAndComesBack(t *testing.T) {
	f := newFeedCommand(t)
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	f.must(errors.Join(os.WriteFile("out.json", nil, 0o600), os.Chown("out.json", uid, gid), os.Chmod("out.json", 0o660)))
	expect := func(mode os.FileMode) {
		t.Helper()
		f.await("out.json", `"items"`)
		info, err := os.Stat("out.json")
		f.must(err)
		owner := info.Sys().(*syscall.Stat_t)
		f.must(wait.Equal(fmt.Sprint(owner.Uid, owner.Gid, info.Mode()), fmt.Sprint(uid, gid, mode)))
	}
	stop := f.start("mirror", "--out", "out.json")
	expect(0o660)
	f.must(os.Remove("out.json"))
	expect(0o660)
	stop()
	f.must(os.Truncate("out.json", 0))
	f.start("mirror", "--out", "out.json", "--out-mode", "0640")
	expect(0o640)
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
		"add --cache or --out":   {"--etcd-addr", "127.0.0.1:0", "--check", "true", "--kafka-only"},
		"is named twice":         {"--out", "a", "--cache", "./a"},
		"must be positive":       {"--out", "a", "--exec-timeout", "0s"},
		"write missing/out.json": {"--out", filepath.Join("missing", "out.json")},
		"permissions in octal":   {"--out", "a", "--out-mode", "rw"},
		"only one prefix":        {"--out", "a", "--prefix", "/a/", "--prefix", "/b/", "--as", "/c/"},
		"end both with a slash":  {"--out", "a", "--prefix", "/a/", "--as", "/c"},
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
