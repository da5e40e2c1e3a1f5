package httpapi

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

func (f fixture) inFormat2() fixture {
	f.backend.WriteAll(f.Context(), []*pb.Command{fsm.RaiseFormat()})
	return f
}

func puts(n int, prefix string) string {
	ops := make([]string, n)
	for i := range ops {
		ops[i] = fmt.Sprintf(`{"op":"put","key":"%s%d","value":"v"}`, prefix, i)
	}
	return `{"then":[` + strings.Join(ops, ",") + `]}`
}

func TestWhatFormat2BringsIsRefusedUntilThen(t *testing.T) {
	f := newFixture(t)
	f.addMember()
	const refusal = "until these members are upgraded: n1"
	f.want(409, refusal, "PUT /v1/kv/k", "v", "Tenure-Message: why")
	f.want(409, refusal, "DELETE /v1/kv/k?forget=true", "")
	f.want(409, refusal, "PUT /v1/rules?prefix=/a/", `{"secret":true}`)
	f.want(409, refusal, "PATCH /v1/settings", `{"history_bytes":4096}`)
	f.want(409, refusal, "POST /v1/txn", puts(api.MaxTxnOps+1, "/a/"))
	f.want(409, refusal, "POST /v1/txn?dry_run=true", puts(api.MaxTxnOps+1, "/a/"))
	f.want(200, `"succeeded":true`, "POST /v1/txn", puts(api.MaxTxnOps, "/a/"))
}

func TestAnAgeOrATimeWorksWhereARevisionDoes(t *testing.T) {
	f, then := newFixture(t), time.Now().Add(-time.Hour)
	f.backend.Now = func() time.Time { return then }
	f.inFormat2().want(200, "", "PUT /v1/kv/a/k", "old")
	f.backend.Now = time.Now
	f.want(200, "", "PUT /v1/kv/a/k", "new", "Tenure-Message: fix%20%E2%84%96+1")
	for _, when := range []string{"30m", "0d30m", then.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)} {
		f.want(200, "old", "GET /v1/kv/a/k?revision="+when, "")
		f.want(200, `"old"`, "GET /v1/kv?prefix=/a/&revision="+when, "")
		f.want(200, `"old"`, "GET /v1/snapshot?revision="+when, "")
		f.want(200, `"from":1,"to":2`, "GET /v1/diff?from="+when, "")
		f.want(200, `"changed":1`, "POST /v1/rollback?dry_run=true", `{"prefix":"/a/","revision":"`+when+`"}`)
		if got := f.do("GET /v1/history?prefix=/a/&since="+when, "").Body.String(); strings.Contains(got, `"old"`) || !strings.Contains(got, `"message":"fix №+1"`) {
			t.Errorf("since %s: %s", when, got)
		}
	}
	f.want(404, "", "GET /v1/kv/a/k?revision=1d", "")
	for _, bad := range []string{"", "yesterday", "-5m", "1.5d", "2030-01-31", "99999999d"} {
		f.want(400, "an age such as", "GET /v1/kv/a/k?revision="+bad, "")
	}
	for _, bad := range []string{"null", "-1", "1.5", `""`, "true"} {
		f.want(400, "revision", "POST /v1/rollback", `{"prefix":"/a/","revision":`+bad+`}`)
	}
	f.want(200, `"changed":1`, "POST /v1/rollback", `{"prefix":"/a/","revision":"30m"}`)
	f.want(200, "old", "GET /v1/kv/a/k", "")

	f.want(400, "percent-encoded", "PUT /v1/kv/a/k", "", "Tenure-Message: 100%")
	f.want(400, "UTF-8", "PUT /v1/kv/a/k", "", "Tenure-Message: %FF")
	f.want(413, "1024", "PUT /v1/kv/a/k", "", "Tenure-Message: "+strings.Repeat("m", api.MaxMessageBytes+1))
}

func TestAHistoryIsPagedWhateverItsRevisionsHold(t *testing.T) {
	f := newFixture(t).inFormat2()
	for _, n := range []int{3, 12_000, 2} {
		f.want(200, "", "POST /v1/txn", puts(n, "/a/"))
	}
	var pages []string
	for query := ""; ; {
		var page api.History
		if err := json.Unmarshal(f.do("GET /v1/history?prefix=/a/&limit=5"+query, "").Body.Bytes(), &page); err != nil {
			t.Fatal(err)
		}
		last := page.Events[len(page.Events)-1]
		if pages = append(pages, fmt.Sprint(len(page.Events), page.Partial)); !page.More {
			break
		}
		query = fmt.Sprintf("&before=%d&after=%s", last.Revision, url.QueryEscape(last.Key))
	}
	if got, want := strings.Join(pages, ", "), "2 false, 10000 true, 2000 false, 3 false"; got != want {
		t.Errorf("the pages are %s, want %s", got, want)
	}
}

