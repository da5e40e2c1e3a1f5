package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tenure/tenure/api"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// savings returns a file as different editors and shells save it.
func savings(t *testing.T, text string) map[string]io.Reader {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) io.Reader {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return strings.NewReader(encoded)
	}
	return map[string]io.Reader{
		"as it is":          strings.NewReader(text),
		"a byte-order mark": strings.NewReader("\uFEFF" + text),
		"CRLF":              strings.NewReader(crlf),
		"blank lines":       strings.NewReader("\n\n" + text + "\n\n"),
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
	}
}

func contents(items []api.Item) map[string]string {
	values := map[string]string{}
	for _, item := range items {
		values[item.Key] = string(item.Value)
	}
	return values
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %.300v, want one with %q", err, part)
		}
	}
}

func TestRead(t *testing.T) {
	const route = `{"upstream":"api.internal:8080"}`
	skipped := func(key string) []string {
		return []string{`keys tied to a lease, a TTL or a session are skipped: ["` + key + `"]`}
	}
	// The files in testdata/etcd are what etcd and etcdctl 3.4 printed.
	v3, v2 := map[string]string{"/gw/a": "3", "/gw/b": "2", "/gw/empty": ""}, map[string]string{"/shop/motto": "fresh, daily", "/shop/sub/e": ""}
	for name, tc := range map[string]struct {
		text     string
		want     map[string]string
		warnings []string
	}{
		"etcdctl get":          {sample(t, "etcd/get.json"), v3, skipped("/gw/l")},
		"etcdctl txn":          {sample(t, "etcd/txn.json"), v3, skipped("/gw/l")},
		"/v3/kv/range":         {sample(t, "etcd/gateway-range.json"), v3, skipped("/gw/l")},
		"/v3/kv/txn":           {sample(t, "etcd/gateway-txn.json"), v3, skipped("/gw/l")},
		"/v2/keys":             {sample(t, "etcd/v2-recursive.json"), v2, skipped("/shop/t")},
		"etcdctl ls of v2":     {sample(t, "etcd/v2-etcdctl-ls.json"), v2, skipped("/shop/t")},
		"a list from v2":       {sample(t, "etcd-v2-list.json"), map[string]string{"/shop/motto": "fresh, daily"}, nil},
		"only etcd's kvs":      {`[{"key":"YQ==","create_revision":2,"mod_revision":2,"value":"MQ=="}]`, map[string]string{"/a": "1"}, nil},
		"consul without flags": {sample(t, "consul-no-flags.json"), map[string]string{"/shop/currency": "EUR", "/shop/open": "yes"}, nil},
		"consul's /v1/kv": {
			`[{"LockIndex":0,"Key":"a/","Flags":0,"Value":null,"CreateIndex":1,"ModifyIndex":1},
			  {"LockIndex":0,"Key":"a/b","Flags":0,"Value":"MQ==","CreateIndex":2,"ModifyIndex":2},
			  {"LockIndex":1,"Key":"a/lock","Flags":0,"Value":"MQ==","Session":"5b67","CreateIndex":3,"ModifyIndex":3}]`,
			map[string]string{"/a/": "", "/a/b": "1"}, skipped("a/lock"),
		},
		"consul watch of a key": {`{"Key":"a","CreateIndex":1,"ModifyIndex":1,"Flags":0,"Value":"MQ==","Session":""}`, map[string]string{"/a": "1"}, nil},
		"consul's /v1/txn":      {`[{"KV":{"Verb":"set","Key":"a","Value":"MQ=="}}]`, map[string]string{"/a": "1"}, nil},
		"etcd": {
			sample(t, "etcdctl-dump.json"),
			map[string]string{"/gw/100%": "full", "/gw/a//b": "1", "/gw/bin": "\xff\x00\n", "/gw/empty": "", "/gw/routes/api": route, "/gw/路由/é": "ünï"},
			skipped("/gw/leased"),
		},
		"etcd with quoted integers": {
			`{"count":"2","header":{"revision":"8"},"kvs":[{"key":"YQ==","value":"MQ==","lease":"0"},{"key":"Yg==","lease":"-7"}]}`,
			map[string]string{"/a": "1"},
			skipped("b"),
		},
		"etcd through a tool that has only floats": {
			`{"count":1.0,"header":{},"kvs":[{"key":"YQ==","value":"MQ==","lease":0.0}]}`, map[string]string{"/a": "1"}, nil,
		},
		"etcd without keys": {`{"header":{"revision":1}}`, map[string]string{}, nil},
		"consul": {
			sample(t, "consul-export.json"),
			map[string]string{"/gw/": "", "/gw/bin": "\xff\x00\n", "/gw/empty": "", "/gw/routes/api": route, "/gw/路由/é": "ünï"},
			[]string{`Consul's flags are dropped: ["gw/路由/é"]`},
		},
		"tenure": {
			sample(t, "tenure-export.json"),
			map[string]string{"/a//b": "<a> & \"b\"\r\n", "/bin": "\xff\x00\n", "/empty": "", "/escape": "\x1b[0m", "/路由/é": "ünï"},
			nil,
		},
	} {
		for saving, file := range savings(t, tc.text) {
			got, err := Read(file, "")
			if err != nil {
				t.Fatalf("%s, %s: %v", name, saving, err)
			}
			if diff := cmp.Diff(tc.want, contents(got.Items)) + cmp.Diff(tc.warnings, got.Warnings); diff != "" || got.KeysOnly {
				t.Errorf("%s, %s: KeysOnly is %t; (-want +got):\n%s", name, saving, got.KeysOnly, diff)
			}
		}
	}
}

