package console

import (
	"path/filepath"
	"testing"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
)

func TestARolloutIsFollowedAndKafkasOutageIsNotAnEmptyList(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	findChromium(t)
	broker := kafkatest.Start(t)
	c := startCluster(t, rig.Config{Nodes: 1, Kafka: broker.Addr()})
	n := node{Node: c.Nodes[0], t: t}
	n.put("/edge/limit", "10")
	p := browse(t, n.Node, link("gateways"))
	p.see("#gateways", "No gateway has reported")

	mirror := func(name, prefix, check string) *rig.Process {
		return c.Spawn(name, c.CLI("mirror", "--kafka-brokers", c.Brokers, "--name", name, "--prefix", prefix,
			"--out", filepath.Join(t.TempDir(), "view.json"), "--check", check)...)
	}
	mirror("edge-1", "/edge/", "true")
	mirror("edge-2", "/edge/", `! grep -q 9000 "$TENURE_MIRROR_FILE" || { echo '<b>limit</b> is too high' >&2; exit 1; }`)
	slow := mirror("edge-3", "/edge/", "true")
	mirror("billing-1", "/billing/", "true")
	p.see(".rollout", "4 of 4")

	slow.Kill()
	n.put("/edge/limit", "9000")
	p.see("#gateways "+named("edge-2"), "failed", "<b>limit</b> is too high")
	p.see("#gateways "+named("edge-3"), "behind")
	p.see(".rollout", "2 of 4", "1 behind", "1 failed")
	p.seeNo("main b")
	p.shoot("console-gateways")
	p.fill("#prefix", "/edge/")
	p.see(".rollout", "1 of 3")
	p.click(".rollout", "1 behind")
	p.seeExactly("#gateways td:first-child", "edge-3")
	p.click("#gateways", "Forget edge-3")
	p.submit("Forget")
	p.see(".rollout", "1 of 2")

	broker.Kill()
	p.visit(link("gateways"))
	p.see("#gateways .notice", "Kafka")
	p.seeNo("#gateways :is(.rollout, table, .empty)")
	p.visit(link("config", "key", "/edge/limit"))
	p.edit("20")
	p.submit("Save")
	p.click("nav", "Cluster")
	p.until("the feed's fault", `document.querySelector("#feed .notice") && document.querySelector("#feed .badge").textContent !== "publishing"`)
	p.shoot("kafka-down")
	p.click("nav", "Gateways")
	p.see("main", "Changes may not reach the gateways")
	p.see("#gateways .notice", "Kafka")
	p.shoot("gateways-kafka-down")

	check(t, broker.Restart())
	p.see(".rollout", "3 of 3")
	p.seeNo("main .notice")
}
