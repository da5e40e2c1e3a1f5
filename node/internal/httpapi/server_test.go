package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/listener"
	"github.com/tenure/tenure/node/internal/metrics"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/node/internal/service/servicetest"
)

type fixture struct {
	testing.TB
	*API
	backend *servicetest.Node
}

func newFixture(t testing.TB) fixture { return fixtureWith(t, service.Config{MaxWatches: 100}) }

func fixtureWith(t testing.TB, config service.Config) fixture {
	s, backend := servicetest.Start(t, config)
	sample := func() metrics.Sample { return metrics.Sample{View: backend.View()} }
	return fixture{t, New(t.Context(), s, metrics.New(sample)), backend}
}

// addMember makes n1 a member.
func (f fixture) addMember() {
	join := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinMember{JoinMember: &pb.JoinMember{Name: "n1", Id: "id", Lease: "lease", Ttl: 3e9}}}
	if err := f.backend.WriteAll(f.Context(), []*pb.Command{join.Command()})[0].Refusal.Err(); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) nameCluster(id string) {
	f.backend.WriteAll(f.Context(), []*pb.Command{{Op: &pb.Command_NameCluster{NameCluster: &pb.NameCluster{Id: id}}}})
}

// do makes a request such as "PUT /v1/kv/a", with headers such as "If-Match: 3".
func (f fixture) do(request, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

// want checks the status of a reply, and that its body holds some text.
func (f fixture) want(status int, text, request, body string, headers ...string) {
	f.Helper()
	if w := f.do(request, body, headers...); w.Code != status || !strings.Contains(w.Body.String(), text) {
		f.Errorf("%.80s %.80s: got %d %.300s, want %d with %s", request, body, w.Code, w.Body, status, text)
	}
}

func TestKeysAreNeverCleaned(t *testing.T) {
	f := newFixture(t)
	keys := []string{"/a", "/a/", "/a//b", "/a/../b", "/b", "/./c", "/100%", "/%2F", "/a+b c?d#e", "/路由/é", "//d", "/"}
	for i, key := range keys {
		f.want(200, "revision", "PUT /v1/kv/"+url.PathEscape(key), fmt.Sprint(i))
	}
	for i, key := range keys {
		if got := f.do("GET /v1/kv?key="+url.QueryEscape(key), "").Body.String(); got != fmt.Sprint(i) {
			t.Errorf("%q holds %q, want %d", key, got, i)
		}
	}
	f.want(200, "2", "GET /v1/kv/a//b", "")
	f.want(200, "3", "GET /v1/kv/a/../b", "")
	f.want(200, "0", "GET /v1/kv//a", "")
	f.want(200, "9", "GET /v1/kv/路由/é", "")
}

func TestValuesAreTextOrBase64(t *testing.T) {
	f := newFixture(t)
	for value, want := range map[string]string{
		"":         `"value":""`,
		"<a>\t\n":  `"value":"<a>\t\n"`,
		"\xff\x00": `"value_base64":"/wA="`,
		"\x1b[0m":  `"value_base64":"G1swbQ=="`,
	} {
		f.want(200, "", "PUT /v1/kv/k", value)
		f.want(200, want, "GET /v1/kv", "")
		if got := f.do("GET /v1/kv/k", "").Body.String(); got != value {
			t.Errorf("read %q, want %q", got, value)
		}
	}
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.want(200, "", "PUT /v1/kv/k", "v")
	put := `{"op":"put","key":"/k","value":"x"}`
	for _, c := range []struct {
		status              int
		says, request, body string
	}{
		{413, "1025 bytes", "PUT /v1/kv/" + strings.Repeat("k", 1024), ""},
		{413, "524288", "PUT /v1/kv/k", strings.Repeat("v", api.MaxValueBytes+1)},
		{413, "Kafka record", "PUT /v1/kv/k", strings.Repeat(`"`, api.MaxValueBytes)},
		{413, "100001 operations", "POST /v1/txn", `{"then":[` + strings.Repeat(put+",", api.MaxLargeTxnOps) + put + `]}`},
		{400, "control character", "PUT /v1/kv/a%0Ab", ""},
		{400, "UTF-8", "PUT /v1/kv/%ff", ""},
		{400, "name a key", "PUT /v1/kv", "v"},
		{400, "lease is empty", "PUT /v1/kv/k?lease=", "v"},
		{410, "lease_lost", "PUT /v1/kv/k?lease=gone", "v"},
		{400, `unknown parameter \"prefx\"`, "DELETE /v1/kv?prefx=/a/", ""},
		{400, "give it once", "DELETE /v1/kv?prefix=/a/&prefix=/", ""},
		{400, "end in a slash", "DELETE /v1/kv?prefix=/k", ""},
		{400, "end in a slash", "DELETE /v1/kv?prefix=&all=true", ""},
		{400, "all=true", "DELETE /v1/kv?prefix=/", ""},
		{400, "cannot go with it", "DELETE /v1/kv?key=/k&prefix=/a/", ""},
		{400, "takes no body", "DELETE /v1/kv/k", `{"if":1}`},
		{400, "whole number", "GET /v1/kv?limit=-1", ""},
		{400, "does not exist yet", "GET /v1/kv/k?revision=9", ""},
		{400, "linearizable", "GET /v1/kv/k?consistency=fast", ""},
		{405, "DELETE or GET or PUT", "POST /v1/kv/k", "v"},
		{404, "no route", "GET /v2/kv", ""},
		{400, "JSON object", "POST /v1/txn", "null"},
		{400, "ends early", "POST /v1/txn", `{"then":[` + put},
		{400, "goes on after", "POST /v1/txn", `{"then":[` + put + `]}{}`},
		{400, `unknown field \"than\"`, "POST /v1/txn", `{"than":[]}`},
		{400, `unknown field \"vlaue\"`, "POST /v1/txn", `{"then":[{"op":"put","key":"/k","vlaue":"x"}]}`},
		{400, `\"revision\" is string, and must be a whole number`, "POST /v1/txn", `{"if":[{"key":"/k","revision":"1"}]}`},
		{400, `then[1]: the put of \"/k\" has no`, "POST /v1/txn", `{"then":[` + put + `,{"op":"put","key":"/k"}]}`},
		{400, "not both", "POST /v1/txn", `{"then":[{"op":"put","key":"/k","value":"","value_base64":""}]}`},
		{400, "if[0]", "POST /v1/txn", `{"if":[{"key":"/k"}],"then":[` + put + `]}`},
		{400, "if[0]", "POST /v1/txn", `{"if":[{"entity_type":"t","entity_id":"e","fencing_token":0}],"then":[` + put + `]}`},
		{400, `\"if\" twice`, "POST /v1/txn", `{"if":[{"key":"/k","exists":true}],"if":[],"then":[` + put + `]}`},
		{413, "fields and elements", "POST /v1/txn", `{"if":[` + strings.Repeat("{},", 1<<20) + `{}]}`},
		{400, "surrogate", "POST /v1/txn", `{"then":[{"op":"put","key":"/k","value":"\ud83d"}]}`},
		{400, "not UTF-8", "POST /v1/txn", "{\"then\":[{\"op\":\"put\",\"key\":\"/k\",\"value\":\"\xff\"}]}"},
		{400, "go back to", "POST /v1/rollback", `{"prefix":"/"}`},
		{400, "publish nothing", "PUT /v1/kafka/routes?prefix=/a/", `{}`},
		{400, "not both", "GET /v1/watch?initial=true&after_revision=0", ""},
		{400, "must start with", "GET /v1/watch?owner=w1,w2", ""},
		{400, "duration", "POST /v1/workers", `{"name":"w","ttl":10}`},
		{400, "invalid", "POST /v1/workers", `{"name":"w","ttl":"0s"}`},
	} {
		f.want(c.status, c.says, c.request, c.body)
	}
	if revision := f.backend.View().Revision(); revision != 1 {
		t.Errorf("the store moved to revision %d", revision)
	}
	f.want(200, "", "POST /v1/txn", "\uFEFF"+`{"then":[{"op":"put","key":"/k","value":"\\ud83d \ud83d\ude00"}]}`+"\r\n")
	f.want(200, `\ud83d 😀`, "GET /v1/kv/k", "")
}

// endless is a body without end, which counts what is read of it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestALargeBodyIsNotReadWhole(t *testing.T) {
	for length, most := range map[int64]int{1 << 40: 0, -1: api.MaxValueBytes + 1} {
		body, w := new(endless), httptest.NewRecorder()
		r := httptest.NewRequest(http.MethodPut, "/v1/kv/k", body)
		r.ContentLength = length
		if newFixture(t).ServeHTTP(w, r); w.Code != http.StatusRequestEntityTooLarge || body.read > most {
			t.Errorf("with length %d: got %d after reading %d bytes", length, w.Code, body.read)
		}
	}
}