func TestReadNoticesADumpWithoutValues(t *testing.T) {
	got, err := Read(strings.NewReader(sample(t, "etcd/keys-only.json")), "")
	if err != nil || !got.KeysOnly {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestReadRefuses(t *testing.T) {
	export := func(count int, items ...string) string {
		return fmt.Sprintf("{\"format\":\"tenure-export\",\"version\":1,\"items\":[\n%s\n],\"count\":%d}", strings.Join(items, ",\n"), count)
	}
	const a = `{"key":"/a","value":""}`
	for _, tc := range []struct {
		text string
		want []string
	}{
		{" \n", []string{"empty"}},
		{sample(t, "etcd/watch.json"), []string{"etcdctl watch", "etcdctl get"}},
		{sample(t, "etcd/watch.json") + sample(t, "etcd/watch.json"), []string{"etcdctl watch"}},
		{sample(t, "etcd/gateway-watch.json"), []string{"/v3/watch"}},
		{sample(t, "etcd/put.json"), []string{"a put or a del"}},
		{sample(t, "etcd/del.json"), []string{"a put or a del"}},
		{sample(t, "etcd/txn-with-put.json"), []string{"ResponsePut"}},
		{sample(t, "etcd/member-list.json"), []string{"members", "not one to a get"}},
		{sample(t, "etcd/gateway-error.json"), []string{"an error from etcd"}},
		{sample(t, "etcd/v2-shallow.json"), []string{"v2 API", "recursive=true"}},
		{`{"action":"delete","node":{"key":"/a"}}`, []string{`"delete" of etcd's v2 API`}},
		{`{"key":"YQ==","value":"MQ=="}`, []string{"/v3/kv/put"}},
		{`{"success":[{"request_put":{"key":"YQ=="}}]}`, []string{"/v3/kv/txn"}},
		{"/a\n1\n", []string{"-w json"}},
		{`["a/b","a/c"]`, []string{"?keys"}},
		{`{"Results":[{"KV":{"Key":"a","Value":null}}],"Errors":null}`, []string{"Consul's /v1/txn"}},
		{`[{"KV":{"Verb":"delete","Key":"a"}}]`, []string{`not "delete"`}},
		{`[{"key":"mode","value":"blue"}]`, []string{"may be plain text"}},
		{`[{"key":"mode","value":"green"}]`, []string{"consul kv import", "base64"}},
		{`[{"key":"L2E=","value":"MQ=="}]`, []string{"as etcd's are"}},
		{`[{"key":"a","value":"MQ==","type":"text"}]`, []string{`"type"`}},
		{`[{"name":"a","value":"1"}]`, []string{`"name"`}},
		{
			`{"header":{},"kvs":[{"key":"L2E="},{"key":"L2I="},{"key":"YQ=="},{"key":"Yg=="},{"key":"AA=="}]}`,
			[]string{"3 keys are refused", `"a", and "/a" from`, `"b", and "/b" from`, "control character"},
		},
		{export(1, `{"key":"/a","value":"","spelling":"odd"}`), []string{"line 2", `"odd"`}},
		{sample(t, "etcdctl-dump-partial.json"), []string{"incomplete", "--limit"}},
		{`{"header":{},"count":7}`, []string{"incomplete", "holds 0 keys"}},
		{`{"header":{},"kvs":[],"kvs":[]}`, []string{`"kvs" is repeated`}},
		{`{"header":{},"kvs":[{"key":"/w=="}]}`, []string{"line 1", "not valid UTF-8"}},
		{"{\"header\":{},\n\"kvs\":[{\"key\":\"YQ==\",\"value\":\"!\"}]}", []string{"line 2", "base64"}},
		{sample(t, "etcdctl-dump.json") + sample(t, "etcdctl-dump.json"), []string{"line 2", "not valid JSON"}},
		{`[{"key":"/a","value":"text"}]`, []string{"line 1", `"flags"`}},
		{`{"/a":"1"}`, []string{"tenure apply"}},
		{`{"format":"tenure-export","version":2,"items":{}}`, []string{`version "2"`}},
		{`{"format":"tenure-export","version":1,"items":[]}`, []string{`no "count"`}},
		{export(2, a), []string{"holds 1 keys", `"count" is 2`}},
		{export(2, a, `{"key":"a","value":"x"}`), []string{"line 3", `"a", and "/a" from line 2, are both the key "/a"`}},
		{export(1, `{"key":"/a"}`), []string{"line 2", `"/a" needs one of`}},
		{export(1, `{"value":""}`), []string{"line 2", "key is missing"}},
		{export(1, `{"key":"/a","value":1}`), []string{"line 2", `"value" cannot be this number`}},
		{export(1, "{\"key\":\"/a\",\"value\":\"caf\xe9\"}"), []string{"line 2", "UTF-8"}},
		{export(2, a, `{"key":"/big","value":"`+strings.Repeat("x", api.MaxValueBytes+1)+`"}`), []string{"line 3", `"/big"`, "limit"}},
	} {
		_, err := Read(strings.NewReader(tc.text), "")
		wantError(t, err, tc.want...)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, name := range []string{"etcdctl-dump.json", "consul-export.json", "tenure-export.json"} {
		text := strings.TrimSpace(sample(t, name))
		for end := 1; end < len(text); end++ {
			_, err := Read(strings.NewReader(text[:end]), "")
			if err == nil || !strings.Contains(err.Error(), "truncated") && !strings.Contains(err.Error(), "cut short") {
				t.Fatalf("%s, cut after %d bytes: got %v", name, end, err)
			}
		}
	}
}

func TestWriteKeepsToVersion1(t *testing.T) {
	want := sample(t, "tenure-export.json")
	file, err := Read(strings.NewReader(want), "")
	if err != nil {
		t.Fatal(err)
	}
	file.Items[0].Revision = 42
	var got bytes.Buffer
	if err := Write(&got, file.Items); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheSpellingTravels(t *testing.T) {
	spellings := func(text, under string) (map[string]api.Spelling, string) {
		file, err := Read(strings.NewReader(text), under)
		var exported strings.Builder
		if err := errors.Join(err, Write(&exported, file.Items)); err != nil {
			t.Fatal(err)
		}
		got := map[string]api.Spelling{}
		for _, item := range file.Items {
			got[item.Key] = item.Spelling
		}
		return got, exported.String()
	}
	want := map[string]api.Spelling{"/gw/a": api.SpellingSlash, "/gw/empty": api.SpellingSlash, "/gw/b": api.SpellingBare}
	fromEtcd, exported := spellings(sample(t, "etcd/get.json"), "")
	fromExport, _ := spellings(exported, "")
	moved, _ := spellings(exported, "/old/")
	if diff := cmp.Diff(want, fromEtcd) + cmp.Diff(want, fromExport) + cmp.Diff(map[string]api.Spelling{"/old/gw/a": "", "/old/gw/empty": "", "/old/gw/b": ""}, moved); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
