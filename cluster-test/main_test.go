package clustertest

import (
	"flag"
	"os"
	"testing"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/released"
)

// sharedKafka serves every test that leaves its broker alone.
var sharedKafka kafkatest.Shared

func TestMain(m *testing.M) {
	// A linker that runs beside a cluster can stall its disk for longer than a lease.
	flag.Parse()
	built := rig.Run("build", func(t rig.T) {
		rig.Tenure(t)
		if !testing.Short() {
			rig.Build(t, contenderProgram)
			rig.Build(t, gatewayProgram)
			if released.InHistory() {
				released.Tenure(t)
			}
		}
	})
	if !built {
		os.Exit(1)
	}
	defer sharedKafka.Close()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
