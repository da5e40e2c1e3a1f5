package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tenure/tenure/internal/testutil/wait"
)

// A page is the console in a browser. Its methods wait for what they need.
type page struct {
	t       *testing.T
	ctx     context.Context
	traffic *traffic
}

// step runs a subtest in the same browser and on the same node, which take long to start. It begins on an empty page.
func (p *page) step(name string, n node, test func(p *page, n node)) {
	p.t.Run(name, func(t *testing.T) {
		sub := *p
		sub.t, n.t = t, t
		eval[bool](&sub, `[...document.querySelectorAll("dialog footer [type=button]")].forEach(cancel => cancel.click()), true`)
		sub.visit(link("gateways"))
		sub.see("#gateways", "Gateways")
		test(&sub, n)
	})
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, wait.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	check(p.t, err)
	return result
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(actions...))
}

// eval evaluates an expression, in which the arguments are $[0], $[1] and so on.
func eval[T any](p *page, expression string, args ...string) T {
	p.t.Helper()
	list, err := json.Marshal(args)
	check(p.t, err)
	return run(p, chromedp.Evaluate[T](fmt.Sprintf("($ => (%s))(%s)", expression, list)))
}

// until waits for an expression to be true.
func (p *page) until(what, expression string, args ...string) {
	p.t.Helper()
	wait.For(p.t, what, func() error {
		if eval[bool](p, "Boolean(("+expression+"))", args...) {
			return nil
		}
		return fmt.Errorf("the page says:\n%.3000s", p.text("body"))
	})
}

// link returns the path of a page, with parameters as names and values.
func link(name string, params ...string) string {
	query := url.Values{}
	for i := 0; i < len(params); i += 2 {
		query.Set(params[i], params[i+1])
	}
	return "/ui/#/" + name + "?" + query.Encode()
}

// visit follows a link without loading the console again.
func (p *page) visit(path string) {
	p.t.Helper()
	eval[string](p, `location.href = $[0]`, path)
}

// text returns the text of every element that matches, a line for each.
func (p *page) text(selector string) string {
	p.t.Helper()
	return eval[string](p, `[...document.querySelectorAll($[0])].map(e => e.textContent).join("\n")`, selector)
}

func (p *page) count(selector string) int {
	p.t.Helper()
	return eval[int](p, `document.querySelectorAll($[0]).length`, selector)
}

// see waits until the elements that match hold all of the texts.
func (p *page) see(selector string, texts ...string) {
	p.t.Helper()
	wait.For(p.t, fmt.Sprintf("%s to show %q", selector, texts), func() error {
		got := p.text(selector)
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return fmt.Errorf("it shows %.1000q, on the page:\n%.3000s", got, p.text("body"))
			}
		}
		return nil
	})
}

func (p *page) seeExactly(selector, text string) {
	p.t.Helper()
	wait.For(p.t, selector, func() error { return wait.Equal(p.text(selector), text) })
}

func (p *page) seeNo(selector string) {
	p.t.Helper()
	p.until("there to be no "+selector, `!document.querySelector($[0])`, selector)
}

// inSight waits until an element is in the window, and nothing covers or clips its first line.
func (p *page) inSight(selector string) {
	p.t.Helper()
	p.until(selector+" to be in sight", `[...document.querySelectorAll($[0])].some(e => {
		const {left, top} = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(left + 8, top + 8));
	})`, selector)
}

// click finds and clicks a link or a button in one step, since a live page may move it.
func (p *page) click(within, label string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%q in %s", label, within), `[...document.querySelectorAll($[0] + " :is(a, button):not([aria-disabled])")]
		.filter(e => (e.ariaLabel ?? e.textContent) === $[1]).some(e => (e.focus(), e.click(), true))`, within, label)
}

// submit confirms the dialog, and waits for it to close.
func (p *page) submit(label string) {
	p.t.Helper()
	p.click("dialog", label)
	p.seeNo("dialog[open]")
}

// fill replaces what a field holds.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.until(selector, `[...document.querySelectorAll($[0])].some(e => (e.focus(), e.select(), document.execCommand("insertText", false, $[1])))`, selector, text)
}

// press types on the keyboard, into whatever has the focus.
func (p *page) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

const focusedLabel = `document.activeElement === document.body ? "" : document.activeElement.ariaLabel ?? document.activeElement.textContent`

func (p *page) focusIsOn(label string) {
	p.t.Helper()
	wait.For(p.t, "the focus", func() error { return wait.Equal(eval[string](p, focusedLabel), label) })
}

// tabTo presses Tab until something of that label has the focus, and shows it.
func (p *page) tabTo(label string) {
	p.t.Helper()
	wait.For(p.t, "Tab to reach "+label, func() error {
		p.press("\t")
		return wait.Equal(eval[string](p, focusedLabel), label)
	})
	p.until("a ring around "+label, `getComputedStyle(document.activeElement).outlineStyle === "solid"`)
}
