package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
)

func (p *page) edit(text string) {
	p.t.Helper()
	p.click("#key", "Edit")
	p.fill("dialog textarea", text)
}

func TestAKeyIsCreatedEditedAndDeleted(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.put("/app/db/host", "a")
	n.put("/apple", "b")
	p := browse(t, n.Node, link("config"))
	p.seeExactly("#keys .entry", "app/\napple")
	p.fill("#prefix", "app/d")
	p.click("#keys", "db/")
	p.seeExactly("#keys .entry", "host")

	p.click("#keys", "New key")
	p.fill("dialog input", "/app/db/host")
	p.click("dialog", "Create")
	p.see("dialog", "That key exists")
	p.fill("dialog input", "/app/db/port")
	p.fill("dialog textarea", "5432")
	p.submit("Create")
	p.seeExactly("#keys .entry", "host\nport")
	p.seeExactly("#key .value", "5432")
	n.wantValue("/app/db/host", "a")

	p.edit("6432")
	p.submit("Save")
	n.wantValue("/app/db/port", "6432")
	p.seeExactly("#key .value", "6432")
	p.click("#key", "Delete")
	p.submit("Delete")
	p.see("#key", "does not exist")
	p.seeExactly("#keys .entry", "host")
}

func TestAnothersChangeIsNotOverwrittenUnseen(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.put("/rate", "first")
	p := browse(t, n.Node, link("config", "key", "/rate"))
	p.edit("mine")
	n.put("/rate", "theirs")
	p.seeExactly("#key .value", "theirs")
	p.click("dialog", "Save")
	p.seeExactly("dialog ins", "theirs")
	n.wantValue("/rate", "theirs")

	// Neither a second Enter nor the rest of a double click is consent.
	p.focusIsOn("Edit /rate")
	p.press(kb.Enter)
	p.until("a double click to be ignored", `!document.querySelector("dialog [type=submit]").dispatchEvent(new MouseEvent("click", {detail: 2, cancelable: true}))`)

	n.put("/rate", "theirs again")
	p.click("dialog", "Overwrite their change")
	p.seeExactly("dialog ins", "theirs again")
	n.wantValue("/rate", "theirs again")
	p.submit("Overwrite their change")
	n.wantValue("/rate", "mine")

	p.seeExactly("#key .value", "mine")
	p.click("#key", "Delete")
	n.put("/rate", "precious")
	p.click("dialog", "Delete")
	p.seeExactly("dialog ins", "precious")
	n.wantValue("/rate", "precious")
}

func TestAnEditSurvivesAStrayEscapeAndALostAnswer(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	n.put("/rate", "first")
	p := browse(t, n.Node, link("config", "key", "/rate"))
	p.edit("mine")
	p.press(kb.Escape)
	p.see("dialog", "Press Esc again")

	eval[bool](p, `(() => {
		const send = window.fetch;
		window.fetch = async (url, options) => {
			if (options.method !== "PUT") return send(url, options);
			window.fetch = send;
			await send(url, options);
			throw new TypeError("the answer was lost");
		};
		return true;
	})()`)
	p.click("dialog", "Save")
	p.see("dialog", "may or may not have been made")
	n.wantValue("/rate", "mine")
	p.submit("Save") // Taken for a new write, it would meet the guard.
	if events := ask[api.History](n, "GET /v1/history?key=/rate", "").Events; len(events) != 2 {
		t.Errorf("the key was written %d times, want 2", len(events))
	}
}

func TestHistoryShowsDifferencesAndRollsBack(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	const original = "a\nb\nc\nd\ne"
	first := n.put("/file", original)
	second := n.put("/file", "a\nB\nc\ne\nf")
	p := browse(t, n.Node, link("config", "key", "/file"))
	p.seeExactly("#history del", "b\nd")
	p.seeExactly("#history ins", "B\nf")

	for i := range 10 {
		n.put("/file", fmt.Sprint("later ", i))
	}
	p.seeExactly("#history ins", "later 9")
	p.seeExactly("#key .value", "later 9")
	p.click("#history", "Next")
	p.seeExactly("#history li a", fmt.Sprintf("Revision %d\nRevision %d", second, first))
	p.click("#history", fmt.Sprint("Roll back to revision ", first))
	p.seeExactly("dialog del", "later 9")
	p.seeExactly("dialog ins", original)
	p.submit("Roll back")
	n.wantValue("/file", original)
}

