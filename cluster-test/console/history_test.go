package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
)

func TestKeysAndTheirPastAreFound(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startGuardedNode(t)
	p := browse(t, n.Node, link("config"))
	p.signIn(adminToken)
	p.see("#keys", "No keys")

	p.step("a search looks inside keys", n, func(p *page, n node) {
		n.put("/site/device/dev-1", "found")
		n.put("/site/device/dev-2", "")
		for _, text := range []string{"device/dev-1", " DEV-1 "} {
			p.visit(link("config"))
			p.seeNo("#matches")
			p.fill("#prefix", text)
			p.seeExactly("#matches .entry", "/site/device/dev-1")
		}
		p.shoot("search")
		p.click("#matches", "/site/device/dev-1")
		p.seeExactly("#key .value", "found")
		p.fill("#prefix", " /site/device/dev-2 ")
		p.seeExactly("#keys .entry", "dev-2")
	})

	p.step("a key low in a list opens in sight, and is found after its deletion", n, func(p *page, n node) {
		n.putAll("/many/k%02d", 51)
		p.visit(link("config", "prefix", "/many/"))
		p.click("#keys", "k49")
		p.see("#key", "/many/k49")
		p.inSight("#pane-title")

		p.click("#keys", "Next")
		p.click("#keys", "k50")
		p.see("#key", "/many/k50")
		p.click("#key", "Delete")
		p.submit("Delete")
		p.seeExactly("#keys .empty", "Nothing is left on this page. Go back for the rest.")

		p.visit(link("config", "prefix", "/many/"))
		p.seeNo("#key")
		p.click("#keys", "Deleted keys")
		p.seeExactly("#folder .changed a", "/many/k50")
		p.click("#folder", "/many/k50")
		p.until("a way back", `[...document.querySelectorAll("#history button")].some(e => (e.click(), true))`)
		p.submit("Roll back")
		n.wantValue("/many/k50", "v")

		p.click("#keys", "History")
		p.see("#folder", "/many/k47", "This revision has more keys")
		p.click("#folder", "Next")
		p.seeExactly("#folder .changed a", "/many/k48\n/many/k49\n/many/k50")
	})

	p.step("a prefix is rolled back after a preview", n, func(p *page, n node) {
		const message = "<i>raise</i> the limit, 100% né"
		n.put("/shop/limit", "10")
		n.put("/shop/old", "keep me")
		deployer := n
		deployer.token = ask[api.CreatedToken](n, "POST /v1/tokens", `{"name":"deployer","write":["/shop/"]}`).Secret
		deployer.call("POST /v1/txn", `{"then":[{"op":"put","key":"/shop/limit","value":"9000"},{"op":"put","key":"/shop/new","value":"n"},{"op":"delete","key":"/shop/old"}]}`,
			api.HeaderMessage+": "+url.PathEscape(message))
		bad := ask[api.History](n, "GET /v1/history?prefix=/shop/", "").Events[0].Revision
		p.visit(link("config", "prefix", "/shop/"))
		p.click("#keys", "History")
		p.see("#folder .rows > :first-child", "by deployer", message, "written/shop/limit", "created/shop/new", "deleted/shop/old")
		p.seeNo("main i")
		p.shoot("history")

		p.click("#folder", fmt.Sprint("Undo from revision ", bad))
		p.see("#plan", "3 keys would change")
		p.seeExactly("dialog del", "9000\nn")
		p.seeExactly("dialog ins", "10\nkeep me")
		p.shoot("rollback")
		n.put("/shop/limit", "9001")
		p.seeExactly("dialog del", "9001\nn")
		p.fill("#message", "undo: 100% né")
		p.submit("Roll back")
		n.wantValue("/shop/limit", "10")
		n.wantValue("/shop/old", "keep me")
		p.see("#folder .rows > :first-child", "by admin", "undo: 100% né", "deleted/shop/new")
	})

	p.step("a secret is masked until it is asked for", n, func(p *page, n node) {
		n.call("PUT /v1/rules?prefix=/vault/", `{"secret":true}`)
		n.put("/vault/password", "hunter1")
		second := n.put("/vault/password", "hunter2")
		masked := func(within string) {
			p.t.Helper()
			p.see(within, "<secret>")
			p.until("no value to be on the page", `!document.body.textContent.includes("hunter") && !document.querySelector("textarea")`)
		}
		p.visit(link("config", "prefix", "/vault/", "view", "history"))
		p.click("#folder", fmt.Sprint("Undo from revision ", second))
		masked("dialog")
		p.submit("Cancel")
		p.click("#keys", "password")
		masked("#key")
		masked("#history")
		p.shoot("secret")
		p.click("#key", "Edit")
		masked("dialog")
		p.click("dialog", "Show /vault/password")
		p.seeDraft("hunter2")
		p.seeExactly("#history del", "hunter1")
	})

	p.step("the oldest change kept is not shown as a creation", n, func(p *page, n node) {
		n.call("PATCH /v1/settings", `{"history_bytes":65536}`)
		for i := range 12 {
			n.put("/worn", fmt.Sprint(i, strings.Repeat("x", 16<<10)))
		}
		kept := ask[api.History](n, "GET /v1/history?key=/worn", "").Events
		if len(kept) == 12 {
			p.t.Fatal("the history has lost nothing")
		}
		oldest := kept[len(kept)-1].Revision
		p.visit(link("config", "key", "/worn", "before", fmt.Sprint(oldest+1)))
		p.see("#history", "The value that this replaced is no longer on record")
		p.seeNo("#history :is(ins, .diff)")
	})
}
