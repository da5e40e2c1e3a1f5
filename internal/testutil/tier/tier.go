// Package tier sorts tests into those of make test and those of make test-slow.
package tier

import "testing"

// Slow leaves a test to make test-slow. It is for a test that starts Apache Kafka
// or several nodes, or that takes more than a few seconds.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("make test-slow runs this")
	}
}
