package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node"
	"github.com/tenure/tenure/node/internal/httpapi"
)

func loadSpec(t *testing.T) *openapi3.T {
	t.Helper()
	spec, err := openapi3.NewLoader().LoadFromFile("../../../api/openapi.yaml")
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	// Users must allow for new fields. Here, one that the spec leaves out is a fault.
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return spec
}

func TestSpecHasTheServersRoutesAndParameters(t *testing.T) {
	documented := map[string][]string{}
	for path, item := range loadSpec(t).Paths.Map() {
		for method, op := range item.Operations() {
			var query []string
			for _, p := range op.Parameters {
				if p.Value.In == openapi3.ParameterInQuery {
					query = append(query, p.Value.Name)
				}
			}
			documented[method+" "+path] = query
		}
	}
	if diff := cmp.Diff(httpapi.Routes(), documented, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("-served +documented:\n%s", diff)
	}
}

// tour calls a real node, and holds each request and reply to the spec.
type tour struct {
	*testing.T
	spec     *openapi3.T
	endpoint string
	visited  map[string]bool
}

// call makes a request such as "PUT /v1/kv/{key}", with the values of the path's parameters.
func (t *tour) call(status int, request, body string, params ...string) []byte {
	t.Helper()
	route, query, _ := strings.Cut(request, "?")
	method, template, _ := strings.Cut(route, " ")
	op := t.spec.Paths.Value(template).GetOperation(method)
	t.visited[route] = true
	segments := strings.Split(template, "/")
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i], params = params[0], params[1:]
		}
	}
	if op.RequestBody != nil && status == http.StatusOK {
		if media := op.RequestBody.Value.Content.Get("application/json"); media != nil {
			t.check(request, media.Schema.Value, []byte(body))
		}
	}

	r, _ := http.NewRequestWithContext(t.Context(), method, t.endpoint+strings.Join(segments, "/")+"?"+query, strings.NewReader(body))
	r.Header.Set(api.HeaderTimeout, "1m")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	described := op.Responses.Status(response.StatusCode)
	if described == nil {
		described = op.Responses.Default()
	}
	contentType := response.Header.Get("Content-Type")
	media := described.Value.Content.Get(contentType)
	if media == nil {
		t.Fatalf("%s: the spec has no reply %d of type %q", request, response.StatusCode, contentType)
	}
	if contentType == "application/x-ndjson" {
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if t.check(request, media.Schema.Value, lines.Bytes()); strings.Contains(lines.Text(), "PROGRESS") {
				return nil
			}
		}
	}
	reply, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		t.Fatalf("%s: got %d %s, want %d", request, response.StatusCode, reply, status)
	}
	if contentType != "application/octet-stream" && !strings.HasPrefix(contentType, "text/plain") {
		t.check(request, media.Schema.Value, reply)
	}
	return reply
}

func (t *tour) check(request string, schema *openapi3.Schema, document []byte) {
	t.Helper()
	var value map[string]any
	err := json.Unmarshal(document, &value)
	if err == nil {
		err = schema.VisitJSON(value)
	}
	if err != nil {
		t.Errorf("%s: %s does not match the spec: %v", request, document, err)
	}
}

