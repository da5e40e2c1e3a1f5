package console

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

var screenshots = flag.String("screenshots", "", "write a picture of every page, light and dark, wide and narrow, to this `directory`")

const gateway = `listen: 0.0.0.0:8443
timeouts:
  connect: 2s
  request: %s
retries: %d
upstreams:
  - name: checkout
    weight: 80%s`

// furnish gives a cluster what a small site might hold.
func furnish(n node, members []string) {
	for _, key := range strings.Fields("billing/currency billing/rate devices/edge-001 flags/new-checkout gateway/certs/ca gateway/routes/api") {
		n.put("/"+key, "on")
	}
	n.put("/gateway/allowed-origins", "https://shop.example")
	n.put("/gateway/rate-limit", "2500")
	n.put("/gateway/session-key", "\x00\x9f\x12\xfe\x80\x01")
	n.put("/gateway/config.yaml", fmt.Sprintf(gateway, "30s", 2, ""))
	n.put("/gateway/config.yaml", fmt.Sprintf(gateway, "30s", 3, ""))
	n.put("/gateway/config.yaml", fmt.Sprintf(gateway, "10s", 3, "\n  - name: checkout-canary\n    weight: 20"))

	n.pool("device", "poller-1", "poller-2", "poller-3", "poller-4", "poller-5")
	n.call("PUT /v1/pools/device/poller-1", `{"weight":2}`)
	n.declare("device", "edge-%04d", 2400)
	var fleet []string
	for i := range 30 {
		fleet = append(fleet, fmt.Sprintf("shipper-%02d", i))
	}
	n.pool("shard", fleet[:20]...)
	n.declare("shard", "%04d", 1024)
	n.pool("shard", fleet[20:]...)
	n.declare("shard", "x%03d", 256)
	for _, job := range []string{"billing-run", "compactor", "reports"} {
		for _, name := range slices.Backward(members) {
			n.call("PUT /v1/entities/job/"+job+"/candidates/"+name, "")
		}
	}
}

// shoot checks that the page fits its window, and with -screenshots takes its pictures.
func (p *page) shoot(name string) {
	p.t.Helper()
	for _, window := range []struct {
		suffix        string
		width, height int64
	}{{"-narrow", 390, 1200}, {"", 1320, 860}} {
		p.do(chromedp.EmulateViewport(window.width, window.height))
		p.until(name+window.suffix+" to fit", `document.documentElement.scrollWidth <= document.documentElement.clientWidth`)
		if *screenshots == "" {
			continue
		}
		for theme, suffix := range map[string]string{"light": "", "dark": "-dark"} {
			_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
			check(p.t, err)
			p.until("the theme", `scrollTo(0, 0), document.documentElement.style.colorScheme === $[0] && !document.getAnimations().length`, theme)
			check(p.t, os.WriteFile(filepath.Join(*screenshots, name+window.suffix+suffix+".png"), run(p, chromedp.CaptureScreenshot()), 0o644))
		}
	}
}

func TestEveryPageFitsItsWindow(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	findChromium(t)
	config := rig.Config{Nodes: 1, Kafka: kafkatest.Start(t).Addr()}
	if *screenshots != "" {
		config.Nodes = 3
	}
	c := startCluster(t, config)
	n := node{Node: c.Nodes[0], t: t}
	furnish(n, rig.Names(c.Nodes))
	p := browse(t, n.Node, link("cluster"))
	p.see("#feed", "publishing", "revisions of lag")
	p.see("#workers", "poller-1")
	// The plots show writes once there are some. A picture wants half a minute of them.
	plotted := func() bool { return strings.Trim(p.text("#writes figcaption strong"), "0–") != "" }
	began := time.Now()
	wait.For(t, "a write rate", func() error {
		for range rand.N(20) {
			n.put("/devices/edge-001", "up")
		}
		return wait.Equal(plotted() && (*screenshots == "" || time.Since(began) > 30*time.Second), true)
	})
	p.shoot("cluster")

	p.visit(link("config", "key", "/gateway/config.yaml"))
	p.see("#history ins", "canary")
	p.see("#keys", "rate-limit")
	p.shoot("console-config")
	p.edit(fmt.Sprintf(gateway, "20s", 3, ""))
	n.put("/gateway/config.yaml", fmt.Sprintf(gateway, "10s", 5, "\n  - name: checkout-canary\n    weight: 20"))
	p.click("dialog", "Save")
	p.see("dialog", "Nothing was written")
	p.shoot("conflict")
	p.submit("Cancel") // A draft would follow to the next page.

	n.call("PUT /v1/drains/poller-4", "")
	wait.For(t, "the drain", func() error { return wait.Equal(ask[api.Drain](n, "GET /v1/drains/poller-4", "").State, api.Drained) })
	p.visit(link("ownership", "type", "device", "id", "edge-0004"))
	p.see("#entity", "Fencing token")
	p.see("#entities", "edge-0000")
	p.see("#spread", "drained", "least-loaded")
	p.see("#moves", "poller-4 →")
	p.shoot("console")
	p.click("#spread", "Drain poller-2")
	p.see("#plan", "would move")
	p.shoot("preview")
	p.visit(link("ownership", "type", "shard"))
	p.see("#spread", "shipper-00")
	p.shoot("many-owners")

	if config.Nodes == 1 {
		return
	}
	c.Nodes[2].Kill()
	p.visit(link("ownership", "type", "job"))
	p.see("#spread "+named("n3"), "unreachable")
	p.shoot("failover")
	p.visit(link("cluster"))
	p.see("#members "+named("n3"), "unreachable")
	p.shoot("degraded")
	n.Kill()
	p.see(".banner", "Connection lost")
	p.shoot("lost")
}
