package dump

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
)

const (
	exportFormat  = "tenure-export"
	exportVersion = 1
)

// Write writes Tenure's own dump: one JSON document, with an item a line. It
// holds nothing of the cluster that it came from, not even revisions, so equal
// stores give equal files. The count at its end gives away lines that were lost.
func Write(w io.Writer, items []api.Item) error {
	out := bufio.NewWriter(w) // keeps its first error for Flush
	_, _ = fmt.Fprintf(out, `{"format":%q,"version":%d,"items":[`, exportFormat, exportVersion)
	var line bytes.Buffer
	enc := json.NewEncoder(&line)
	enc.SetEscapeHTML(false)
	separator := "\n"
	for _, item := range items {
		line.Reset()
		if err := enc.Encode(newExportItem(item)); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s%s", separator, bytes.TrimSpace(line.Bytes()))
		separator = ",\n"
	}
	_, _ = fmt.Fprintf(out, "\n],\"count\":%d}\n", len(items))
	return out.Flush()
}

// exportItem is spelt as in the API, but belongs to the format, which must not change when the API does.
type exportItem struct {
	Key    string  `json:"key"`
	Text   *string `json:"value,omitempty"`
	Binary []byte  `json:"value_base64,omitempty"`
}

func newExportItem(item api.Item) exportItem {
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	if !utf8.Valid(item.Value) || bytes.ContainsFunc(item.Value, unprintable) {
		return exportItem{Key: item.Key, Binary: item.Value}
	}
	return exportItem{Key: item.Key, Text: new(string(item.Value))}
}

func readExport(f *jsonFile, version json.Number) (Dump, error) {
	if !equals(version, exportVersion) {
		return Dump{}, fmt.Errorf("the export has version %q, and this program reads version %d; import it with the release that wrote it", version, exportVersion)
	}
	var (
		set   itemSet
		count json.Number
	)
	readItem := func(line int) error {
		var (
			key    string
			text   *string
			binary []byte
		)
		switch err := f.record(into(f, "key", &key), into(f, "value", &text), into(f, "value_base64", &binary)); {
		case err != nil:
			return err
		case (text == nil) == (binary == nil):
			return atLine(line, fmt.Errorf(`the key %q needs one of "value" and "value_base64"`, key))
		case text != nil:
			return set.add(line, key, []byte(*text))
		}
		return set.add(line, key, binary)
	}
	switch err := f.record(field{"items", func() error { return f.list(readItem) }}, into(f, "count", &count)); {
	case err != nil:
		return Dump{}, err
	case count == "":
		return Dump{}, errors.New(`the export has no "count", so it may be truncated; export again`)
	case !equals(count, len(set.items)):
		return Dump{}, fmt.Errorf(`the export holds %d keys, but its "count" is %s; export again, or correct the count if you edited the file`, len(set.items), count)
	}
	return Dump{Items: set.items}, nil
}
