package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// openInput opens the named file, or stdin for "-".
func openInput(cmd *cobra.Command, p *printer, name string) (io.ReadCloser, error) {
	if name != "-" {
		return os.Open(name)
	}
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.notef("Reading from the terminal; end with Ctrl-D.")
	}
	return io.NopCloser(cmd.InOrStdin()), nil
}

// inputName is what messages call an input.
func inputName(name string) string {
	if name == "-" {
		return "stdin"
	}
	return name
}

// readInput parses the named file, or stdin for "-". It returns when the
// context ends, which a read from a terminal or a pipe would not.
func readInput[T any](cmd *cobra.Command, p *printer, name string, parse func(io.Reader) (T, error)) (T, error) {
	var none T
	in, err := openInput(cmd, p, name)
	if err != nil {
		return none, err
	}
	defer in.Close()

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
			return none, fmt.Errorf("%s: %w", inputName(name), err)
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
