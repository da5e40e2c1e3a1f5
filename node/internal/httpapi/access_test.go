package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	adminSecret = "the-admin-token-of-the-tests"
	asAdmin     = "Authorization: Bearer " + adminSecret
)

func newGuardedFixture(t testing.TB) fixture {
	isAdmin := func(digest fsm.TokenDigest) bool { return digest == fsm.DigestToken(adminSecret) }
	return fixtureWith(t, service.Config{MaxWatches: 100, IsAdmin: isAdmin})
}

// token creates a token, and returns the header that shows it.
func (f fixture) token(name, scope string) string {
	f.Helper()
	var created api.CreatedToken
	w := f.do("POST /v1/tokens", strings.Replace(scope, "{", fmt.Sprintf(`{"name":%q,`, name), 1), asAdmin)
	if err := json.Unmarshal(w.Body.Bytes(), &created); err != nil || created.Secret == "" {
		f.Fatalf("creating %s: %s", name, w.Body)
	}
	return "Authorization: Bearer " + created.Secret
}

// level is the least of the test's tokens that a route accepts.
type level int

const (
	noToken level = iota
	unscoped
	otherScope // may write /other/, and the type "other"
	reader     // may read /a/, and the type "dev"
	writer     // may write those
	adminOnly
)

// expected restates who may use each route, with a request about /a/ or "dev". Those that it leaves out are the admin's.
var expected = map[string]struct {
	least       level
	query, body string
}{
	"PUT /v1/kv/{key}":      {least: writer},
	"GET /v1/kv/{key}":      {least: reader},
	"DELETE /v1/kv/{key}":   {least: writer},
	"PUT /v1/kv":            {least: writer, query: "key=/a/k"},
	"GET /v1/kv":            {least: reader, query: "prefix=/a/"},
	"DELETE /v1/kv":         {least: writer, query: "prefix=/a/"},
	"POST /v1/txn":          {least: writer, body: `{"then":[{"op":"delete","key":"/a/k"}]}`},
	"POST /v1/batch":        {least: writer, body: `{"requests":[{"then":[{"op":"delete","key":"/a/k"}]}]}`},
	"GET /v1/history/{key}": {least: reader},
	"GET /v1/history":       {least: reader, query: "key=/a/k"},
	"GET /v1/revision":      {least: reader, query: "prefix=/a/&at=1m"},
	"GET /v1/rules":         {least: unscoped},
	"PUT /v1/rules":         {least: adminOnly, query: "prefix=/a/", body: `{"secret":true}`},
	"DELETE /v1/rules":      {least: adminOnly, query: "prefix=/a/"},
	"GET /v1/gateways":      {least: reader, query: "prefix=/a/"},
	"GET /v1/browse":        {least: reader, query: "prefix=/a/"},
	"GET /v1/search":        {least: unscoped, query: "contains=a"},
	"GET /v1/diff":          {least: reader, query: "prefix=/a/&from=0"},
	"POST /v1/rollback":     {least: writer, body: `{"prefix":"/a/","revision":0}`},
	"GET /v1/snapshot":      {least: reader, query: "prefix=/a/"},
	"GET /v1/watch":         {least: reader, query: "prefix=/a/"},

	"GET /v1/entities":                                  {least: reader, query: "type=dev"},
	"GET /v1/entities/{type}/{id}":                      {least: reader},
	"DELETE /v1/entities/{type}/{id}":                   {least: writer},
	"PUT /v1/entities/{type}/{id}/candidates/{name}":    {least: writer},
	"DELETE /v1/entities/{type}/{id}/candidates/{name}": {least: writer},
	"POST /v1/entities/{type}/{id}/decline":             {least: writer, body: `{"lease":"l","fencing_token":1}`},
	"POST /v1/entities/{type}/{id}/release":             {least: writer, body: `{"lease":"l","fencing_token":1}`},
	"GET /v1/types":                                     {least: otherScope},
	"GET /v1/moves":                                     {least: reader, query: "type=dev"},
	"GET /v1/spread":                                    {least: reader, query: "type=dev"},
	"GET /v1/policies":                                  {least: otherScope},
	"GET /v1/policies/{type}":                           {least: reader},
	"PUT /v1/policies/{type}":                           {least: writer, body: `{}`},

	"PUT /v1/entities/{type}/{id}":           {least: writer},
	"POST /v1/entities/{type}":               {least: writer, body: `{"ids":["1"]}`},
	"POST /v1/entities/{type}/{id}/transfer": {least: writer, body: `{"to":"w"}`},
	"GET /v1/pools/{type}":                   {least: reader},
	"PUT /v1/pools/{type}/{name}":            {least: writer},
	"DELETE /v1/pools/{type}/{name}":         {least: writer},
	"POST /v1/rebalance":                     {least: writer, body: `{"type":"dev"}`},
	"GET /v1/rebalance":                      {least: reader, query: "type=dev"},
	"DELETE /v1/rebalance":                   {least: writer, query: "type=dev"},

	"GET /restconf/operational/entity-owners:entity-owners": {least: otherScope},

	"POST /v1/workers":              {least: writer, body: `{"name":"w"}`},
	"GET /v1/workers":               {least: otherScope},
	"GET /v1/workers/{name}":        {least: otherScope},
	"DELETE /v1/workers/{name}":     {least: writer},
	"POST /v1/workers/{name}/renew": {least: writer, body: `{"lease":"theirs"}`},
	"POST /v1/workers/{name}/stop":  {least: writer, body: `{"lease":"theirs"}`},

	"PUT /v1/kafka/routes":    {least: adminOnly, query: "prefix=/a/", body: `{"topic":"a"}`},
	"DELETE /v1/kafka/routes": {least: adminOnly, query: "prefix=/a/"},
	"PATCH /v1/settings":      {least: adminOnly, body: `{}`},
	"POST /v1/tokens":         {least: adminOnly, body: `{}`},

	"GET /v1/members": {least: unscoped},
	"GET /v1/status":  {least: unscoped},
	"GET /v1/whoami":  {least: unscoped},
	"GET /metrics":    {least: unscoped},
	"GET /healthz":    {least: noToken},
	"GET /readyz":     {least: noToken},
}

