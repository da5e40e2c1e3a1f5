package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestALostConnectionIsShownAndRegained(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.put("/k", "before")
	p := browse(t, n.Node, link("config", "key", "/k"))
	p.seeExactly("#key .value", "before")
	for i, outage := range []struct{ begin, end func() }{{n.Freeze, n.Thaw}, {n.Kill, n.Start}} {
		outage.begin()
		p.see(".banner", "Connection lost")
		p.see("#connection", "disconnected")
		outage.end()
		n.WaitReady()
		n.put("/k", fmt.Sprint("after ", i))
		p.seeExactly("#key .value", fmt.Sprint("after ", i))
		p.see("#connection", "live")
		p.seeNo(".banner .notice")
	}
}

func TestAHiddenTabLetsGoAndRecoversFromCompaction(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.pool("shard", "w")
	n.declare("shard", "early-%d", 1)
	p := browse(t, n.Node, link("ownership"))
	p.see("#moves", "early-0")
	p.click("nav", "Config")
	wait.For(t, "a watch", func() error { return wait.Equal(p.traffic.seen().openWatches, 1) })
	const setHidden = `Object.defineProperty(document, "hidden", {value: $[0] === "hidden", configurable: true}), document.dispatchEvent(new Event("visibilitychange"))`
	eval[bool](p, setHidden, "hidden")
	wait.For(t, "the watch to end", func() error { return wait.Equal(p.traffic.seen().openWatches, 0) })

	n.call("PATCH /v1/settings", `{"change_log_bytes":1024,"change_log_max_bytes":1024}`)
	n.declare("shard", "missed-%d", 20)
	n.put("/filler", strings.Repeat("x", 2048))
	n.put("/filler", "")
	eval[bool](p, setHidden, "shown")
	p.see("#keys", "filler")
	p.click("nav", "Ownership")
	p.see("#moves", "no longer on record")
	p.see("#entities", "missed-0")
	n.declare("shard", "new-%d", 1)
	p.see("#moves", "new-0")
}

func (p *page) signIn(token string) {
	p.t.Helper()
	p.fill("#token", token)
	p.press(kb.Enter)
}

func TestATokenIsAskedForAndLimitsThePage(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startGuardedNode(t)
	n.put("/billing/rate", "3")
	n.put("/shared/region", "eu")
	n.pool("invoice", "w")
	n.declare("invoice", "i%d", 1)
	n.declare("secret", "s%d", 1)
	secret := ask[api.CreatedToken](n, "POST /v1/tokens", `{"name":"billing","write":["/billing/"],"read":["/shared/"],"read_types":["invoice"]}`).Secret

	p := browse(t, n.Node, link("config"))
	p.signIn("a guess")
	p.see(".sign-in", "The API token is wrong")
	p.shoot("sign-in")
	p.signIn(secret)
	p.see("#keys", "may not list", "/billing/", "/shared/")
	p.shoot("scoped")
	p.do(chromedp.Reload())
	p.click("#keys", "/billing/")
	p.click("#keys", "rate")
	p.edit("4")
	p.submit("Save")
	p.see("#history", "by billing")
	p.visit(link("config", "key", "/shared/region"))
	p.see("#key", "eu", "may only read")
	p.seeNo("#key button")

	p.click("nav", "Ownership")
	p.seeExactly(".types a", "invoice1")
	p.see("#moves", "i0")
	p.see("#spread", "may only read", "100%")
	p.seeNo("#spread button")

	n.call("DELETE /v1/tokens/billing", "")
	p.see(".sign-in", "revoked")
	p.signIn(adminToken)
	p.seeExactly(".types a", "invoice1\nsecret11 unowned")
	p.until("the token to be in the session alone", `sessionStorage.length === 1 && localStorage.length === 0 && !document.cookie`)
	p.click("header", "Sign out")
	p.see(".sign-in", "needs an API token")
	p.until("the token to be forgotten", `sessionStorage.length === 0`)
	for _, url := range p.traffic.seen().urls {
		if strings.Contains(url, secret) || strings.Contains(url, adminToken) {
			t.Errorf("a token is in the URL %s", url)
		}
	}
}
