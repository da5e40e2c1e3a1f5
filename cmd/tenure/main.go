// Tenure runs a node of a cluster, and is the command-line client of one.
//
// Each command turns flags into calls, and prints what comes back. The logic
// lives in the packages, any of which this one may import.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/tenure/tenure/api"
)

const (
	exitFailed  = 1
	exitUnknown = 3 // a write may have been applied
)

func main() {
	root := newRootCommand()
	cmd, _, _ := root.Find(os.Args[1:]) // Execute reports a command that is not found.
	err := root.ExecuteContext(untilSignal(cmd.CommandPath()))
	if err == nil {
		return
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	fmt.Fprintln(os.Stderr, "tenure:", escapeText(err.Error()))
	if errors.Is(err, api.ErrOutcomeUnknown) {
		os.Exit(exitUnknown)
	}
	os.Exit(exitFailed)
}
