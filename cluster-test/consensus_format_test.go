package clustertest

import (
	"testing"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func formatOf(n *rig.Node, want uint32) error {
	status, err := n.Status()
	if err != nil {
		return err
	}
	return wait.Equal(status.Format, want)
}

func TestANewClusterStartsAtTheNewFormatAndRefusesAnOldNode(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	for _, n := range o.Nodes {
		check(t, formatOf(n, 2))
	}
	old := o.Add()
	old.Program = []string{released.Tenure(t), "serve"}
	old.Start()
	o.wantLastWords(old, "the cluster writes format 2, and this node reads only up to 1; upgrade it")
}

func TestTheFormatWaitsForEveryMemberEvenOneThatIsDown(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	oldProgram := []string{released.Tenure(t), "serve"}
	c := rig.New(t, rig.Config{})
	n1, n2, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	newProgram := last.Program
	last.Program = oldProgram
	c.StartAll()
	o := observer{Cluster: c, t: t}
	// A write through each node is read through each other, whichever version leads.
	wantFormat1 := func(value string) {
		t.Helper()
		for _, writer := range o.Running() {
			o.must(writer, "PUT", "/v1/kv/k", value+writer.Name)
			for _, reader := range o.Running() {
				check(t, wait.Equal(string(o.must(reader, "GET", "/v1/kv/k", "").Body), value+writer.Name))
			}
		}
		check(t, formatOf(n2, 1))
	}
	restart := func(n *rig.Node, program []string) {
		if n.Running() {
			n.Stop()
		}
		n.Program = program
		n.Start()
		n.WaitReady()
	}
	wantFormat1("an old founder")

	last.Stop()
	restart(n1, newProgram)
	wantFormat1("an old member is down")

	restart(n1, oldProgram)
	restart(last, newProgram)
	wantFormat1("another has gone back")

	restart(n1, newProgram)
	for _, n := range o.Nodes {
		wait.For(t, "format 2", func() error { return formatOf(n, 2) })
	}
	n1.Stop()
	n1.Program = oldProgram
	n1.Start()
	o.wantLastWords(n1, "upgrade")
	restart(n1, newProgram)
}
