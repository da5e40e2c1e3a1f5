package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// readInput parses the named file, or stdin for "-". It returns when the
// context ends, which a read from a terminal or a pipe would not.
func readInput[T any](cmd *cobra.Command, p *printer, name string, parse func(io.Reader) (T, error)) (T, error) {
	var none T
	in := cmd.InOrStdin()
	if name == "-" {
		name = "stdin"
		if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			p.notef("Reading from the terminal; end with Ctrl-D.")
		}
	} else {
		file, err := os.Open(name)
		if err != nil {
			return none, err
		}
		defer file.Close()
		in = file
	}

	var parsed T
	done := make(chan error, 1)
	go func() {
		var err error
		parsed, err = parse(in)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return none, fmt.Errorf("%s: %w", name, err)
		}
		return parsed, nil
	case <-cmd.Context().Done():
		return none, context.Cause(cmd.Context())
	}
}

// argumentOr returns an optional argument.
func argumentOr(args []string, i int, otherwise string) string {
	if i < len(args) {
		return args[i]
	}
	return otherwise
}
