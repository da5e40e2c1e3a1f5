package console

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestThePageFollowsWhenAnOwnerIsKilled(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := startCluster(t, rig.Config{})
	n := node{Node: c.Nodes[0], t: t}
	for _, name := range []string{"n3", "n2", "n1"} {
		n.call("PUT /v1/entities/device/dev1/candidates/"+name, "")
	}
	var first api.Entity
	wait.For(t, "an owner", func() error {
		first = n.entity("device", "dev1")
		return wait.Equal(first.State, api.Owned)
	})
	victim := c.Node(first.Owner)
	n.Node = c.Except(victim)[0]
	p := browse(t, n.Node, link("ownership", "type", "device", "id", "dev1"))
	p.see("#moves", "→ "+victim.Name)

	victim.Kill()
	p.see("#moves", victim.Name+" → ", "unreachable")
	p.see("#spread "+named(victim.Name), "unreachable")
	p.seeExactly("#spread "+named(victim.Name)+" .owned", "0")
	p.see("#entity "+named(victim.Name), "unreachable")
	wait.For(t, "the next owner's token", func() error {
		next := n.entity("device", "dev1")
		return wait.Equal(p.text("#entity "+named(next.Owner)+" .badge")+" "+p.text("#fencing-token"), fmt.Sprint("owner ", next.FencingToken))
	})

	p.click("nav", "Cluster")
	p.see("#members "+named(victim.Name), "unreachable")
	p.see("#members "+named(n.Name), "alive")
	wait.For(t, "the leader's badge", func() error { return wait.Equal(p.text("#members "+named(c.Leader().Name)+" .lead"), "leader") })
	wait.For(t, "the removal", func() error {
		_, err := n.Do("DELETE", "/v1/members/"+victim.Name, "")
		if err != nil && p.text("#members "+named(victim.Name)+" .badge") != "removed" {
			return err
		}
		return nil
	})
	p.see("#members "+named(victim.Name), "removed")

	// What is left of the quorum goes too.
	c.Except(victim, n.Node)[0].Kill()
	p.see("#connection", "no leader")
	p.see(".banner", "may be behind")
	p.click("nav", "Ownership")
	p.see("#entities", "dev1")
}

func TestMovesArePreviewedAndThenMade(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.pool("shard", "a")
	n.declare("shard", "s%02d", 12)
	n.pool("shard", "b", "c")
	p := browse(t, n.Node, link("ownership"))
	loads := func(want string) {
		t.Helper()
		p.seeExactly("#spread .owned", want)
	}
	loads("12\n0\n0")

	p.click("#spread", "Rebalance")
	p.see("#plan", "8 entities would move")
	p.seeExactly("dialog .gains li", "a −8\nb +4\nc +4")
	p.submit("Cancel")
	if progress := ask[api.Rebalance](n, "GET /v1/rebalance?type=shard", ""); progress.Running || progress.Moved > 0 {
		t.Fatalf("the preview began a rebalance: %+v", progress)
	}
	p.click("#spread", "Rebalance")
	p.submit("Rebalance")
	loads("4\n4\n4")
	p.see("#moves", "a → b", "rebalanced")

	p.click("#spread", "Drain c")
	p.see("#plan", "4 entities would move")
	p.submit("Drain")
	loads("6\n6\n0")
	p.see("#spread "+named("c"), "drained")

	id := ask[api.EntityList](n, "GET /v1/entities?owner=a", "").Entities[0].ID
	p.click("#spread", "a")
	p.seeExactly("#entities td:nth-child(3)", "a\na\na\na\na\na")
	p.click("#entities", id)
	p.click("#entity", "Transfer to c")
	p.see("dialog", "cannot take")
	p.submit("Cancel")
	p.click("#spread", "Undrain c")
	p.submit("Undrain")
	p.click("#entity", "Transfer to c")
	p.seeExactly("dialog td", "shard/"+id+"\na\nc")
	p.submit("Transfer")
	loads("5\n6\n1")
	p.see("#entity "+named("c"), "owner")
	p.seeExactly("#fencing-token", strconv.FormatUint(n.entity("shard", id).FencingToken, 10))

	p.click("nav", "Cluster")
	p.seeExactly("#workers "+named("b")+" td", "b\nalive\n1m0s\n6")
}
