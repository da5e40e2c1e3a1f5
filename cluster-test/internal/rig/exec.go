package rig

import (
	"os"
	"os/exec"
	"strings"

	"github.com/tenure/tenure/internal/child"
)

// Result is what a command did.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Exec runs a command to its end.
func Exec(t T, stdin string, argv ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := command(argv, nil)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	life, err := child.Start(cmd)
	check(t, err)
	status := exitStatus(t, cmd.String(), life)
	checkForCrash(t, cmd.String(), stderr.String())
	return Result{stdout.String(), stderr.String(), status}
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t T, stdin string, argv ...string) string {
	t.Helper()
	result := Exec(t, stdin, argv...)
	if result.Status != 0 {
		t.Fatalf("%q exited with status %d:\n%s", argv, result.Status, result.Stderr)
	}
	return result.Stdout
}

// Need skips the test on a machine that lacks one of the programs. Under
// CI=true it fails it instead.
func Need(t T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacks(t, err)
		}
	}
}

// Lacks skips a test for which this machine lacks something. With CI=true it fails it.
func Lacks(t T, reason error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%v", reason)
	}
	t.Skipf("%v", reason)
}