func parse[T any](t *tour, reply []byte) (v T) {
	if err := json.Unmarshal(reply, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func openNode(t *testing.T, config node.Config) *node.Node {
	t.Helper()
	config.DataDir, config.Logger = t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), nil))
	config.HTTPAddr, config.RaftAddr, config.GossipAddr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	n, err := node.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	if err := n.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestRepliesMatchTheSpec(test *testing.T) {
	silentBroker, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		test.Fatal(err)
	}
	defer silentBroker.Close()
	kafka := node.KafkaConfig{KafkaConnection: api.KafkaConnection{Brokers: []string{silentBroker.Addr().String()}}}
	n := openNode(test, node.Config{Name: "n1", Kafka: kafka})
	t := &tour{T: test, spec: loadSpec(test), endpoint: n.Endpoint(), visited: map[string]bool{}}

	t.keys()
	t.placement()
	t.ownership()
	t.call(200, "PUT /v1/kafka/routes?prefix=/a/", `{"topic":"a","compact":true}`)
	t.call(200, "GET /v1/kafka/routes", "")
	t.call(200, "DELETE /v1/kafka/routes?prefix=/a/", "")
	t.call(409, "POST /v1/kafka/takeover", "")
	t.call(503, "GET /v1/gateways", "")
	t.call(400, "GET /v1/gateways?state=asleep", "")
	t.call(503, "DELETE /v1/gateways/{name}", "", "edge")
	t.call(200, "PATCH /v1/settings", `{"change_log_bytes":1024,"change_log_max_bytes":1024,"history_bytes":1024}`)
	t.call(200, "GET /v1/settings", "")
	t.call(200, "POST /v1/tokens", `{"name":"app","read":["/"],"write":["/a/"],"read_types":["*"],"write_types":["device"]}`)
	t.call(200, "GET /v1/whoami", "")
	t.call(200, "GET /v1/tokens", "")
	t.call(200, "DELETE /v1/tokens/{name}", "", "app")
	t.call(200, "GET /debug/pprof/{name}", "", "heap")
	t.call(200, "GET /v1/audit", "")
	t.call(410, "GET /v1/watch?after_revision=1", "")
	for _, route := range []string{"GET /v1/hash", "GET /metrics", "GET /v1/backup", "GET /v1/status", "GET /healthz", "GET /readyz"} {
		t.call(200, route, "")
	}
	for _, name := range []string{"n2", "n3"} {
		openNode(test, node.Config{Name: name, Join: []string{n.GossipAddr()}, NonVoter: true})
	}
	t.call(200, "POST /v1/members/{name}/leave", "", "n2")
	t.call(200, "DELETE /v1/members/{name}", "", "n3")
	t.call(200, "GET /v1/members", "")

	for _, route := range slices.Sorted(maps.Keys(httpapi.Routes())) {
		if !t.visited[route] {
			t.Errorf("no reply of %s was checked; add a call to this test", route)
		}
	}
}

func (t *tour) keys() {
	first := parse[api.WriteResult](t, t.call(200, "PUT /v1/kv/{key}", "text", "a/text")).Revision
	t.call(200, "PUT /v1/kv?key=/a/binary", "\xff\x00")
	t.call(200, "GET /v1/kv/{key}", "", "a/text")
	t.call(404, "GET /v1/kv/{key}", "", "absent")
	t.call(200, "GET /v1/kv?key=/a/text", "")
	t.call(200, "GET /v1/kv?prefix=/a/", "")
	t.call(200, "GET /v1/browse", "")
	t.call(200, "GET /v1/search?contains=a", "")
	t.call(200, "GET /v1/browse?prefix=/a/", "")
	t.call(200, "GET /v1/kv?prefix=/none/", "")
	t.call(200, "POST /v1/txn", `{"if":[{"key":"/a/text","value":"text"},{"key":"/b","exists":false}],
		"then":[{"op":"put","key":"/b","value_base64":"/w=="},{"op":"get","key":"/b"},{"op":"delete","key":"/a/text"}],"else":[]}`)
	t.call(200, "POST /v1/batch", `{"requests":[{"then":[{"op":"get","key":"/b"}]},{"if":[{"key":"/b","exists":false}],"idempotency_key":"k"}]}`)
	t.call(412, "POST /v1/txn", `{"if":[{"key":"/b","revision":0}]}`)
	t.call(200, "GET /v1/history/{key}", "", "a/text")
	t.call(200, "GET /v1/history?key=/never", "")
	t.call(200, "GET /v1/history?prefix=/a/&since=1h", "")
	t.call(200, "GET /v1/revision?at=0s", "")
	t.call(200, "PUT /v1/rules?prefix=/a/", `{"schema":{"type":"object"},"key_patterns":[".*"]}`)
	t.call(200, "GET /v1/rules", "")
	t.call(200, "GET /v1/rules?prefix=/a/", "")
	t.call(200, "DELETE /v1/rules?prefix=/a/", "")
	t.call(200, fmt.Sprint("GET /v1/diff?from=", first), "")
	rollback := fmt.Sprintf(`{"prefix":"/a/","revision":%d}`, first)
	t.call(200, "POST /v1/rollback?dry_run=true", rollback)
	t.call(200, "POST /v1/rollback", rollback)
	t.call(200, "GET /v1/snapshot?ownership=true", "")
	t.call(200, "GET /v1/watch?initial=true", "")
	t.call(200, "GET /v1/watch?after_revision=0", "")
	t.call(200, "DELETE /v1/kv/{key}", "", "b")
	t.call(200, "DELETE /v1/kv?prefix=/a/", "")
}