func TestEveryRouteAsksForItsAccess(t *testing.T) {
	params := strings.NewReplacer("{key}", "a/k", "{type}", "dev", "{id}", "1", "{name}", "w")
	for _, route := range table() {
		name := route.method + " " + strings.TrimSuffix(route.path, "/")
		want, listed := expected[name]
		if !listed {
			want.least = adminOnly
		}
		f := newGuardedFixture(t)
		ended, end := context.WithCancel(t.Context())
		end()
		f.streams = ended
		tokens := []string{
			noToken:    "X-No-Token: at all",
			unscoped:   f.token("unscoped", `{"read":[]}`),
			otherScope: f.token("other", `{"write":["/other/"],"write_types":["other"]}`),
			reader:     f.token("reader", `{"read":["/a/"],"read_types":["dev"]}`),
			writer:     f.token("writer", `{"write":["/a/"],"write_types":["dev"]}`),
			adminOnly:  asAdmin,
		}
		f.want(200, "lease", "POST /v1/workers", `{"name":"w"}`, tokens[writer])
		try := func(who, token string, refusal api.Code) {
			reply := f.do(route.method+" "+params.Replace(route.path)+"?"+want.query, want.body, token).Body.String()
			var got api.Code
			for _, code := range []api.Code{api.ErrUnauthorized, api.ErrForbidden} {
				if strings.Contains(reply, fmt.Sprintf(`"code":%q`, code)) {
					got = code
				}
			}
			if got != refusal {
				t.Errorf("%s with %s: got %.200s, want the refusal %q", name, who, reply, refusal)
			}
		}
		if want.least > noToken {
			try("no token", tokens[noToken], api.ErrUnauthorized)
			try("a wrong admin token", asAdmin+"x", api.ErrUnauthorized)
			try("a wrong token", "Authorization: Bearer "+api.NewTokenSecret(), api.ErrUnauthorized)
		}
		if want.least == adminOnly {
			try("the widest scope", f.token("wide", `{"write":["/"],"write_types":["*"]}`), api.ErrForbidden)
		}
		for l := min(unscoped, want.least); l <= adminOnly; l++ {
			// A renewal is judged by its lease, so any token that can have a worker gets that far.
			if l >= want.least || l == otherScope && strings.HasSuffix(name, "/renew") {
				try(fmt.Sprint("level ", l), tokens[l], "")
			} else {
				try(fmt.Sprint("level ", l), tokens[l], api.ErrForbidden)
			}
		}
	}
}

