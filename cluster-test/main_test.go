package clustertest

import (
	"testing"

	"github.com/tenure/tenure/internal/kafkatest"
)

// sharedKafka serves every test that leaves its broker alone.
var sharedKafka kafkatest.Shared

func TestMain(m *testing.M) {
	defer sharedKafka.Close()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
