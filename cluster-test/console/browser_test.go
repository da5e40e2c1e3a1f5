package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func findChromium(t *testing.T) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("none of %v is on PATH; install Chromium", names)
	}
	t.Skipf("none of %v is on PATH; install Chromium to test the console", names)
	return ""
}

// browse starts a browser of the test's own, and opens a path of a node.
func browse(t *testing.T, node *rig.Node, path string) *page {
	t.Helper()
	// A killed Chromium leaves a socket behind, whose path must be short.
	scratch, err := os.MkdirTemp("", "chromium")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	// The defaults turn off background traffic, and chromedp gives up the sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.StartTimeout(wait.Patience), chromedp.WindowSize(1360, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Env("TMPDIR="+scratch))
	browser, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	p := &page{t: t, traffic: &traffic{origin: string(node.Endpoint), watches: map[network.RequestID]bool{}}}
	var closeTab context.CancelFunc
	p.ctx, closeTab = chromedp.NewContext(browser, chromedp.WithListener(p.traffic.hear))
	t.Cleanup(func() {
		closeTab()
		for _, fault := range p.traffic.seen().faults {
			t.Error(fault)
		}
	})
	check(t, chromedp.Do(p.ctx)) // The browser lives as long as the context of its first action.
	p.do(chromedp.Navigate(string(node.Endpoint) + path))
	return p
}

// traffic is what the browser reports of a page.
type traffic struct {
	origin string

	mu      sync.Mutex
	watches map[network.RequestID]bool // those that are open
	record
}

type record struct {
	faults, urls []string
	openWatches  int
	questions    int     // that the browser has put to its user, as before leaving a page
	largestReply float64 // in bytes, of any but a watch
}

// hear has the signature that chromedp asks for.
func (tr *traffic) hear(event any) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		tr.faults = append(tr.faults, fmt.Sprintf("the page threw %v", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}))
	case *log.EventEntryAdded:
		// The API's refusals are logged too, and the page expects some.
		if e.Entry.Level == "error" && (e.Entry.Source != "network" || strings.Contains(e.Entry.Text, "404") && strings.Contains(e.Entry.URL, "/ui/")) {
			tr.faults = append(tr.faults, fmt.Sprintf("the browser reports: %s %s", e.Entry.Text, e.Entry.URL))
		}
	case *cdppage.EventJavascriptDialogOpening:
		tr.questions++
	case *network.EventRequestWillBeSent:
		tr.urls = append(tr.urls, e.Request.URL)
		if !strings.HasPrefix(e.Request.URL, tr.origin+"/") {
			tr.faults = append(tr.faults, "the page asked for "+e.Request.URL)
		}
		if strings.HasPrefix(e.Request.URL, tr.origin+"/v1/watch") {
			tr.watches[e.RequestID] = true
		}
	case *network.EventLoadingFinished:
		if !tr.watches[e.RequestID] {
			tr.largestReply = max(tr.largestReply, e.EncodedDataLength)
		}
		delete(tr.watches, e.RequestID)
	case *network.EventLoadingFailed:
		delete(tr.watches, e.RequestID)
	}
}

func (tr *traffic) seen() record {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return record{slices.Clone(tr.faults), slices.Clone(tr.urls), len(tr.watches), tr.questions, tr.largestReply}
}

// The other tests mean little unless the policy binds, and its breaches are noticed.
func TestBreachesAreRefusedAndNoticed(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	p := browse(t, startNode(t).Node, "/")
	p.see("#connection", "live")
	eval[bool](p, `document.body.setAttribute("style", "display: none"), setTimeout(() => document.body.innerHTML = "<b>markup</b>"), true`)
	wait.For(t, "the faults", func() error {
		faults := strings.Join(p.traffic.seen().faults, "\n")
		if !strings.Contains(faults, "style-src") || !strings.Contains(faults, "the page threw") {
			return fmt.Errorf("there are only: %s", faults)
		}
		return nil
	})
	p.see("#connection", "live")
	p.traffic.mu.Lock()
	defer p.traffic.mu.Unlock()
	p.traffic.faults = nil
}