func TestScopeHoldsOnEveryPath(t *testing.T) {
	f := newGuardedFixture(t)
	app := f.token("app", `{"read":["/shared/"],"write":["a/"],"write_types":["dev"]}`)
	f.want(200, "", "PUT /v1/kv/ab", "hidden", asAdmin)
	for _, request := range []string{
		"GET /v1/kv/ab", "GET /v1/kv/a", "GET /v1/kv?key=/ab", "GET /v1/kv", "GET /v1/kv?prefix=/a", "GET /v1/kv/ab?revision=2",
		"PUT /v1/kv/shared/k", "DELETE /v1/kv?prefix=/&all=true", "GET /v1/diff?from=0", "GET /v1/diff?from=0&key=/ab",
		"GET /v1/snapshot", "GET /v1/snapshot?prefix=/a/&ownership=true", "GET /v1/snapshot?items=false&ownership=true",
		"GET /v1/watch", "GET /v1/watch?key=/a", "GET /v1/watch?ownership=true", "GET /v1/watch?owner=w", "GET /v1/watch?entity_type=", "GET /v1/watch?entity_type=x",
	} {
		f.want(403, `the token \"app\" may not`, request, "", app)
	}
	f.want(400, "not both", "GET /v1/diff?from=0&key=/ab&prefix=/a/", "", app)
	for _, txn := range []string{
		`{"if":[{"key":"/ab","value":"hidden"}],"else":[]}`,
		`{"if":[{"entity_type":"x","entity_id":"1","fencing_token":1}]}`,
		`{"then":[{"op":"put","key":"/a/k","value":""},{"op":"get","key":"/ab"}]}`,
		`{"else":[{"op":"put","key":"/shared/k","value":""}]}`,
	} {
		f.want(403, "forbidden", "POST /v1/txn", txn, app)
		f.want(200, `[{"error":{"code":"forbidden"`, "POST /v1/batch", `{"requests":[`+txn+`]}`, app)
	}
	binary, _ := proto.Marshal(&pb.Batch{Requests: []*pb.Batch_Request{{Txn: &pb.Txn{Then: []*pb.Op{{Kind: pb.Op_GET, Key: "/ab"}}}}}})
	f.want(200, "forbidden", "POST /v1/batch", string(binary), app, "Content-Type: "+pb.BatchContentType)
	f.want(403, "", "POST /v1/rollback?dry_run=true", `{"prefix":"/","revision":0}`, app)
	f.want(404, "", "GET /v1/kv/a/k", "", app)
	f.want(200, "succeeded", "POST /v1/txn", `{"if":[{"key":"/shared/k","exists":false}],"then":[{"op":"put","key":"a/k","value":""}]}`, app)

	f.want(200, "", "POST /v1/workers", `{"name":"w"}`, asAdmin)
	for _, entityType := range []string{"dev", "hidden"} {
		f.want(200, "", "PUT /v1/policies/"+entityType, `{"strategy":"least-loaded"}`, asAdmin)
		f.want(200, "", "PUT /v1/entities/"+entityType+"/1/candidates/w", "", asAdmin)
	}
	for _, path := range []string{"/v1/entities", "/v1/entities?owner=w", "/v1/policies", "/restconf/operational/entity-owners:entity-owners"} {
		if reply := f.do("GET "+path, "", app).Body.String(); !strings.Contains(reply, `"dev"`) || strings.Contains(reply, "hidden") {
			t.Errorf("%s shows %s", path, reply)
		}
	}
}

