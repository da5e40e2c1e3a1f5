package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tenure/tenure/internal/testutil/tier"
)

func TestTheKeyboardIsEnough(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	for _, key := range []string{"/app/b", "/app/c", "/other"} {
		n.put(key, "v")
	}
	n.pool("shard", "a")
	n.declare("shard", "s%d", 1)
	n.pool("shard", "b")
	p := browse(t, n.Node, "/ui")
	p.tabTo("Config")
	p.press(kb.Enter)
	p.see("#keys", "other")
	p.press("/app/") // The first slash goes to the search field.
	p.seeExactly("#keys .entry", "b\nc")
	p.tabTo("b")
	p.press(kb.ArrowDown)
	n.put("/app/a", "v")
	p.seeExactly("#keys .entry", "a\nb\nc")
	p.focusIsOn("c")

	p.press(kb.Enter)
	p.tabTo("Edit")
	p.press(kb.Enter)
	p.see("dialog[open]", "Edit /app/c")
	p.press(kb.Escape)
	p.seeNo("dialog[open]")
	p.focusIsOn("Edit")
	p.press(kb.Enter)
	p.see("dialog[open]", "Edit /app/c")
	p.press(kb.End + "2")
	n.put("/app/d", "v")
	p.see("#keys .entry", "d")
	p.press("3")
	p.tabTo("Save")
	p.press(kb.Enter)
	p.seeExactly("#key .value", "v23")
	p.focusIsOn("Edit")

	p.tabTo("Ownership")
	p.press(kb.Enter)
	p.tabTo("s0")
	p.press(kb.Enter)
	p.tabTo("Transfer to b")
	p.press(kb.Enter)
	p.see("#plan", "1 entity would move")
	p.tabTo("Transfer")
	p.press(kb.Enter)
	p.see("#entity "+named("b"), "owner")
	p.seeNo("dialog[open]")

	const background = `getComputedStyle(document.documentElement).backgroundColor`
	before, other := eval[string](p, background), eval[string](p, `document.getElementById("theme").ariaLabel`)
	p.tabTo(other)
	p.press(kb.Enter)
	p.until("the other theme", background+` !== $[0]`, before)
}
