// Package released builds the last release from the repository's history, for
// the tests that run it beside today's code.
package released

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Commit is the last release.
const Commit = "1bbdcb9"

// Format is the newest format that it reads.
const Format = 1

// T is the part of [testing.TB] that a build needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Source returns a directory that holds the release's files. Do not change them.
// It skips the test in a copy of the repository that lacks the history.
func Source(t T) string {
	t.Helper()
	if !InHistory() {
		t.Skipf("this copy of the repository lacks the released commit %s", Commit)
	}
	dir, err := build()
	if err != nil {
		t.Fatalf("build the released commit %s: %v", Commit, err)
	}
	return dir
}

// Tenure returns the path of the release's binary.
func Tenure(t T) string {
	t.Helper()
	return filepath.Join(Source(t), "bin", "tenure")
}

// InHistory says whether the release can be built here.
func InHistory() bool { return exec.Command("git", "cat-file", "-e", Commit+"^{commit}").Run() == nil }

// build keeps its result in the user's cache, where it appears whole or not at all.
var build = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "tenure-released-"+Commit)
	if exists(dir) {
		return dir, nil
	}
	draft, err := os.MkdirTemp(cache, "tenure-draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	const script = `git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2" && go build -C "$2" -buildvcs=false -o bin/tenure ./cmd/tenure`
	if out, err := exec.Command("sh", "-c", script, "sh", Commit, draft).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	if err := os.Rename(draft, dir); err != nil && !exists(dir) { // Another process may have been quicker.
		return "", err
	}
	return dir, nil
})

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
