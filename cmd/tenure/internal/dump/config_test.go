package dump

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenure/tenure/api"
)

func readConfig(r io.Reader, name string, options ConfigOptions) ([]api.Item, error) {
	config, err := NewConfig(options)
	if err == nil {
		err = config.ReadFile(r, name)
	}
	if err != nil {
		return nil, err
	}
	return config.Items()
}

// wantKeys holds a file to its keys, however it is saved.
func wantKeys(t *testing.T, name, text string, options ConfigOptions, want map[string]string) {
	t.Helper()
	for saving, file := range savings(t, text) {
		got, err := readConfig(file, name, options)
		if diff := cmp.Diff(want, contents(got)); err != nil || diff != "" {
			t.Errorf("%s, %s: %v (-want +got):\n%s", name, saving, err, diff)
			return
		}
	}
}

func TestSamples(t *testing.T) {
	shop := map[string]string{"/shop/currency": "EUR", "/shop/open": "yes"}
	for _, tc := range []struct {
		name, under string
		want        map[string]string
	}{
		{"nested.yaml", "", map[string]string{"/shop/currency": "EUR", "/shop/backends/0/url": "http://127.0.0.1:8001", "/shop/backends/1/url": "http://127.0.0.1:8002"}},
		{"merge-key.yaml", "", shop},
		{"profiles.yaml", "", shop},
		{"shop.properties", "/app/", map[string]string{"/app/shop.currency": "EUR", "/app/shop.open": "yes"}},
		{"misread.properties", "", map[string]string{"/banner": "Note: closed on Sundays", "/footer": "Tip: order early"}},
		{"shop.env", "/app/", map[string]string{"/app/CURRENCY": "EUR", "/app/OPEN": "yes"}},
		{"tenure-export.json", "old/", map[string]string{"/old/a//b": "<a> & \"b\"\r\n", "/old/bin": "\xff\x00\n", "/old/empty": "", "/old/escape": "\x1b[0m", "/old/路由/é": "ünï"}},
	} {
		wantKeys(t, tc.name, sample(t, tc.name), ConfigOptions{Under: tc.under}, tc.want)
	}
}

func TestTheFormatComesFromTheNameOrTheOption(t *testing.T) {
	const text = "a=b: 'c' # d\n"
	asYAML, asProperties, asEnv := map[string]string{"/a=b": "c"}, map[string]string{"/a": "b: 'c' # d"}, map[string]string{"/a": "b: 'c'"}
	for name, want := range map[string]map[string]string{
		"stdin": asYAML, "a.conf": asYAML, "a.YML": asYAML, ".env.yaml": asYAML,
		"A.PROPERTIES": asProperties, "dir/.env": asEnv, "dir/.env.production": asEnv, "prod.env": asEnv,
	} {
		wantKeys(t, name, text, ConfigOptions{}, want)
		wantKeys(t, name, text, ConfigOptions{Format: "properties"}, asProperties)
	}
	_, err := NewConfig(ConfigOptions{Format: "toml"})
	wantError(t, err, `"toml" is unknown`)
}

func TestFilesAndDocumentsAreMerged(t *testing.T) {
	const profiles = "port: 1\nname: a\n---\n---\nport: 2\n"
	_, err := readConfig(strings.NewReader(profiles), "p.yaml", ConfigOptions{})
	wantError(t, err, `p.yaml, document 2, line 5: the key "/port" is repeated from document 1, line 1`, "--document")
	wantKeys(t, "p.yaml", profiles, ConfigOptions{Document: 2}, map[string]string{"/port": "2"})
	_, err = readConfig(strings.NewReader(profiles), "p.yaml", ConfigOptions{Document: 3})
	wantError(t, err, "no document 3", "has 2")

	config, _ := NewConfig(ConfigOptions{})
	if err := errors.Join(config.ReadFile(strings.NewReader("a: 1\nb: 2\nc: 3"), "one.yaml"), config.ReadFile(strings.NewReader("c=3\n/a=1"), "two.properties")); err != nil {
		t.Fatal(err)
	}
	_, err = config.Items()
	wantError(t, err, "2 keys are refused",
		`two.properties, line 1: the key "/c" is repeated from one.yaml, line 3`,
		`two.properties, line 2: "/a", and "a" from one.yaml, line 1, are both the key "/a"`)
}

func TestFlatMaps(t *testing.T) {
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
		wantKeys(t, tc.name, tc.text, ConfigOptions{}, tc.want)
	}
}

func TestMapsThatAreRefused(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                  {"empty"},
		"# nothing\n":                       {"no keys"},
		"- a\n":                             {"line 1", "must be a map"},
		"/a: 1\n\na: 2\n":                   {"line 3", `"a", and "/a" from line 1, are both the key "/a"`},
		"/a: 1\n/b:":                        {"line 2", `"/b" has no value`},
		"/a: 1\n/b":                         {"line 2"},
		"/a: 1\n/b: \"cut":                  {"line 2"},
		"/a: b: c\n":                        {"line 1", "not valid YAML"},
		"/a: @b\n":                          {"line 1", "not valid YAML"},
		"/a: 1\n/b: 2\n- c\n":               {"line 3:", "not valid YAML"},
		"/a: 1\n/b: *.example\n":            {"line 2:", "not valid YAML"},
		"/a: 1\n/b: *none\n":                {"line 2:", "unknown anchor"},
		"/a: 1\n/b: \x1b\n":                 {"line 2:", "control characters"},
		"/a:\n  b: 1\n":                     {"line 1", `"/a" is a map or a list`},
		"/a: !secret x\n":                   {"line 1", "!secret"},
		"/a: !!binary '*'\n":                {"line 1", "base64"},
		"[a]: 1\n":                          {"line 1", "must be text"},
		"a: 1\nb:":                          {"line 2", `"b" has no value`},
		"a: {b: 1}\n/c:":                    {"line 2", `"/c" has no value`},
		"a:\n  /b: [1]\n":                   {"line 2", `"/b" is a map or a list`},
		"a: {b: 1}\na: {c: 2}\n":            {"line 2", `"a" is repeated from line 1`},
		"a/b: 1\na: {b: 2}\n":               {"line 2", `"/a/b" is repeated from line 1`},
		"a: !Ref {b: 1}\n":                  {"line 1", "!Ref"},
		"a: {{ .Values.a }}\n":              {"line 1", "must be text"},
		"<<: 1\n":                           {"line 1", "merges a map"},
		"<<: {a: 1,\n a: 2}\n":              {"line 2", `"/a" is repeated from line 1`},
		"a: &a\n  b: *a\n":                  {"line 2", "inside its own anchor"},
		"a: &a\n  <<: *a\n":                 {"line 2", "inside its own anchor"},
		"a:\n\tb: 1\n":                      {"line 2 is indented with a tab"},
		"```yaml\na: 1\n```\n":              {"Markdown"},
		"a:\n  b:\u00a01\n  c: 2\n":         {"line 2 has a no-break space"},
		"a:\n  b:\u00a01\n":                 {"line 2", "no-break space"},
		"a:\n\u00a0\u00a0b: [1]\n":          {"line 2", "no-break space"},
		"A=1\nB=2\n":                        {"line 1", "--format"},
		sample(t, "etcdctl-dump.json"):      {"tenure import"},
		sample(t, "consul-export.json"):     {"tenure import"},
		sample(t, "etcd/v2-recursive.json"): {"tenure import"},
		strings.Repeat(`{"abc":`, 5000) + "1" + strings.Repeat("}", 5000): {"line 1", "shorten it"},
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
		_, err := readConfig(strings.NewReader(text), "-", ConfigOptions{})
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