func TestATokenActsOnlyForItsOwnWorkers(t *testing.T) {
	f := newGuardedFixture(t)
	mine, theirs := f.token("mine", `{"write_types":["dev"]}`), f.token("theirs", `{"write_types":["dev"]}`)
	f.addMember()
	var lease api.Lease
	_ = json.Unmarshal(f.do("POST /v1/workers", `{"name":"w"}`, theirs).Body.Bytes(), &lease)
	f.want(200, "", "POST /v1/workers/w/stop", fmt.Sprintf(`{"lease":%q}`, lease.ID), theirs)
	f = f.restored()
	for _, name := range []string{"w", "n1"} {
		f.want(403, name, "POST /v1/workers", fmt.Sprintf(`{"name":%q}`, name), mine)
		f.want(403, name, "PUT /v1/entities/dev/1/candidates/"+name, "", mine)
		f.want(403, name, "DELETE /v1/entities/dev/1/candidates/"+name, "", mine)
		f.want(403, name, "DELETE /v1/workers/"+name, "", mine)
	}
	f.want(200, "", "DELETE /v1/workers/w", "", theirs)
	f.want(200, "", "POST /v1/workers", `{"name":"w"}`, mine)
}

func TestABatchJudgesCandidaciesAsTheirRoutesDo(t *testing.T) {
	f := newGuardedFixture(t)
	mine := f.token("mine", `{"write_types":["dev"]}`)
	f.want(200, "", "POST /v1/workers", `{"name":"own"}`, mine)
	f.want(200, "", "POST /v1/workers", `{"name":"other"}`, asAdmin)
	send := func(status int, want string, request *pb.Batch_Request) {
		t.Helper()
		binary, _ := proto.Marshal(&pb.Batch{Requests: []*pb.Batch_Request{request}})
		f.want(status, want, "POST /v1/batch", string(binary), mine, "Content-Type: "+pb.BatchContentType)
	}
	dev, hidden := &pb.EntityRef{Type: "dev", Id: "1"}, &pb.EntityRef{Type: "hidden", Id: "1"}
	for _, refused := range []*pb.Candidacy{{Entity: dev, Name: "other"}, {Entity: hidden, Name: "own"}} {
		send(200, "forbidden", &pb.Batch_Request{Register: refused})
		send(200, "forbidden", &pb.Batch_Request{Withdraw: refused})
	}
	send(200, "forbidden", &pb.Batch_Request{Release: &pb.Release{Entity: hidden, Lease: "lease", Token: 1}})
	send(200, "invalid", &pb.Batch_Request{Register: &pb.Candidacy{Entity: dev}})
	allowed := &pb.Candidacy{Entity: dev, Name: "own"}
	send(400, "exactly one", &pb.Batch_Request{})
	send(400, "exactly one", &pb.Batch_Request{Register: allowed, Withdraw: allowed})
	send(200, "owned", &pb.Batch_Request{Register: allowed})
}

func TestRecordedResultsAreEachTokensOwn(t *testing.T) {
	const read = `{"then":[{"op":"get","key":"/%s/k"}]}`
	for _, header := range []string{"Idempotency-Key: same", "Tenure-Request-Id: 1." + strings.Repeat("ab", 16)} {
		f := newGuardedFixture(t)
		tokens := map[string]string{"a": f.token("a", `{"write":["/a/"]}`), "b": f.token("b", `{"write":["/b/"]}`), "c": asAdmin}
		for _, now := range []string{"first", "second"} { // A repeat gets its own first result.
			for name, token := range tokens {
				f.want(200, "", "PUT /v1/kv/"+name+"/k", now+" of "+name, token)
				f.want(200, "first of "+name, "POST /v1/txn", fmt.Sprintf(read, name), token, header)
			}
		}
	}
	f := newGuardedFixture(t)
	for _, name := range []string{"a", "b"} {
		token := f.token(name, `{"write":["/`+name+`/"]}`)
		f.want(200, "succeeded", "POST /v1/batch", fmt.Sprintf(`{"requests":[{"idempotency_key":"k","request_id":"1.%032d",
			"then":[{"op":"put","key":"/%s/k","value":"v"}]}]}`, 0, name), token)
		f.want(200, `"author":"`+name+`"`, "GET /v1/history/"+name+"/k", "", token)
	}
}

