package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// printer writes a command's data to stdout, and all else to stderr.
type printer struct {
	stdout, stderr io.Writer
	json           bool
}

// onTerminal reports whether a person reads the data, rather than a program.
func (p *printer) onTerminal() bool {
	_, is := p.stdout.(*terminal)
	return is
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
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, header)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escapeLine(cell)
		}
		// A row without its empty last cells would end the columns, and the rest would align apart.
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder does not fail.
	for line := range strings.Lines(aligned.String()) {
		if err := p.linef("%s", strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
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

func countKeys(n int) string {
	if n == 1 {
		return "1 key"
	}
	return fmt.Sprintf("%d keys", n)
}
