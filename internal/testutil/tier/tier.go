// Package tier sorts tests into those of make test and those of make test-slow.
package tier

import (
	"runtime"
	"strings"
	"testing"
)

// Slow leaves a test to make test-slow. It is for a test that starts Apache Kafka
// or several nodes, or that takes more than a few seconds.
//
// Call it from the test, or from a helper in the package's test files: that is
// where make test-slow looks for it. A test that calls it in a subtest runs in both tiers.
func Slow(t testing.TB) {
	t.Helper()
	skipIfQuick(t)
}

// Alone is Slow for a test that measures time or memory. make test-slow runs these
// last, one at a time, and without the race detector, which multiplies both.
func Alone(t testing.TB) {
	t.Helper()
	skipIfQuick(t)
}

func skipIfQuick(t testing.TB) {
	t.Helper()
	if _, file, _, _ := runtime.Caller(2); !strings.HasSuffix(file, "_test.go") {
		t.Fatalf("%s chooses a tier, but is no test file, so make test-slow would leave this test out", file)
	}
	if testing.Short() {
		t.Skip("make test-slow runs this")
	}
}
