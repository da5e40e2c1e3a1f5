package dump

import (
	"bytes"
	"maps"
	"testing"

	"github.com/tenure/tenure/api"
)

func FuzzRead(f *testing.F) {
	for _, name := range []string{"etcdctl-dump.json", "etcdctl-dump-partial.json", "consul-export.json", "tenure-export.json", "consul-no-flags.json", "etcd/txn.json", "etcd/v2-recursive.json"} {
		f.Add([]byte(sample(f, name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := Read(bytes.NewReader(data), ""); err == nil {
			checkRoundTrip(t, file.Items)
		}
	})
}

func FuzzConfig(f *testing.F) {
	for _, name := range []string{"map.yaml", "map.json", "nested.yaml", "merge-key.yaml", "profiles.yaml", "edges.properties", "edges.env"} {
		f.Add([]byte(sample(f, name)), name)
	}
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		if items, err := readConfig(bytes.NewReader(data), name, ConfigOptions{}); err == nil {
			checkRoundTrip(t, items)
		}
	})
}

func FuzzWrite(f *testing.F) {
	f.Add("/a\u2028\"", []byte("\uFEFF\r\n\u2029"))
	f.Add("/", []byte("\xff\x00"))
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		if key, err := api.ParseKey(key); err == nil && api.CheckValue(key, value) == nil {
			checkRoundTrip(t, []api.Item{{Key: key, Value: value}})
		}
	})
}

// checkRoundTrip also shows that the keys are valid and distinct, or Read would refuse them.
func checkRoundTrip(t *testing.T, items []api.Item) {
	t.Helper()
	var exported bytes.Buffer
	if err := Write(&exported, items); err != nil {
		t.Fatal(err)
	}
	again, err := Read(&exported, "")
	if err != nil || !maps.Equal(contents(items), contents(again.Items)) {
		t.Fatalf("exported %q, and read back %q, %v", contents(items), contents(again.Items), err)
	}
}
