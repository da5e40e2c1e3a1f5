package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// printer writes a command's data to stdout, and all else to stderr.
type printer struct {
	stdout, stderr io.Writer
	json           bool
}

// linef prints a line of data.
func (p *printer) linef(format string, args ...any) error {
	_, err := fmt.Fprintf(p.stdout, format+"\n", args...)
	return err
}

// notef tells the user something that is not data.
func (p *printer) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(p.stderr, escapeText(fmt.Sprintf(format, args...)))
}

// table prints rows in columns, under a header whose titles are parted by tabs.
func (p *printer) table(header string, rows [][]string) error {
	w := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, header)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escapeLine(cell)
		}
		_, _ = fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return w.Flush()
}

// printJSON prints a value as one line of JSON.
func printJSON[T any](p *printer, value T) error {
	enc := json.NewEncoder(p.stdout)
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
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
		acts := unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if invalid || (acts && !strings.ContainsRune(keep, r)) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
	}
	return b.String()
}