func TestConditionalWrites(t *testing.T) {
	f := newFixture(t)
	f.want(412, "does not exist", "PUT /v1/kv/k", "a", "If-Match: *")
	f.want(200, `{"revision":1}`, "PUT /v1/kv/k", "a", "If-None-Match: *")
	f.want(412, "revision 1", "PUT /v1/kv/k", "b", "If-None-Match: *")
	f.want(412, "revision 1", "PUT /v1/kv/k", "b", `If-Match: "0"`)
	f.want(400, "If-Match", "PUT /v1/kv/k", "b", "If-Match: ")
	f.want(200, `{"revision":2}`, "PUT /v1/kv/k", "b", "If-Match: "+f.do("GET /v1/kv/k", "").Header().Get("ETag"))
	f.want(412, "revision 2", "DELETE /v1/kv/k", "", `If-Match: "1"`)
	f.want(200, `{"revision":3,"deleted":1}`, "DELETE /v1/kv/k", "", `If-Match: "2"`)
	f.want(200, `{"revision":3,"deleted":0}`, "DELETE /v1/kv/k", "")
}

func TestIdempotencyKey(t *testing.T) {
	f := newFixture(t)
	f.want(200, `{"revision":1}`, "PUT /v1/kv/k", "a", "Idempotency-Key: one")
	f.want(200, `{"revision":2}`, "PUT /v1/kv/k", "b")
	f.want(200, `{"revision":1}`, "PUT /v1/kv/k", "a", "Idempotency-Key: one")
	f.want(409, "different request", "PUT /v1/kv/k", "c", "Idempotency-Key: one")
	f.want(200, "b", "GET /v1/kv/k", "")
	lease := f.do("POST /v1/workers", `{"name":"w"}`, "Idempotency-Key: two").Body.String()
	f.want(200, lease, "POST /v1/workers", `{"name":"w"}`, "Idempotency-Key: two")
}

