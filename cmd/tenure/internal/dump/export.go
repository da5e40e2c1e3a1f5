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
	Key      string       `json:"key"`
	Text     *string      `json:"value,omitempty"`
	Binary   []byte       `json:"value_base64,omitempty"`
	Spelling api.Spelling `json:"spelling,omitempty"`
}

func newExportItem(item api.Item) exportItem {
	if !isText(item.Value) {
		return exportItem{Key: item.Key, Binary: item.Value, Spelling: item.Spelling}
	}
	return exportItem{Key: item.Key, Text: new(string(item.Value)), Spelling: item.Spelling}
}

func isText(value []byte) bool {
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	return utf8.Valid(value) && !bytes.ContainsFunc(value, unprintable)
}

func readExport(f *jsonFile, version json.Number, set *itemSet) error {
	if !equals(version, exportVersion) {
		return fmt.Errorf("the export has version %q, and this program reads version %d; import it with the release that wrote it", version, exportVersion)
	}
	var (
		held  int
		count json.Number
	)
	readItem := func(line int) error {
		held++
		var item exportItem
		err := f.record(into(f, "key", &item.Key), into(f, "value", &item.Text), into(f, "value_base64", &item.Binary), into(f, "spelling", &item.Spelling))
		switch {
		case err != nil:
			return err
		case (item.Text == nil) == (item.Binary == nil):
			return atLine(line, fmt.Errorf(`the key %q needs one of "value" and "value_base64"`, item.Key))
		case item.Spelling != "" && item.Spelling != api.SpellingSlash && item.Spelling != api.SpellingBare:
			return atLine(line, fmt.Errorf(`the spelling of %q is %q, and not %q or %q`, item.Key, item.Spelling, api.SpellingSlash, api.SpellingBare))
		case item.Text != nil:
			return set.addSpelled(line, item.Key, []byte(*item.Text), item.Spelling)
		}
		return set.addSpelled(line, item.Key, item.Binary, item.Spelling)
	}
	switch err := f.record(f.listOf("items", readItem), into(f, "count", &count)); {
	case err != nil:
		return err
	case count == "":
		return errors.New(`the export has no "count", so it may be truncated; export again`)
	case !equals(count, held):
		return fmt.Errorf(`the export holds %d keys, but its "count" is %s; export again, or correct the count if you edited the file`, held, count)
	}
	return nil
}
