package main

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tenure/tenure/api"
)

// changes prints what is added (+), deleted (-) and changed (~).
func (p *printer) changes(changes []api.Change) error {
	for _, change := range changes {
		if err := p.linef("%s", describeChange(change)); err != nil {
			return err
		}
	}
	return nil
}

func describeChange(c api.Change) string {
	key := escapeLine(c.Key)
	switch {
	case c.Before == nil:
		return "+ " + key + " = " + showValue(c.After.Value)
	case c.After == nil:
		return "- " + key + " = " + showValue(c.Before.Value)
	}
	if c.Before.Leased && !c.After.Leased {
		key += " (no longer tied to a lease)"
	}
	before, after := c.Before.Value, c.After.Value
	lines := []string{"- " + showValue(before), "+ " + showValue(after)}
	if isDocument(before) && isDocument(after) {
		const headerLines = 3
		unified := strings.TrimSuffix(string(diff.Diff("before", before, "after", after)), "\n")
		if all := strings.Split(escapeText(unified), "\n"); len(all) > headerLines {
			lines = all[headerLines:]
		}
	}
	return "~ " + key + "\n    " + strings.Join(lines, "\n    ")
}

// isDocument reports whether a value is text of several lines, best compared line by line.
func isDocument(value []byte) bool {
	return utf8.Valid(value) && bytes.Contains(bytes.TrimSuffix(value, []byte("\n")), []byte("\n"))
}
