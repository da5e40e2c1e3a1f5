package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// A terminal escapes whatever is written to it but lines and tabs, so that no
// command can forget to. JSON stays valid, and keeps its meaning.
type terminal struct {
	file *os.File
	cut  []byte // the start of a character, with which the last write ended
}

// guard returns w, or a [terminal] if that is what it is.
func guard(w io.Writer) io.Writer {
	if isTerminal(w) {
		return &terminal{file: w.(*os.File)}
	}
	return w
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (t *terminal) Write(p []byte) (int, error) {
	text := append(t.cut, p...)
	whole := 0
	for utf8.FullRune(text[whole:]) {
		_, size := utf8.DecodeRune(text[whole:])
		whole += size
	}
	t.cut = text[whole:]
	if _, err := t.file.WriteString(escapeText(string(text[:whole]))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// escapeLine spells out whatever in s would act on a terminal, or break a line.
func escapeLine(s string) string { return escape(s, "") }

// escapeText is escapeLine for text whose lines and tabs are to stay.
func escapeText(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		s = s[size:]
		invalid := r == utf8.RuneError && size == 1
		acts := unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r)
		switch {
		case acts && r >= ' ': // JSON may hold these bare, so they take its spelling.
			char = fmt.Sprintf(`\u%04x`, r)
		case acts || invalid:
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
	}
	return b.String()
}

// showValue spells a value on one line: as it is where that is plain to read, and otherwise quoted.
func showValue(value []byte) string {
	s := string(value)
	if s == "" || s[0] == '"' || s != strings.TrimSpace(s) || s != escapeLine(s) {
		return strconv.Quote(s)
	}
	return s
}
