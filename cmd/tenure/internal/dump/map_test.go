package dump

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenure/tenure/api"
)

func TestReadMap(t *testing.T) {
	fromYAML := map[string]string{
		"/app/octal": "010", "/app/answer": "no", "/app/version": "1.10", "/app/date": "2001-01-01", "/app/null": "null",
		"/app/empty": "", "/app/no-slash": "it's", "/app/alias": "it's", "/app/binary": "\xff\x00\n", "/app/路由/é": "ünï",
		"/app/lines": "one\n\ntwo # still the value\n", "/app/route": `{"upstream":"api.internal:8080"}`,
	}
	fromJSON := map[string]string{
		"/app/version": "1.10", "/app/big": "12345678901234567890", "/app/on": "true",
		"/app/empty": "", "/app/no-slash": "😀", "/app/路由/é": "one\r\ntwo",
	}
	for _, tc := range []struct {
		name, text string
		want       map[string]string
	}{
		{"map.yaml", sample(t, "map.yaml"), fromYAML},
		{"-", sample(t, "map.yaml") + "---\n", fromYAML},
		{"map.json", sample(t, "map.json"), fromJSON},
		{"-", sample(t, "map.json"), fromJSON},
		{"json.yaml", sample(t, "map.json"), fromJSON},
		{"flow.yaml", "{a: 010, b: no} # comment\n", map[string]string{"/a": "010", "/b": "no"}},
		{"-", "{}", map[string]string{}},
	} {
		for saving, file := range savings(t, tc.text) {
			got, err := ReadMap(file, tc.name)
			if err != nil {
				t.Fatalf("%s, %s: %v", tc.name, saving, err)
			}
			if diff := cmp.Diff(tc.want, contents(got)); diff != "" {
				t.Errorf("%s, %s (-want +got):\n%s", tc.name, saving, diff)
			}
		}
	}
}

func TestReadMapRefuses(t *testing.T) {
	for text, want := range map[string][]string{
		"":                             {"empty"},
		"# nothing\n":                  {"no keys"},
		"- a\n":                        {"line 1", "must be a map"},
		"/a: 1\n\na: 2\n":              {"line 3", `"/a" is repeated from line 1`},
		"/a: 1\n/b:":                   {"line 2", `"/b" has no value`},
		"/a: 1\n/b":                    {"line 2"},
		"/a: 1\n/b: \"cut":             {"line 2"},
		"/a: b: c\n":                   {"line 1", "not valid YAML"},
		"/a: @b\n":                     {"line 1", "not valid YAML"},
		"/a: 1\n/b: 2\n- c\n":          {"line 3:", "not valid YAML"},
		"/a: 1\n/b: *.example\n":       {"line 2:", "not valid YAML"},
		"/a: 1\n/b: *none\n":           {"line 2:", "unknown anchor"},
		"/a: 1\n/b: \x1b\n":            {"line 2:", "control characters"},
		"/a:\n  b: 1\n":                {"line 1", `"/a" is a map or a list`},
		"/a: !secret x\n":              {"line 1", "!secret"},
		"/a: !!binary '*'\n":           {"line 1", "base64"},
		"[a]: 1\n":                     {"line 1", "must be text"},
		"/a: 1\n---\n/b: 2\n":          {"line 2", "second document"},
		"\"/a\\tb\": 1\n":              {"line 1", "control character"},
		"/a: caf\xe9\n":                {"line 1", "UTF-8"},
		"/\x00a\x00:\x00 \x001\x00":    {"line 1", "UTF-16 with a byte-order mark"},
		"{\"/a\":1,\n\"/a\":2}":        {"line 2", `"/a" is repeated from line 1`},
		"{\"/a\":1,\n\"/b\":2":         {"line 2", "truncated"},
		"{\"/a\":1 // one\n}":          {"line 1", "not valid JSON"},
		"{\n\"/a\":\"\\ud83d\"}":       {"line 2", "surrogate"},
		`{"/a":1,}`:                    {"line 1", "not valid JSON"},
		`{"/a":null}`:                  {"line 1", `"/a" has no value`},
		`{"/a":{}}`:                    {"line 1", `"/a" is a map or a list`},
		"/big: " + oversized() + "\n":  {"line 1", `"/big"`, "limit"},
		`{"` + oversized() + `":true}`: {"line 1", "shorten it"},
	} {
		_, err := ReadMap(strings.NewReader(text), "-")
		wantError(t, err, want...)
	}
}

func oversized() string { return strings.Repeat("x", api.MaxValueBytes+1) }

func TestReadTxn(t *testing.T) {
	want := api.Txn{If: []api.Condition{api.IfRevision("/a", 0)}, Then: []api.Op{api.Put("/a", []byte{})}, Else: []api.Op{}}
	for saving, file := range savings(t, `{"if":[{"key":"/a","revision":0}],"then":[{"op":"put","key":"/a","value":""}],"else":[]}`) {
		got, err := ReadTxn(file)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", saving, err, diff)
		}
	}
	for text, want := range map[string]string{
		`{"iff":[]}`:                         `unknown field "iff"`,
		`{"if":[],"if":[]}`:                  `"if" is repeated`,
		`{"if":[{"key":"/a","revison":1}]}`:  `unknown field "revison"`,
		`{"then":[{"op":"put","key":"/a"}]}`: `"/a" has no value`,
		`{} {}`:                              "not valid JSON",
		`[]`:                                 "an object belongs here",
	} {
		_, err := ReadTxn(strings.NewReader(text))
		wantError(t, err, want)
	}
}