func TestOddKeysAreTheKeysThatAreEdited(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	keys := []string{"/b", "/a/b", "/a/../b", "/a//b", "/a/.", "/a/", "/100%", "/%41", "/A", "/a?b#c", "/a+b &c=d ", `/a\b`, "/é/😀"}
	for _, key := range keys {
		n.put(key, "old "+key)
	}
	p := browse(t, n.Node, link("config"))
	for _, key := range keys {
		folder := key[:strings.LastIndex(key, "/")+1]
		p.visit(link("config", "prefix", folder))
		p.seeNo("#key")
		if name := key[len(folder):]; name != "" {
			p.click("#keys table", name)
		} else {
			p.click("#keys table", key)
		}
		p.seeExactly("#key .value", "old "+key)
		p.edit("new " + key)
		p.submit("Save")
	}
	for _, key := range keys {
		n.wantValue(key, "new "+key)
	}
}

func TestAnEditManglesNoBytes(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	n := startNode(t)
	p := browse(t, n.Node, link("config"))
	for i, c := range []struct{ value, shown, typed, want string }{
		{"\x00\xff\x80", "00 ff 80", "AP+AAQ==", "\x00\xff\x80\x01"},
		{"a\r\nb\r\n", "a⟨CR⟩\nb⟨CR⟩\n", "a\nc", "a\r\nc"},
		{"a\r\nb\n", "a⟨CR⟩\nb\n", "YQ0=", "a\r"},
		{"\ufeff\n x ", "⟨U+FEFF⟩\n x ", "\ufeffy", "\ufeffy"},
	} {
		key := fmt.Sprint("/", i)
		n.put(key, c.value)
		p.visit(link("config", "key", key))
		p.seeExactly("#key .value", c.shown)
		p.click("#key", "Edit")
		p.submit("Save")
		n.wantValue(key, c.value)

		p.until("the new revision", `document.querySelectorAll("#history li").length === 2 && document.querySelector("#history li:first-child .badge")`)
		p.edit(c.typed)
		p.submit("Save")
		n.wantValue(key, c.want)
	}
}

func TestMarkupStaysText(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const markup = `"><img src=x onerror=alert(1)><script>alert(2)<\script>`
	const value = `</pre></textarea><b>bold</b><script>alert(3)</script>`
	n := startNode(t)
	n.put("/"+markup, value)
	n.put("/safe\u202etxt.exe", "")
	n.pool(markup, "w")
	n.declare(markup, "<i>%d</i>/../?#", 1)
	const planted = ":is(main, dialog) :is(img, script, b, i)"

	p := browse(t, n.Node, link("config"))
	p.seeExactly("#keys .entry", markup+"\nsafe⟨U+202E⟩txt.exe")
	p.click("#keys", markup)
	p.seeExactly("#key .value", value)
	p.seeExactly("#history ins", value)
	p.shoot("markup")
	p.click("#key", "Edit")
	p.see("dialog h2", markup)
	p.seeNo(planted)

	p.visit(link("ownership"))
	p.see(".types", markup)
	p.click("#entities", "<i>0</i>/../?#")
	p.see("#entity", "<i>0</i>/../?#", "It went to w")
	p.see("#moves", "<i>0</i>/../?#")
	p.click("#spread", "Drain w")
	p.see("dialog", "nowhere to go", markup)
	p.seeNo(planted)

	p.visit(link("ownership", "type", markup, "id", ".."))
	p.see("#entity", "Use the command line")
	// No worker can have such a name, but a link can claim that one does.
	p.visit(link("ownership", "type", markup, "owner", value))
	p.see("#entities .chip", value)
	p.shoot("markup-ownership")
	p.seeNo(planted)
}