func (t *tour) ownership() {
	const entity, candidate = "/v1/entities/{type}/{id}", "/v1/entities/{type}/{id}/candidates/{name}"
	t.call(200, "GET /v1/policies", "")
	t.call(200, "PUT /v1/policies/{type}", `{"strategy":"least-loaded"}`, "device")
	t.call(200, "GET /v1/policies/{type}", "", "device")
	t.call(200, "GET /v1/policies", "")
	lease := parse[api.Lease](t, t.call(200, "POST /v1/workers", `{"name":"w","ttl":"60s","remove_after":"1h"}`)).ID
	t.call(409, "POST /v1/workers", `{"name":"w"}`)
	token := parse[api.Entity](t, t.call(200, "PUT "+candidate, "", "device", "a%2Fb", "w")).FencingToken
	t.call(200, "PUT "+candidate, "", "device", "a%2Fb", "n1")
	t.call(200, "POST /v1/workers/{name}/renew", fmt.Sprintf(`{"lease":%q,"seen":0}`, lease), "w")
	t.call(200, "DELETE "+candidate, "", "device", "a%2Fb", "w")
	t.call(200, "POST "+entity+"/decline", fmt.Sprintf(`{"lease":%q,"fencing_token":%d}`, lease, token), "device", "a%2Fb")
	t.call(200, "POST "+entity+"/release", fmt.Sprintf(`{"lease":%q,"fencing_token":%d}`, lease, token), "device", "a%2Fb")
	t.call(200, "GET "+entity, "", "device", "a%2Fb")
	t.call(200, "GET /v1/entities", "")
	t.call(200, "GET /restconf/operational/entity-owners:entity-owners", "")
	t.call(200, "GET /v1/workers", "")
	t.call(200, "GET /v1/workers/{name}", "", "w")
	t.call(200, "POST /v1/workers/{name}/stop", fmt.Sprintf(`{"lease":%q}`, lease), "w")
	t.call(200, "DELETE /v1/workers/{name}", "", "w")
	t.call(200, "DELETE "+entity, "", "device", "a%2Fb")
	t.call(200, "GET /v1/watch?ownership=true&after_revision=0", "")
}

func (t *tour) placement() {
	const seat, drain, transfer = "/v1/pools/{type}/{name}", "/v1/drains/{name}", "POST /v1/entities/{type}/{id}/transfer"
	t.call(200, "POST /v1/workers", `{"name":"p","ttl":"60s"}`)
	t.call(200, "PUT "+seat, `{"weight":2,"capacity":3}`, "shard", "p")
	for _, bad := range []string{`{"weight":0}`, `{"weight":-1}`, `{"weight":0.5}`, `{"capacity":0}`} {
		t.call(400, "PUT "+seat, bad, "shard", "p")
	}
	t.call(200, "PUT /v1/entities/{type}/{id}", "", "shard", "0")
	t.call(200, "POST /v1/entities/{type}", `{"ids":["1","2","3"]}`, "shard")
	t.call(200, "GET /v1/entities?unowned=true", "")
	t.call(200, "PUT "+drain+"?dry_run=true", "{}", "p")
	t.call(409, transfer, `{"to":"n1"}`, "shard", "0")
	t.call(200, "PUT "+seat, "{}", "shard", "n1")
	t.call(200, "POST /v1/rebalance?dry_run=true", `{"type":"shard"}`)
	t.call(200, "POST /v1/rebalance", `{"type":"shard","max_moves":1}`)
	t.call(404, "POST /v1/rebalance", `{"type":"unknown"}`)
	t.call(200, "GET /v1/rebalance?type=shard", "")
	t.call(200, "DELETE /v1/rebalance?type=shard", "")
	t.call(200, transfer+"?dry_run=true", `{"to":"n1"}`, "shard", "0")
	t.call(200, transfer, `{"to":"n1"}`, "shard", "0")
	t.call(200, "GET /v1/entities/{type}/{id}", "", "shard", "0")
	t.call(200, "DELETE "+seat, "", "shard", "n1")
	t.call(200, "PUT "+drain, `{"max_moves":5}`, "p")
	t.call(200, "GET "+drain, "", "p")
	t.call(200, "GET /v1/types", "")
	t.call(200, "GET /v1/spread?type=shard", "")
	t.call(200, "GET /v1/moves?type=shard", "")
	t.call(200, "GET /v1/drains", "")
	t.call(200, "GET /v1/pools/{type}", "", "shard")
	t.call(200, "DELETE "+drain, "", "p")
	t.call(404, "GET "+drain, "", "p")
}