func TestEachRequestOfABatchHasItsOwnResult(t *testing.T) {
	f := newFixture(t)
	const body = `{"requests":[
		{"then":[{"op":"put","key":"a","value":"1"}],"idempotency_key":"once"},
		{"then":[{"op":"put","key":"b\n","value":"1"}]},
		{"if":[{"key":"b","exists":true}],"then":[{"op":"put","key":"b","value":"1"}]},
		{"then":[{"op":"get","key":"a"}]}]}`
	for range 2 {
		var got api.BatchReply
		if err := json.Unmarshal(f.do("POST /v1/batch", body).Body.Bytes(), &got); err != nil || len(got.Results) != 4 {
			t.Fatalf("got %+v, %v", got, err)
		}
		if r := got.Results; r[0].Revision != 1 || r[1].Error.Code != api.ErrInvalid || r[2].Error.Code != api.ErrPreconditionFailed || string(r[3].Results[0].Value) != "1" {
			t.Errorf("got %+v", r)
		}
	}
	f.want(400, "each of its requests", "POST /v1/batch", body, "Idempotency-Key: whole")
	f.want(413, "1000 requests", "POST /v1/batch", `{"requests":[{}`+strings.Repeat(",{}", api.MaxBatchRequests)+"]}")

	f.do("PUT /v1/kv/big", strings.Repeat("v", api.MaxValueBytes))
	const read = `{"then":[{"op":"get","key":"big"}]}`
	if size := f.do("POST /v1/batch", `{"requests":[`+strings.Repeat(read+",", 99)+read+"]}").Body.Len(); size < service.PageBytes || size > 2*service.PageBytes {
		t.Errorf("100 large reads got a reply of %d bytes, want about %d", size, service.PageBytes)
	}
}

