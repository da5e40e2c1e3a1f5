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

// report prints a command's result: the value as JSON, or else the text.
func report[T any](p *printer, value T, text string) error {
	if p.json {
		return printJSON(p, value)
	}
	return p.linef("%s", escapeText(text))
}

// reportTable is report for a result whose text is a table.
func reportTable[T any](p *printer, value T, header string, rows [][]string) error {
	if p.json {
		return printJSON(p, value)
	}
	return p.table(header, rows)
}

// reportDone ends a command that has no result but its success.
func reportDone(p *printer, text string) error {
	if p.json {
		return printJSON(p, struct{}{})
	}
	p.notef("%s", text)
	return nil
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

// showValue spells a value on one line: as it is where that is plain to read, and otherwise quoted.
func showValue(value []byte) string {
	s := string(value)
	if s == "" || s[0] == '"' || s != strings.TrimSpace(s) || s != escapeLine(s) {
		return strconv.Quote(s)
	}
	return s
}

func countKeys(n int) string {
	if n == 1 {
		return "1 key"
	}
	return fmt.Sprintf("%d keys", n)
}
