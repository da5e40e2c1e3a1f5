package rules

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/testutil/tier"
)

func compiled(t *testing.T, schema string) *Rule {
	t.Helper()
	rule, err := Compile(&pb.Rule{Prefix: "/a/", Schema: []byte(schema)})
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestValues(t *testing.T) {
	const route = `{"type":"object","required":["url"],"additionalProperties":false,"properties":{
		"url":{"type":"string","format":"uri"},"ports":{"items":{"$ref":"#/$defs/port"}}},"$defs":{"port":{"type":"integer","maximum":65535}}}`
	const closed = `{"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false}`
	const tree = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","additionalProperties":{"$ref":"#"}}`
	for _, c := range []struct{ schema, value, want string }{
		{route, `{"url":"http://x","ports":[80]}`, ""},
		{route, `{"url":"http://x","ports":[80,"81",70000]}`, `at "/ports/1": got string, want integer; at "/ports/2": maximum: got 70,000, want 65,535`},
		{route, `{"ulr":"http://x"}`, `at the top: additional properties 'ulr' not allowed; at the top: missing property 'url'`},
		{route, `{"url":"no scheme"}`, `at "/url": 'no scheme' is not valid uri: relative url`},
		{route, `{"url":`, "the value cannot be read as JSON: it ends early"},
		{route, ``, "the value cannot be read as JSON: it is empty"},
		{route, `url: x`, "the value cannot be read as JSON: invalid character 'u' looking for beginning of value, at byte 1"},
		{route, "\uFEFF{}", "the value cannot be read as JSON: it starts with a byte-order mark"},
		{route, "\xff", "the value is not UTF-8, and so neither JSON nor text"},
		{route, `{"url":"http://x","ports":[1e9999999]}`, "the value cannot be read as JSON: it has a number of over 100 digits, or with an exponent beyond 400"},
		{`{"required":["url"]}`, `{"url`, "the value cannot be read as JSON: it ends early"},
		{closed, `{"a":1}`, ""},
		{closed, `{"a":1,"b":2}`, `at "/b": false schema`},
		{tree, `{"a":{"b":{}}}`, ""},
		{tree, `{"a":{"b":1}}`, `at "/a/b": got number, want object`},
		{tree, strings.Repeat(`{"a":`, 70) + "{}" + strings.Repeat("}", 70), "the value cannot be read as JSON: it nests more than 64 deep"},
		{`{"enum":["blue","green"]}`, `blue`, ""},
		{`{"enum":["blue","green"]}`, `"blue"`, ""},
		{`{"enum":["blue","green"]}`, `red`, "at the top: value must be one of 'blue', 'green'"},
		{`{"type":"string","maxLength":4}`, `8080`, ""},
		{`{"type":"string","maxLength":4}`, `80800`, "at the top: maxLength: got 5, want 4"},
		{`{"type":"string"}`, `{"a":1}`, "at the top: got object, want string"},
		{`{"type":"string","minLength":1}`, `""`, "at the top: minLength: got 0, want 1"},
		{`{"type":"integer"}`, "8080\n", ""},
		{`{"anyOf":[{"type":"integer"},{"type":"boolean"}]}`, `[]`, "no alternative fits (at the top: got array, want boolean, or at the top: got array, want integer)"},
	} {
		if got := compiled(t, c.schema).Objection("/a/k", []byte(c.value), false); got != c.want {
			t.Errorf("%.60s:\n got %s\nwant %s", c.value, got, c.want)
		}
	}
}

func TestASecretValueIsNotQuoted(t *testing.T) {
	set := &pb.RuleSet{Rules: []*pb.Rule{
		{Prefix: "/a/", Schema: []byte(`{"type":"object","properties":{"p":{"pattern":"^x"}}}`)}, {Prefix: "/a/s/", Secret: true},
	}}
	for _, value := range []string{`{"p":"hunter2"}`, `hunter2`} {
		err := new(Checker).Check(set, &pb.Txn{Then: []*pb.Op{{Key: "/a/s/k", Value: []byte(value)}}})
		if !errors.Is(err, api.ErrInvalid) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "'h'") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestEveryPutOfATransactionIsChecked(t *testing.T) {
	set := &pb.RuleSet{Rules: []*pb.Rule{
		{Prefix: "/traefik/", KeyPatterns: []string{`http/routers/[^/]+/(rule|service)`, `http/services/.+`}},
		{Prefix: "/traefik/http/services/", Schema: []byte(`{"type":"integer"}`)},
	}}
	one := func(op *pb.Op) []*pb.Op { return []*pb.Op{op} }
	typo := &pb.Op{Key: "/traefik/http/routers/shop/rules"}
	var checker Checker
	for i, c := range []struct {
		txn  *pb.Txn
		want string
	}{
		{&pb.Txn{Then: []*pb.Op{{Key: "/traefik/http/routers/shop/rule"}, {Key: "/traefik2/any"}, {Key: "/traefik/http/services/s", Value: []byte("1")}}}, ""},
		{&pb.Txn{Then: one(&pb.Op{Kind: pb.Op_DELETE, Key: typo.Key})}, ""},
		{&pb.Txn{Then: one(&pb.Op{Key: "/traefik/http/services/s", KeepValue: true})}, ""},
		{&pb.Txn{Then: one(typo)}, `"/traefik/http/routers/shop/rules" breaks the rule of "/traefik/", so nothing was written: the name "http/routers/shop/rules" matches no key pattern`},
		{&pb.Txn{Otherwise: one(&pb.Op{Kind: pb.Op_TXN, Txn: &pb.Txn{Then: one(typo)}})}, "matches no key pattern"},
		{&pb.Txn{Then: one(&pb.Op{Key: "/traefik/http/services/s", Value: []byte("true")})}, `the rule of "/traefik/http/services/"`},
	} {
		if err := checker.Check(set, c.txn); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d: got %v, want %q", i, err, c.want)
		}
	}
}

func TestARuleThatCannotBeUsedIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for schema, want := range map[string]string{
		`{"$ref":"` + server.URL + `"}`:    "nothing is loaded",
		`{"$schema":"` + server.URL + `"}`: "nothing is loaded",
		`{"$ref":"file://` + file + `"}`:   "nothing is loaded",
		`{"$ref":"other.json"}`:            `refers to "other.json"`,
		`{"$ref":"#/$defs/none"}`:          "not found",
		`{"type":"strng"}`:                 `not a valid JSON Schema: no alternative fits (at "/type"`,
		`{"pattern":"(?=x)"}`:              "not a valid JSON Schema",
		`{"$dynamicRef":"#"}`:              "not supported",
		`{"allOf":[` + strings.Repeat("{},", maxSchemaObjects) + `{}]}`: "the limit is 10000",
		`{"pattern":"` + strings.Repeat("a{1000}", 1000) + `"}`:         "too complex",
	} {
		if _, err := Compile(&pb.Rule{Schema: []byte(schema)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %.400v, want %q", schema, err, want)
		}
	}
	if _, err := Compile(&pb.Rule{KeyPatterns: []string{"a)|(b"}}); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("a pattern with stray brackets: got %v", err)
	}
}