func TestPagesAtOneRevision(t *testing.T) {
	f := newFixture(t)
	for _, key := range []string{"a/1", "a/2", "a/3", "b"} {
		f.do("PUT /v1/kv/"+key, "old")
	}
	f.want(200, `{"key":"/a/2","value":"old","revision":2}],"more":true}`, "GET /v1/kv?prefix=a/&limit=2", "")
	f.do("DELETE /v1/kv?prefix=a/", "")
	f.want(200, `{"revision":4,"items":[{"key":"/a/3","value":"old","revision":3}],"more":false}`, "GET /v1/kv?prefix=a/&after=/a/2&revision=4", "")
	f.want(200, `"revision":5,"index":2`, "GET /v1/history/a/3?limit=1", "")
	f.want(200, `"value":"old"}],"more":false`, "GET /v1/history/a/3?before=5", "")
}

func TestWatchMarksWhereToResume(t *testing.T) {
	f := newFixture(t)
	server := httptest.NewServer(f.API)
	defer server.Close()
	f.nameCluster("c1")
	f.do("POST /v1/txn", `{"then":[{"op":"put","key":"/a/1","value":""},{"op":"put","key":"/a/2","value":""},{"op":"put","key":"/b","value":""}]}`)
	response, err := http.Get(server.URL + "/v1/watch?prefix=/a/&after_revision=0&format=sse")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	f.do("DELETE /v1/kv/a/1", "")

	var got []string
	for lines := bufio.NewScanner(response.Body); len(got) < 7 && lines.Scan(); {
		var e api.Event
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &e) == nil {
			got = append(got, fmt.Sprint(e.Type, " ", e.Key, " ", e.Last))
		} else if lines.Text() != "" {
			got = append(got, lines.Text())
		}
	}
	if want := "[PUT /a/1 false id: 1@c1 PUT /a/2 true id: 1@c1 PROGRESS  false id: 2@c1 DELETE /a/1 true]"; fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestOverloadSparesRenewalsAndProbes(t *testing.T) {
	f := newFixture(t)
	// exhaust has requests hold all that a query needs, until the function that it returns is called.
	exhaust := func(q service.Query) (release func()) {
		caller, _ := f.service.Authenticate(t.Context(), "")
		ended, end := context.WithCancel(t.Context())
		end()
		var admitted []*service.Request
		for r := f.service.Begin(caller); r.Admit(ended, q) == nil; r = f.service.Begin(caller) {
			admitted = append(admitted, r)
		}
		return func() {
			for _, r := range admitted {
				r.Release()
			}
		}
	}
	release := exhaust(service.Members)
	f.want(429, "overloaded", "PUT /v1/kv/k", "v")
	f.want(410, "no leases", "POST /v1/workers/w/renew", `{"lease":"x"}`)
	f.want(404, "no token is named", "DELETE /v1/tokens/flood", "")
	f.want(200, "ok", "GET /healthz", "")
	f.want(200, "revision", "GET /v1/status", "")
	own, _ := client.New(client.Config{Endpoints: []string{"in-process"}, HTTPClient: &http.Client{Transport: f.API}})
	if _, err := own.Put(t.Context(), "k", nil); err != nil {
		t.Errorf("the node's own client got %v", err)
	}
	release()

	exhaust(service.Everything)
	f.want(429, "large reads", "GET /v1/snapshot", "", "Tenure-Timeout: 1ms")
	f.want(200, "revision", "PUT /v1/kv/k", "v")
}

