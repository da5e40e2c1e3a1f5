package console

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func (p *page) seeDraft(text string) {
	p.t.Helper()
	p.until("the draft "+text, `document.querySelector("dialog[open] textarea")?.value === $[0]`, text)
}

// numbered returns so many lines, with some of them replaced.
func numbered(count int, replaced map[int]string) string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = cmp.Or(replaced[i+1], fmt.Sprint("line ", i+1))
	}
	return strings.Join(lines, "\n")
}

func TestNoWorkIsLost(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startGuardedNode(t)
	p := browse(t, n.Node, link("config"))
	p.signIn(adminToken)
	p.see("#keys", "No keys")

	p.step("a draft outlasts its token", n, func(p *page, n node) {
		n.put("/app/rate", "first")
		for i, saving := range []bool{false, true} {
			name, draft := fmt.Sprint("app", i), fmt.Sprint("<b>draft</b> ", i)
			p.click("header", "Sign out")
			p.signIn(ask[api.CreatedToken](n, "POST /v1/tokens", `{"name":"`+name+`","write":["/app/"]}`).Secret)
			p.visit(link("config", "key", "/app/rate"))
			p.edit(draft)
			// The page can learn of the revocation no sooner than from the save.
			eval[bool](p, `(() => {
				const request = new XMLHttpRequest();
				request.open("DELETE", "/v1/tokens/" + $[0], false);
				request.setRequestHeader("Authorization", "Bearer " + $[1]);
				request.send();
				return $[2] === "true" && document.querySelector("dialog [type=submit]").click(), true;
			})()`, name, adminToken, fmt.Sprint(saving))
			p.see(".sign-in", "Edit /app/rate is not saved", draft)
			p.shoot("draft")
			p.signIn(adminToken)
			p.seeDraft(draft)
			p.see("dialog", "not saved yet")
			p.submit("Save")
			n.wantValue("/app/rate", draft)
		}
	})

	p.step("a draft outlasts Back, Esc and a reload", n, func(p *page, n node) {
		n.put("/back", "")
		p.visit(link("config", "key", "/back"))
		p.click("#key", "Edit")
		p.seeDraft("")
		p.press("mine")
		p.press(kb.Escape)
		p.see("dialog", "Press Esc again")
		eval[bool](p, `history.back(), true`)
		p.see("#gateways", "the feed is off")
		p.seeDraft("mine")

		eval[int](p, `setTimeout(() => location.reload(), 100)`)
		wait.For(p.t, "the browser's question", func() error { return wait.Equal(p.traffic.seen().questions, 1) })
		_, err := chromedp.Call(p.ctx, cdppage.HandleJavaScriptDialog, cdppage.HandleJavaScriptDialogParams{Accept: false})
		check(p.t, err)
		p.seeDraft("mine")
		p.submit("Save")
		n.wantValue("/back", "mine")
	})

	p.step("a difference shows changes that are far apart", n, func(p *page, n node) {
		n.put("/long", numbered(1500, nil))
		p.visit(link("config", "key", "/long"))
		p.edit("mine")
		n.put("/long", numbered(1500, map[int]string{3: "early", 1401: "late"}))
		p.click("dialog", "Save")
		for _, within := range []string{"dialog", "#history"} {
			p.seeExactly(within+" del", "line 3\nline 1401")
			p.seeExactly(within+" ins", "early\nlate")
		}
		p.inSight("dialog .body > .notice")
	})

	p.step("a difference that is cut says so, and shows both sides", n, func(p *page, n node) {
		n.put("/whole", numbered(350, nil))
		n.put("/whole", strings.ToUpper(numbered(350, nil)))
		p.visit(link("config", "key", "/whole"))
		p.see("#history", "350 lines deleted and 350 added", "line 100", "250 more deleted lines", "LINE 100")
		p.click("#history", "Show more")
		p.seeExactly("#history ins", strings.ToUpper(numbered(350, nil)))
	})

	p.step("a difference is whole and shortest", n, func(p *page, _ node) {
		eval[bool](p, `import("./config/compare.js").then(module => window.compare = module.compare), true`)
		p.until("the module", `window.compare`)
		// Every pair of texts of up to five lines of three kinds, against the textbook's table.
		fault := eval[string](p, `(() => {
			const texts = [[]];
			for (const text of texts) if (text.length < 5) texts.push(...["a", "b", "c"].map(line => [...text, line]));
			const longest = (a, b) => a.reduce((above, x) => b.reduce((row, y, j) =>
				[...row, x === y ? above[j] + 1 : Math.max(row[j], above[j + 1])], [0]), Array(b.length + 1).fill(0)).at(-1);
			for (const a of texts) for (const b of texts) {
				const stretches = compare(a, b), side = name => stretches.flatMap(s => [...s.same, ...s[name] ?? []]);
				if (side("deleted").join() !== a.join() || side("added").join() !== b.join() || side("").length !== longest(a, b)) return a + " against " + b;
			}
			return "";
		})()`)
		if fault != "" {
			p.t.Error(fault)
		}
	})

	p.step("a rule's refusal is in sight, and keeps the draft", n, func(p *page, n node) {
		n.put("/routes/a", `{"url":"x"}`)
		n.call("PUT /v1/rules?prefix=/routes/", `{"schema":{"type":"object","required":["url"]}}`)
		p.do(chromedp.EmulateViewport(800, 380))
		defer p.do(chromedp.EmulateViewport(1320, 860))
		p.visit(link("config", "key", "/routes/a"))
		p.edit(`{"uri":"y"}`)
		p.click("dialog", "Save")
		p.see("dialog .notice", "/routes/", "url")
		p.inSight("dialog .notice")
		p.seeDraft(`{"uri":"y"}`)
		p.shoot("refusal")
		n.wantValue("/routes/a", `{"url":"x"}`)
	})
}