// restored returns a fixture whose state came from a snapshot of this one's.
func (f fixture) restored() fixture {
	f.Helper()
	next, store := newGuardedFixture(f), raft.NewInmemSnapshotStore()
	snapshot, snapshotErr := f.backend.Snapshot()
	sink, sinkErr := store.Create(1, 1, 1, raft.Configuration{}, 1, nil)
	persistErr := snapshot.Persist(sink)
	_, source, openErr := store.Open(sink.ID())
	if err := cmp.Or(snapshotErr, sinkErr, persistErr, openErr, next.backend.Restore(source)); err != nil {
		f.Fatal(err)
	}
	return next
}

func TestTokensAndAuthorsAreState(t *testing.T) {
	f := newGuardedFixture(t)
	app := f.token("app", `{"write":["/a/"]}`)
	f.want(200, "", "PUT /v1/kv/a/k", "v", app)
	f.want(200, "", "DELETE /v1/kv/a/k", "", asAdmin)
	f = f.restored()
	f.want(200, `"type":"DELETE","key":"/a/k","author":"admin"`, "GET /v1/history/a/k", "", app)
	f.want(200, `"type":"PUT","key":"/a/k","author":"app"`, "GET /v1/history/a/k", "", app)
	f.want(200, `"tokens":[{"name":"app","write":["/a/"],"revision":1,"time"`, "GET /v1/tokens", "", asAdmin)

	f.want(409, "already", "POST /v1/tokens", `{"name":"app"}`, asAdmin)
	f.want(400, "admin", "POST /v1/tokens", `{"name":"admin"}`, asAdmin)
	f.want(400, "slash", "POST /v1/tokens", `{"name":"x","read":["/a"]}`, asAdmin)
	f.want(400, "slash", "POST /v1/tokens", `{"name":"x","write":[""]}`, asAdmin)
	f.want(400, "random", "POST /v1/tokens", `{"name":"x","secret":"tenure_short"}`, asAdmin)
	f.want(400, "its own", "POST /v1/tokens", `{"name":"x"}`, asAdmin, "Idempotency-Key: k")
	f.want(404, "", "DELETE /v1/tokens/x", "", asAdmin)
}

func TestANodeThatLagsJudgesTokensAsTheLeaderDoes(t *testing.T) {
	f := newGuardedFixture(t)
	old := f.token("old", `{"write":["/"]}`)
	f.backend.Lag()
	f.want(200, "", "DELETE /v1/tokens/old", "", asAdmin)
	renewed := f.token("old", `{"write":["/"]}`)
	f.want(200, "", "PUT /v1/kv/k", "v", renewed)
	f.want(404, "not_found", "GET /v1/kv/k?consistency=stale", "", renewed)
	f.want(401, "revoked", "GET /v1/kv/k", "", old)
	f.want(401, "revoked", "PUT /v1/kv/k", "v", old)
}

func TestRevokingATokenEndsItsWatch(t *testing.T) {
	f := newGuardedFixture(t)
	server := httptest.NewServer(f.API)
	defer server.Close()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/v1/watch", nil)
	r.Header.Set("Authorization", strings.TrimPrefix(f.token("app", `{"read":["/"]}`), "Authorization: "))
	response, err := server.Client().Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	if line, err := lines.ReadString('\n'); !strings.Contains(line, "PROGRESS") {
		t.Fatalf("the watch began with %q, %v", line, err)
	}
	f.want(200, "", "DELETE /v1/tokens/app", "", asAdmin)
	f.want(200, "", "PUT /v1/kv/late", "v", asAdmin)
	if rest, _ := io.ReadAll(lines); !bytes.Contains(rest, []byte("revoked")) || bytes.Contains(rest, []byte("late")) {
		t.Errorf("the watch ended with %s", rest)
	}
}
