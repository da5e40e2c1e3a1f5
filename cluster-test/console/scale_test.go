package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
)

// The test runs alone: its load would only slow the others.
func TestThePageStaysSmallAtAHundredThousand(t *testing.T) {
	tier.Slow(t)
	const (
		many        = 100_000
		maxElements = 1500
		maxReply    = 32 << 10
		maxRequests = 40 // that differ
	)
	n := startNode(t)
	for first := 0; first < many; first += api.MaxTxnOps {
		ops := make([]string, api.MaxTxnOps)
		for i := range ops {
			ops[i] = fmt.Sprintf(`{"op":"put","key":"/many/k%05d","value":"v"}`, first+i)
		}
		n.call("POST /v1/txn", `{"then":[`+strings.Join(ops, ",")+`]}`)
	}
	n.put("/zebra", strings.Repeat("z", api.MaxValueBytes))
	workers := n.pool("shard", "a", "b", "c", "d")
	n.declare("shard", "s%05d", many)

	p := browse(t, n.Node, link("cluster"))
	small := func(selector string, texts ...string) {
		t.Helper()
		p.see(selector, texts...)
		if elements := p.count("*"); elements > maxElements {
			t.Errorf("with %q shown, the page has %d elements", texts, elements)
		}
	}
	small(".figures", "100,001")
	p.click("nav", "Config")
	small("#keys", "many/", "zebra", "512 KiB")
	p.click("#keys", "many/")
	small("#keys", "k00049")
	p.click("#keys", "Next")
	small("#keys", "k00050", "k00099")
	p.click("#keys", "Previous")
	small("#keys", "k00000")
	p.fill("#prefix", "/many/k9999")
	small("#keys", "k99990", "k99999")

	p.click("nav", "Ownership")
	small("#spread", "100,000", "25,000")
	small("#entities", "s00024")
	small("#moves li:first-child", "s99999")
	p.click("#entities", "Next")
	small("#entities", "s00025")
	p.fill("#find", "s99999")
	p.seeExactly("#entities td:first-child", "s99999")
	check(t, workers[0].Close(t.Context()))
	small("#spread", "33,334")
	seen := p.traffic.seen()
	n.declare("shard", "new-%d", 1)
	small("#moves", "new-")

	// How often the page asks again depends on the machine. What it asks for does not.
	requests := slices.DeleteFunc(seen.urls, func(url string) bool { return !strings.Contains(url, "/v1/") || strings.Contains(url, "/v1/watch") })
	slices.Sort(requests)
	if requests = slices.Compact(requests); len(requests) == 0 || len(requests) > maxRequests {
		t.Errorf("the page made %d different requests: %q", len(requests), requests)
	}
	if seen.largestReply == 0 || seen.largestReply > maxReply {
		t.Errorf("the largest reply had %v bytes", seen.largestReply)
	}
}