func TestCheckingHasABound(t *testing.T) {
	tier.Alone(t)
	doubling := `{"$ref":"#/$defs/0","$defs":{`
	for i := range 60 {
		doubling += fmt.Sprintf(`"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
	}
	doubling += `"60":{"type":"integer"}}}`
	for schema, value := range map[string]string{
		doubling: "1",
		strings.Replace(doubling, `"$ref":"#/$defs/0"`, `"not":{"$ref":"#/$defs/0"}`, 1): "1",
		`{"items":{"enum":[` + strings.Repeat("1,", 20_000) + `2]}}`:                     "[" + strings.Repeat("2,", 100_000) + "2]",
		`{"pattern":"^([ab]{0,1000}c?)*$"}`:                                              strings.Repeat("a", api.MaxValueBytes),
	} {
		if got := compiled(t, schema).Objection("/a/k", []byte(value), false); !strings.Contains(got, "too many steps") {
			t.Errorf("%.60s: got %q", schema, got)
		}
	}
	ordinary := compiled(t, `{"type":"array","uniqueItems":true,"items":{"type":"object","required":["name"],"properties":{"name":{"pattern":"^[a-z0-9-]+$"}}}}`)
	var items []string
	for i := range api.MaxValueBytes / 25 {
		items = append(items, fmt.Sprintf(`{"name":"route-%d"}`, i))
	}
	if got := ordinary.Objection("/a/k", []byte("["+strings.Join(items, ",")+"]"), false); got != "" {
		t.Errorf("an ordinary value of the largest size: %s", got)
	}
}
