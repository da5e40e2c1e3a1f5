package dump

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tenure/tenure/api"
)

const maxDumpBytes = 2 << 30

// Dump is what a file holds for import.
type Dump struct {
	Items []api.Item
	// Warnings says what the file holds that the store will not.
	Warnings []string
	// KeysOnly says that the dump may have been made without its values. etcd's
	// format cannot tell that from values that are all empty.
	KeysOnly bool
}

// Read reads what "tenure export", "etcdctl get -w json" or "consul kv export" wrote.
func Read(r io.Reader) (Dump, error) {
	text, err := readText(r, maxDumpBytes)
	if err != nil {
		return Dump{}, err
	}
	f, err := openJSON(text)
	if err != nil {
		return Dump{}, err
	}
	if first, _ := f.peek(); first == '[' {
		return readConsul(f)
	}
	// Tools such as jq reorder fields, so those that name the format may come last.
	var head struct {
		Format  string      `json:"format"`
		Version json.Number `json:"version"`
		Header  *struct{}   `json:"header"`
	}
	err = json.Unmarshal(text, &head)
	switch {
	case err == nil && head.Format == exportFormat:
		return readExport(f, head.Version)
	case err == nil && head.Header != nil:
		return readEtcd(f)
	}
	return Dump{}, errors.New(`this is not what "tenure export", "etcdctl get -w json" or "consul kv export" writes; for a map of keys to values, use "tenure apply"`)
}

// warning names the first few keys to which a loss applies, if there are any.
func warning(loss string, keys []string) []string {
	const named = 5
	switch {
	case len(keys) == 0:
		return nil
	case len(keys) > named:
		return []string{fmt.Sprintf("%s: %q and %d more", loss, keys[:named], len(keys)-named)}
	}
	return []string{fmt.Sprintf("%s: %q", loss, keys)}
}
