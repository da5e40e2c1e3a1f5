package replica

import (
	"testing"
)

func TestEntriesSurviveARestartOfEveryNodeAtNewAddresses(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.write("a")
	c.stop(c.write("b"))
	c.write("c")
	for _, n := range c.nodes {
		c.stop(n)
	}
	c.start(c.nodes...)
	c.wantEntries("a", "b", "c")
}