func TestOtherOriginsAndReboundNamesAreRefused(t *testing.T) {
	handler := listener.NewServer(newFixture(t).API, listener.Rules{Names: []string{"tenure.test"}}).Handler
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"127.0.0.1:7420", "", 200}, {"[::1]:7420", "", 200}, {"localhost:7420", "http://localhost:7420", 200}, {"tenure.test", "", 200},
		{"tenure1:7420", "", 200}, {"tenure.default.svc", "", 200}, {"svc.rebound.test", "", 403}, {"rebound.test.", "", 403},
		{"localhost:7420", "http://other.test", 403}, {"rebound.test:7420", "http://rebound.test:7420", 403},
	} {
		r, w := httptest.NewRequest(http.MethodPost, "/v1/txn", strings.NewReader("{}")), httptest.NewRecorder()
		r.Host = c.host
		r.Header.Set("Origin", c.origin)
		if handler.ServeHTTP(w, r); w.Code != c.status {
			t.Errorf("host %s, origin %q: got %d, want %d", c.host, c.origin, w.Code, c.status)
		}
	}
	for destination, status := range map[string]int{"empty": 403, "iframe": 403, "script": 403, "document": 200} {
		r, w := httptest.NewRequest(http.MethodGet, "http://localhost/v1/kv", nil), httptest.NewRecorder()
		r.Header.Set("Sec-Fetch-Site", "cross-site")
		r.Header.Set("Sec-Fetch-Dest", destination)
		if handler.ServeHTTP(w, r); w.Code != status {
			t.Errorf("another site's read for a %s: got %d, want %d", destination, w.Code, status)
		}
	}
}

func TestMembersAreNotListedBeforeThereAreAny(t *testing.T) {
	newFixture(t).want(503, "still forming", "GET /v1/members", "")
}

// FuzzRequest holds every route to the contract: a known code, never an
// unknown outcome from a healthy backend, and no change after a refusal.
func FuzzRequest(f *testing.F) {
	for _, r := range table() {
		path := strings.NewReplacer("{", "", "}", "").Replace(r.path)
		f.Add(r.method, path, []byte(nil))
		f.Add(r.method, path+"?"+strings.Join(r.query, "=1&")+"=1", []byte(`{"name":"w","lease":"l","revision":0,"key":"/key"}`))
	}
	f.Add("POST", "/v1/txn", []byte(`{"if":[{"key":"key","value":"v"}],"then":[{"op":"put","key":"k","value":"\ud83d\ude00"}],"else":[]}`))
	binary, _ := proto.Marshal(&pb.Batch{Requests: []*pb.Batch_Request{{Txn: &pb.Txn{Then: []*pb.Op{{Key: "k"}}}}}})
	f.Add("POST", "/v1/batch", binary)
	f.Fuzz(func(t *testing.T, method, target string, body []byte) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(method + " " + target + " HTTP/1.1\r\nHost: h\r\n\r\n")))
		if err != nil {
			return
		}
		if !json.Valid(body) {
			r.Header.Set("Content-Type", pb.BatchContentType)
		}
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(string(body))), int64(len(body))
		f := newFixture(t)
		f.do("PUT /v1/kv/key", "v")
		f.addMember()
		before := f.backend.View().Revision()
		ended, end := context.WithCancel(t.Context())
		end()
		f.streams = ended
		w := httptest.NewRecorder()
		if f.ServeHTTP(w, r); w.Code == http.StatusOK {
			return
		}
		var reply api.ErrorReply
		if json.Unmarshal(w.Body.Bytes(), &reply) != nil || reply.Error.Message == "" || w.Code >= 500 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
		if revision := f.backend.View().Revision(); revision != before {
			t.Errorf("refused with %s, yet the store moved to revision %d", w.Body, revision)
		}
	})
}
