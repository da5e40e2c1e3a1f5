package console

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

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
	p.see("#entity "+named("c"), "drained")
	p.seeNo("#entity " + named("c") + " button")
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

func TestWhatIsUnownedOrStuckIsEasyToFind(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.pool("device", "a")
	n.declare("device", "dev-%d", 3)
	p := browse(t, n.Node, link("ownership"))

	p.step("an entity is found as it is printed", n, func(p *page, _ node) {
		for _, text := range []string{"device/dev-1", " dev-1 ", "EV-1"} {
			p.visit(link("ownership", "type", "device"))
			p.seeExactly("#entities td:first-child", "dev-0\ndev-1\ndev-2")
			p.fill("#find", text)
			p.seeExactly("#entities td:first-child", "dev-1")
		}
		p.visit(link("ownership", "type", "other", "find", "device/dev-1"))
		p.click("#entities", "Look in the type device")
		p.seeExactly("#entities td:first-child", "dev-1")
	})

	p.step("moves outlast other revisions", n, func(p *page, n node) {
		n.passRevisions(3)
		p.visit(link("ownership", "type", "device"))
		p.seeExactly("#moves a", "dev-2\ndev-1\ndev-0")
	})

	p.step("unowned entities are marked, with their cause", n, func(p *page, n node) {
		p.seeNo("header .mark")
		n.call("PUT /v1/policies/job", `{"delay":"10m"}`)
		n.call("PUT /v1/entities/job/waiting/candidates/a", "")
		n.declare("lonely", "l%d", 2)
		p.inSight("header nav a:has(.mark)")
		p.click("nav", "Cluster")
		p.seeExactly("#unowned li", "job1 of 1unowned\nlonely2 of 2unowned")
		p.click("#unowned", "job")
		p.seeExactly(".types .badge", "1 unowned\n2 unowned")
		p.see("#entities tbody", "waiting", "candidates may gather")
		p.visit(link("ownership", "type", "lonely"))
		p.see("#entities tbody", "it has no candidates")
		p.shoot("unowned")
	})

	p.step("a stuck drain says what is stuck", n, func(p *page, n node) {
		n.pool("unused", "idle")
		n.pool("device", "b")
		n.call("PUT /v1/pools/device/b", `{"capacity":1}`)
		n.call("DELETE /v1/pools/unused/idle", "")
		n.call("PUT /v1/drains/idle", "")
		n.call("PUT /v1/drains/a", "")
		p.click("nav", "Cluster")
		p.see("#drains "+named("a"), "stuck", "1 moved", "device/dev-1, device/dev-2", "b is at capacity")
		p.see("#drains "+named("idle"), "drained")
		p.shoot("stuck")
		p.click("#drains", "device/dev-1")
		p.see("#entity "+named("b"), "at capacity")
		p.seeNo("#entity li button")
		p.click("#drains", "Undrain idle")
		p.submit("Undrain")
		p.seeNo("#drains " + named("idle"))
	})

	p.step("a preview is what is confirmed", n, func(p *page, n node) {
		n.pool("shard", "x")
		n.declare("shard", "s%d", 2)
		n.pool("shard", "y")
		p.visit(link("ownership", "type", "shard"))
		p.click("#spread", "Drain x")
		p.see("#plan", "2 entities would move")
		n.call("DELETE /v1/entities/shard/s0", "")
		p.see("dialog", "1 entity would move", "The plan has changed")

		// The plan changes with the click, before any refresh can show it.
		eval[bool](p, `(() => {
			const request = new XMLHttpRequest();
			request.open("DELETE", "/v1/entities/shard/s1", false);
			request.send();
			return document.querySelector("dialog [type=submit]").click(), true;
		})()`)
		p.see("dialog", "Nothing was done", "Nothing would move")
		if _, err := n.Do("GET", "/v1/drains/x", ""); !errors.Is(err, api.ErrNotFound) {
			p.t.Fatalf("the drain began: %v", err)
		}
		p.submit("Drain")
		p.see("#drains "+named("x"), "drained")
	})
}

func TestTheClusterPageIsTrueInAnOutage(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	c := startCluster(t, rig.Config{})
	n := node{Node: c.Nodes[0], t: t}
	const thousands = 3
	n.passRevisions(thousands)
	p := browse(t, n.Node, link("cluster"))
	p.see("#members", "3 of 3 voters alive")
	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	p.see("#members", "1 of 3 voters alive")
	p.see("#connection", "no leader")
	p.shoot("no-quorum")

	// A node that starts replays its log, which is no write.
	n.Kill()
	n.Start()
	p.see(".figures", "not loaded")
	p.do(chromedp.Reload())
	p.see(".figures", "not loaded")
	p.shoot("loading")
	c.StartAll()
	p.see("#members", "3 of 3 voters alive")
	p.seeExactly("#writes figcaption strong", "0")
	label := eval[string](p, `document.querySelector("#writes svg").ariaLabel`)
	var peak int
	_, err := fmt.Sscanf(strings.ReplaceAll(label, ",", ""), "At most %d", &peak)
	if err != nil || peak > 100 {
		t.Errorf("after a replay of %d thousand revisions, the plot says %q", thousands, label)
	}
}