func TestADryRunIsRefusedAsTheWriteIs(t *testing.T) {
	f := newGuardedFixture(t).inFormat2()
	app := f.token("app", `{"write":["/a/"],"read":["/"]}`)
	f.want(200, "", "PATCH /v1/settings", `{"quota_bytes":4096}`, asAdmin)
	f.want(200, "", "PUT /v1/rules?prefix=/a/n/", `{"schema":{"type":"integer"}}`, asAdmin)
	f.want(200, "", "PUT /v1/kv/a/kept", "v", app)
	before := f.backend.View().Revision()
	for body, status := range map[string]int{
		puts(1, "/b/"): 403, puts(1, "/a/n/"): 400, puts(100, "/a/"): 507, puts(1, "/a/"+strings.Repeat("k", api.MaxKeyBytes)): 413,
		`{"if":[{"key":"/a/kept","exists":false}]}`: 412, `{"then":[{"op":"put","key":"/a/k","value":"","lease":"gone"}]}`: 410,
	} {
		f.want(status, f.do("POST /v1/txn", body, app).Body.String(), "POST /v1/txn?dry_run=true", body, app)
	}
	f.want(200, `"succeeded":true`, "POST /v1/txn?dry_run=true", puts(2, "/a/"), app)
	for _, target := range []string{"?prefix=/a/&", "/a/kept?", "/a/kept?forget=true&"} {
		f.want(200, `"deleted":1`, "DELETE /v1/kv"+target+"dry_run=true", "", app)
	}
	f.want(403, "", "DELETE /v1/kv?prefix=/b/&dry_run=true", "", app)
	f.want(403, "", "DELETE /v1/kv?prefix=/b/&forget=true", "", app)
	if after := f.backend.View().Revision(); after != before {
		t.Errorf("the revision went from %d to %d", before, after)
	}
}

func TestRules(t *testing.T) {
	f := newGuardedFixture(t).inFormat2()
	f.want(200, "", "PUT /v1/kv/a/old", `{"port":"80"}`, asAdmin)
	good := f.backend.View().Revision()
	f.want(200, `"broken":1,"violations":[{"key":"/a/old","reason":"at \"/port\": got string, want integer"}]`,
		"PUT /v1/rules?prefix=/a/", `{"schema":{"properties":{"port":{"type":"integer"},"Port":true}}}`, asAdmin)
	const both = `{"then":[{"op":"put","key":"/a/fine","value":"{}"},{"op":"put","key":"/a/k","value":"{\"port\":true}"}]}`
	const reason = `\"/a/k\" breaks the rule of \"/a/\", so nothing was written: at \"/port\": got boolean, want integer`
	f.want(400, reason, "POST /v1/txn", both, asAdmin)
	f.want(200, reason, "POST /v1/batch", `{"requests":[`+both+`]}`, asAdmin)
	f.want(404, "", "GET /v1/kv/a/fine", "", asAdmin)
	f.want(200, "", "PUT /v1/kv/a/old", `{"port":80}`, asAdmin, "Idempotency-Key: once")
	f.want(200, `"changed":1`, "POST /v1/rollback", fmt.Sprintf(`{"prefix":"/a/","revision":%d}`, good), asAdmin)

	// A repeat gets its first answer, although the rule would now refuse it.
	f.want(200, "", "PUT /v1/rules?prefix=/a/", `{"schema":false}`, asAdmin)
	f.want(200, "revision", "PUT /v1/kv/a/old", `{"port":80}`, asAdmin, "Idempotency-Key: once")

	f.want(200, "", "PUT /v1/rules?prefix=/b/", `{"secret":true}`, asAdmin)
	app := f.token("app", `{"read":["/a/deep/"]}`)
	if got := f.do("GET /v1/rules", "", app).Body.String(); !strings.Contains(got, `"/a/"`) || strings.Contains(got, `"/b/"`) {
		t.Errorf("a token sees the rules %s", got)
	}
	f.want(404, "", "GET /v1/rules?prefix=/b/", "", app)
	f.want(200, `"author":"admin","action":"rule_set","subject":"/b/"`, "GET /v1/audit?limit=2", "", asAdmin)
	for body, why := range map[string]string{`{}`: "remove it", `{"schema":{"type":1}}`: "not a valid", `{"key_patterns":["("]}`: "pattern", `{"scheme":{}}`: "scheme"} {
		f.want(400, why, "PUT /v1/rules?prefix=/a/", body, asAdmin)
	}
	f.want(400, "slash", "PUT /v1/rules?prefix=/a", `{"secret":true}`, asAdmin)
}
