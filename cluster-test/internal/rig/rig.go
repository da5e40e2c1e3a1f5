// Package rig runs clusters of real tenure processes on loopback, and watches
// them from outside: over HTTP, through the command line, and from Kafka.
//
// Whatever goes wrong with the rig, and any wait that runs out of [wait.Patience],
// fails the [T] that it was given. So does a process that panics, reports a data
// race, or exits unbidden. The processes die with the test, and their files are
// kept only if it failed.
//
// Of the product the package imports only api.
package rig

import (
	"os"
	"regexp"

	"github.com/tenure/tenure/internal/testutil/freeport"
)

// T is the part of [testing.TB] that the rig needs. A program that is not a
// test gets one from [Run].
type T interface {
	Name() string
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

var unfitForPaths = regexp.MustCompile(`[^\w-]+`)

// TempDir returns a new directory, which is removed unless t fails.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "tenure-"+unfitForPaths.ReplaceAllString(t.Name(), "_")+"-")
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("logs and data are kept in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Errorf("%v", err)
		}
	})
	return dir
}

// Addr returns a loopback address that nothing else takes, for TCP or UDP, until t ends.
func Addr(t T) string {
	t.Helper()
	port, err := freeport.Reserve()
	check(t, err)
	t.Cleanup(port.Release)
	return port.Addr()
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
