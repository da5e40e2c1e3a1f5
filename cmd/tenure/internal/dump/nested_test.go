package dump

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
)

func TestNestedKeysAreJoinedBySlashes(t *testing.T) {
	want := map[string]string{
		"/a/version": "1.10", "/a/list/0": "x", "/a/list/1/0/on": "true", "/a/list/2": "",
		"/a/blank": "", "/a/map": "", "/a/none": "", "/top": "", "/bare": "", "/whole/key": "v",
	}
	wantKeys(t, "a.yaml", "a:\n  version: 1.10\n  list:\n  - x\n  - [{on: true}]\n  -\n  blank:\n  map: {}\n  none: []\ntop: {}\nbare:\n/whole/key: v\n", ConfigOptions{}, want)
	wantKeys(t, "a.json", `{"a":{"version":1.10,"list":["x",[{"on":true}],null],"blank":null,"map":{},"none":[]},"top":{},"bare":null,"/whole/key":"v"}`, ConfigOptions{}, want)
	wantKeys(t, "targets.json", `[{"host":"a"},"b"]`, ConfigOptions{Under: "/t/"}, map[string]string{"/t/0/host": "a", "/t/1": "b"})
	wantKeys(t, "page.json", `{"header":{"title":"a"},"action":"get","node":"n"}`, ConfigOptions{}, map[string]string{"/header/title": "a", "/action": "get", "/node": "n"})
}

func TestMergeKeys(t *testing.T) {
	wantKeys(t, "a.yaml", `
one: &one {a: 1, deep: {x: 1}}
two: &two {a: 2, b: 2}
copy: *two
first: {<<: [*one, *two]}
own: {deep: {y: 3}, <<: *one}
text: {"<<": 4}
`, ConfigOptions{}, map[string]string{
		"/one/a": "1", "/one/deep/x": "1", "/two/a": "2", "/two/b": "2", "/copy/a": "2", "/copy/b": "2",
		"/first/a": "1", "/first/deep/x": "1", "/first/b": "2", "/own/a": "1", "/own/deep/y": "3", "/text/<<": "4",
	})
}

func TestExpansionIsRefusedBeforeItCostsMemory(t *testing.T) {
	lines := func(count int, format string) string {
		var b strings.Builder
		for i := range count {
			fmt.Fprintf(&b, format, i, i+1)
		}
		return b.String()
	}
	for name, text := range map[string]string{
		"20,000 aliases of one scalar": "/big: &a " + strings.Repeat("x", 200<<10) + "\n" + lines(20_000, "/k%[1]d: *a\n"),
		"aliases of aliases":           "k0: &k0 []\n" + lines(70, "k%[2]d: &k%[2]d [*k%[1]d, *k%[1]d]\n"),
		"one map merged many times":    "base: &b\n" + lines(10_000, "  k%[1]d: 1\n") + "all: {<<: [" + strings.Repeat("*b,", 10_000) + "]}",
		"a long path to many keys":     strings.Repeat("p", 1000) + ": [" + strings.Repeat("1,", 70_000) + "]",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readConfig(strings.NewReader(text), "a.yaml", ConfigOptions{})
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; !errors.Is(err, api.ErrTooLarge) || allocated > 400 {
			t.Errorf("%s: allocated %d MiB in all, and got %.200v", name, allocated, err)
		}
		wantError(t, err, "64 MiB")
	}
}
